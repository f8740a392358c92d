// How a Fourier transform is cut up. Stockham's method takes a length's factors in turn, and needs no reordering. A
// *pass* is a launch for one large factor, and cuts that again into *stages*, each of a radix that fits the registers.
#pragma once

#include "runtime/algorithm/policy/policy.hpp"

namespace kiln::detail {

/// A pass transforms the columns of matrices, each a *slab* of the array.
struct PassShape {
    std::int64_t length, columns;
    /// The distance between the neighbours on a transformed axis.
    std::int64_t inner;
    /// The same between a column's results: `inner` times the lengths of the earlier passes.
    std::int64_t spacing;

    std::int64_t earlier_length() const { return spacing / inner; }
    /// The columns that are neighbours when they are read, and when they are written.
    std::int64_t run() const { return spacing == 1 ? columns : spacing; }
};

struct PassPlan {
    std::vector<std::int64_t> radices;
    /// Of a group.
    std::int64_t columns, work_items;
    /// A GPU's work-items hold all the points between two stages. A CPU's go through them in loops, from one array to
    /// another.
    bool holds_points;
    /// Whether each group's columns lie in one run.
    bool stays_in_run;
    /// From one column to the next in shared memory. 0 where the columns lie side by side.
    std::int64_t pitch;
    /// An unused place follows so many points, which spreads the first stage's results over the banks. 0 for none.
    std::int64_t padding_period;

    std::size_t groups(const PassShape& shape, std::size_t slabs) const;
};

/// Whether its prime factors are small enough to be radices.
bool is_smooth(std::size_t length);
/// The least product of 2, 3 and 5 that is as long.
std::size_t next_fast_length(std::size_t length);

class FourierPlanner {
public:
    FourierPlanner(const Backend& device, std::size_t point_bytes);

    /// Of a smooth length.
    std::vector<PassShape> passes(std::size_t length, std::size_t inner) const;
    PassPlan plan(const PassShape& shape) const;

private:
    PassPlan for_gpu(const PassShape& shape) const;
    PassPlan for_cpu(const PassShape& shape) const;

    bool holds_points_;
    std::int64_t point_bytes_, lanes_, largest_group_, shared_points_;
    /// Of a group.
    std::int64_t most_points_, fewest_columns_;
};

}  // namespace kiln::detail
