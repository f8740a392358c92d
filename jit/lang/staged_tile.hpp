// A matrix in shared memory, as lines of one depth, and how subgroups multiply such.
#pragma once

#include "jit/lang/any_value.hpp"
#include "jit/lang/matrix.hpp"

namespace kiln::detail {

/// It is stored row by row, and a row runs along the depth or across it.
class TileLayout {
public:
    /// So many elements follow each row.
    static TileLayout padded(int lines, int depth, bool runs_along_depth, int padding);
    /// Its rows are cut into bands of 128 bytes, in which each row has its pieces in another order. That too puts a
    /// column's elements in different banks, and copies in the background are half as fast to padded rows.
    static TileLayout shuffled(int lines, int depth, bool runs_along_depth, unsigned element_bytes);

    /// `Number` is an `int`, traced or not.
    template <class Number>
    Number place_of(const Number& line, const Number& k) const {
        const Number &row = runs_along_depth ? line : k, &column = runs_along_depth ? k : line;
        if (!has_bands_) return row * pitch_ + column;
        return ((column & -pitch_) * height() + row * pitch_) +
               ((column & (pitch_ - 1)) ^ ((row << shuffle_shift_ >> 2) & shuffled_bits_));
    }

    /// The place so far from another one, whose line and depth have none of these numbers' bits.
    Index moved(const Value<int>& place, int line, int k) const;

    int width() const { return runs_along_depth ? depth : lines; }
    int height() const { return runs_along_depth ? lines : depth; }
    /// The elements that it takes.
    int room() const { return (width() + pitch_ - 1) / pitch_ * pitch_ * height(); }

    int lines, depth;
    bool runs_along_depth;

private:
    TileLayout(int line_count, int terms, bool is_along)
        : lines(line_count), depth(terms), runs_along_depth(is_along) {}

    bool has_bands_ = false;
    int pitch_ = 0, shuffled_bits_ = 0, shuffle_shift_ = 0;
};

/// A factor's 16 lines in a subgroup's registers, as matrix_instruction.hpp describes them.
using Block = std::vector<Operand>;

constexpr int depth_of_block(Type factors) { return factors == Type::f64 ? 8 : 16; }

/// Loads a subgroup's blocks from a shuffled tile.
class BlockLoader {
public:
    /// The tile starts at element `start`. The two words of a line of `columns` follow each other, as the instruction
    /// wants their registers.
    BlockLoader(const AnyPointer& shared, const TileLayout& layout, const Value<int>& start,
                const Value<int>& first_line, const Value<int>& first_k, bool are_columns);

    /// So far from the first.
    Block load(int line, int k) const;

private:
    bool has_doubles() const { return shared_.element_type().size == sizeof(double); }

    AnyPointer shared_;
    TileLayout layout_;
    bool are_columns_;
    Value<int> own_place_;
};

/// Adds each block of `rows` times each of `columns` to the totals, which are blocks of 16 x 8, row by row.
void multiply_blocks(Type factors, std::span<const Block> rows, std::span<const Block> columns,
                     std::span<const Operand> totals);

}  // namespace kiln::detail
