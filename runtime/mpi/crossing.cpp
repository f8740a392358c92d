#include "runtime/mpi/crossing.hpp"

#include "jit/tree/needs.hpp"
#include "runtime/mpi/orders.hpp"
#include "runtime/mpi/steps.hpp"

#include <kiln/lang/math.hpp>

#include <numeric>

namespace kiln::detail {

std::vector<std::uint64_t> sizes_of(const Blocks& blocks) {
    std::vector<std::uint64_t> sizes;
    for (const Interval block : blocks) sizes.push_back(block.size());
    return sizes;
}

Crossing::Crossing(Ranks& ranks, std::size_t width, const Layout& type)
    : ranks_(ranks), type_(type), width_(width), usual_width_(divide_up(width, ranks.count())),
      columns_(clipped(scaled(even_blocks(ranks.count(), ranks.count()), usual_width_), interval(0, width))) {}

std::array<std::vector<std::uint64_t>, 2> Crossing::counts(std::span<const std::uint64_t> rows) const {
    std::array<std::vector<std::uint64_t>, 2> both;
    for (std::size_t rank = 0; rank < ranks_.count(); ++rank) {
        both[0].push_back(rows[ranks_.own()] * columns_[rank].size());
        both[1].push_back(rows[rank] * own_width());
    }
    return both;
}

MemoryRange Crossing::to_columns(MemoryRange own_rows, std::span<const std::uint64_t> rows) const {
    const MemoryRange parcels = scratch_on_all(ranks_, own_rows.bytes, 1);
    ranks_.attempt([&] {
        gather_here(parcels, std::exchange(own_rows, {}), type_, [&](const Index& k) -> Index {
            const Index height = as_index(rows[ranks_.own()]), usual = as_index(usual_width_), whole = as_index(width_);
            const Index first = k / (height * usual) * usual, width = min(usual, whole - first),
                        within = k - height * first;
            return within / width * whole + first + within % width;
        });
    });
    const auto [going, coming] = counts(rows);
    MemoryRange arrived = scratch_on_all(ranks_, std::reduce(coming.begin(), coming.end()), type_.size);
    ranks_.exchange(all_to_all(parcels, going, arrived, coming, type_.size));
    return arrived;
}

MemoryRange Crossing::to_rows(MemoryRange own_columns, std::span<const std::uint64_t> rows) const {
    const auto [coming, going] = counts(rows);
    const MemoryRange parcels = scratch_on_all(ranks_, rows[ranks_.own()] * width_, type_.size);
    ranks_.exchange(all_to_all(own_columns, going, parcels, coming, type_.size));
    own_columns = {};
    MemoryRange own_rows = scratch_on_all(ranks_, parcels.bytes, 1);
    ranks_.attempt([&] {
        gather_here(own_rows, parcels, type_, [&](const Index& k) -> Index {
            const Index usual = as_index(usual_width_), whole = as_index(width_), column = k % whole,
                        first = column / usual * usual;
            return as_index(rows[ranks_.own()]) * first + k / whole * min(usual, whole - first) + column - first;
        });
    });
    return own_rows;
}

}  // namespace kiln::detail
