// How a GPU's group brings tiles of a factor into shared memory.
#pragma once

#include "runtime/algorithm/cores/matmul/parts.hpp"
#include "runtime/algorithm/policy/products.hpp"

namespace kiln::detail {

/// A tile is stored row by row, and a row runs along the depth or across it. So that a column's elements lie in
/// different banks, the rows of a tile that is turned on its way are padded. Those of others are cut into bands of
/// 128 bytes, in which each row has its pieces in another order: copies in the background are half as fast to padded
/// rows.
class TileLayout {
public:
    TileLayout(const GpuTiles& tiles, unsigned line_count, const TracedFactor& factor);

    /// `Number` is an `int`, traced or not.
    template <class Number>
    Number place_of(const Number& line, const Number& k) const {
        const Number &row = runs_along_depth ? line : k, &column = runs_along_depth ? k : line;
        if (shuffled_bits_ == 0) return row * pitch_ + column;
        return ((column & -pitch_) * (runs_along_depth ? lines : depth) + row * pitch_) +
               ((column & (pitch_ - 1)) ^ ((row << shuffle_shift_ >> 2) & shuffled_bits_));
    }

    /// The place so far from another one, whose line and depth have none of these numbers' bits.
    Index moved(const Value<int>& place, int line, int k) const;

    int lines, depth;
    bool runs_along_depth;

private:
    int pitch_, shuffled_bits_ = 0, shuffle_shift_ = 0;
};

/// What lies beyond the factor's lines or the part's depth becomes zero.
class Stager {
public:
    Stager(const GpuTiles& tiles, const TileLayout& layout, const TracedFactor& factor, const AnyPointer& shared);

    /// The next tile starts at this element. So many lines and terms are left from there.
    void aim(const Index& start, const Index& lines, const Index& depth);
    /// Starts to copy the next tile, to this element of shared memory.
    void copy_next(const Value<int>& tile);
    /// The same through registers, in two steps.
    void load_next();
    void store_loaded(const Value<int>& tile) const;

private:
    /// A work-item has so many pieces, of `pack` elements, at fixed distances from its first.
    struct Sweeps {
        int pack, far_count, far_distance, near_count, near_distance;
    };

    static Sweeps sweeps_for(const GpuTiles& tiles, const TileLayout& layout, const TracedFactor& factor);
    Index place_of(const Value<int>& own, int far, int near) const {
        return factor_.runs_along_depth ? layout_.moved(own, far, near) : layout_.moved(own, near, far);
    }
    /// Goes on to the next tile afterwards.
    void for_each_piece(FunctionRef<void(const Index& index, const Value<bool>& is_there, int far, int near)> visit);

    const TracedFactor& factor_;
    const TileLayout& layout_;
    const AnyPointer& shared_;
    Sweeps sweeps_;
    /// Of its first piece.
    Value<int> own_line_, own_k_, own_place_, lines_left_;
    Index next_, depth_left_;
    std::vector<Items> loaded_;
};

}  // namespace kiln::detail
