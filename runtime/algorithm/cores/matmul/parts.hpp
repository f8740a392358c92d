// What the kernels of a matrix product share: where its factors lie, which part is a group's, and where totals go.
#pragma once

#include "runtime/algorithm/group/columns.hpp"
#include "runtime/algorithm/group/tagged_words.hpp"
#include "runtime/array/divisor.hpp"

#include <kiln/lang/math.hpp>

namespace kiln::detail {

template <class T>
using Numbers = std::vector<Value<T>>;

/// Its element (line, k) is `line * line_step + k * depth_step` after the start of its matrix.
struct TracedFactor {
    /// One of its elements, as the number that it stands for.
    template <std::floating_point T>
    Value<T> number(const AnyValue& element) const {
        if (!is_small_float(type)) return element.as<T>();
        return Access::adopt<Value<float>>(
            record::copy({record::bit_cast(element.leaves().front(), type), type}, Type::f32));
    }
    /// Along its denser axis, and along the other.
    Index near_step() const { return is_dense ? Index(1) : runs_along_depth ? depth_step : line_step; }
    const Index& far_step() const { return runs_along_depth ? line_step : depth_step; }
    Index distance_to(const Index& line, const Index& k) const {
        return runs_along_depth ? line * far_step() + k * near_step() : k * far_step() + line * near_step();
    }

    Type type;
    AnyPointer elements;
    Index offset, line_step, depth_step;
    /// From the last axis of the batch to the first.
    std::vector<Index> batch_steps;
    bool runs_along_depth, is_dense;
};

/// One group's part.
struct ProductPart {
    /// Of its matrices' first elements.
    Index a_start, b_start;
    /// The block counts through the whole batch.
    Index block, batch, top, left, split, begin, end;
};

/// What a part's number is divided by. A GPU's group would feel the time of true divisions.
struct PartCount {
    /// Leaves the quotient, and returns the remainder.
    Index divide(Index& number) const;

    Index value;
    /// Unless the parts are too many for it.
    std::optional<Divisor> divisor;
};

struct TracedProduct {
    /// The groups that run at one time take a band of blocks, whose factors stay in the cache.
    static constexpr std::size_t band_height = 8;

    ProductPart part(const Index& number) const;

    TracedFactor a, b;
    /// But for the first axis.
    std::vector<PartCount> batch_lengths;
    Index rows, columns, depth;
    Index block_rows, block_columns, split_depth, part_count;
    /// The blocks are those of one matrix.
    PartCount blocks, in_a_band, last_band_height, splits;
    Index last_band;
    /// Whether the sums are so long that their rounding errors must be carried along.
    bool is_long;
};

/// The result has the rows of all its matrices, one after another.
struct ProductOutput {
    /// So many neighbouring totals from `column` on, for each row.
    void write(const Index& split, std::span<const Index> rows, const Index& column, const Items& totals) const;
    void write(const Index& split, const Index& index, const AnyValue& total) const;
    /// The total of these splits' partial totals for one result.
    AnyValue sum_of_splits(const Index& index, const Index& first, const Index& end, std::int64_t step) const;
    void write_finished(const Index& index, const AnyValue& total) const;
    void write_finished(const Index& row, const Index& column, const AnyValue& total) const;

    /// The functor's *inputs* are what it loads whatever the total is, so they can be loaded early. Each of these takes
    /// so many neighbours from `column` on, for each row.
    std::vector<Operand> load_inputs(std::span<const Index> rows, const Index& column, std::size_t count) const;
    Items finished(const Items& totals, std::span<const Index> rows, const Index& column,
                   std::span<const Operand> inputs) const;
    void prefetch_inputs(const Index& row, const Index& column) const;
    std::array<Operand, 4> arguments_for(Operand total, const Index& row, const Index& column) const;

    Routine finish;
    Columns out;
    Index columns, size;
    /// Of one matrix, if there is a batch.
    std::optional<Index> matrix_rows;
    /// Where sums are split, these take all the results of each part instead.
    AnyPointer partial_totals;
    Value<bool> is_split;
    /// How many neighbours a row can take in one store, if `takes_packs`.
    unsigned pack;
    Value<bool> takes_packs;
};

/// Where a block's splits are few, the last of their groups adds them up, which spares a launch.
struct LastGroupAdds {
    /// All of a group's work-items call it, once they have written their partial totals.
    void finish(const TracedProduct& product, const ProductPart& part, const ProductOutput& output) const;

    /// For each block, how many of its groups have ended.
    TaggedWords counts;
    Value<bool> is_wanted;
};

template <std::floating_point T>
AnyValue as_any(const Value<T>& number) {
    return {layout_of<T>, number};
}

/// Moves into `high` as much of `low` as that can hold.
template <std::floating_point T>
void carry(Value<T>& high, Value<T>& low) {
    const Value<T> before = high, after = before + low;
    low = select(isfinite(after), low - (after - before), 0);
    high = after;
}

}  // namespace kiln::detail
