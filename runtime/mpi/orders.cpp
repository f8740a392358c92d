#include "runtime/mpi/orders.hpp"

#include "runtime/mpi/steps.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::detail {

Transfers all_to_all(const MemoryRange& sent, std::span<const std::uint64_t> going, const MemoryRange& received,
                     std::span<const std::uint64_t> coming, std::size_t element_size) {
    const auto parts_of = [&](const MemoryRange& all, std::span<const std::uint64_t> counts) {
        std::vector<Transfer> parts;
        for (std::size_t rank = 0, done = 0; rank < counts.size(); done += counts[rank++])
            if (counts[rank] != 0) parts.push_back({rank, slice(all, done, counts[rank], element_size)});
        return parts;
    };
    return {parts_of(sent, going), parts_of(received, coming)};
}

Orders::Orders(Ranks& ranks, const Blocks& blocks, std::span<const std::int64_t> wanted) : ranks_(ranks) {
    std::vector<std::int64_t> within_blocks;
    for (const Interval block : blocks) {
        const std::span theirs(std::ranges::lower_bound(wanted, block.begin),
                               std::ranges::lower_bound(wanted, block.end));
        coming_.push_back(theirs.size());
        for (const std::int64_t row : theirs) within_blocks.push_back(row - block.begin);
    }
    going_ = ranks.swap_with_all(coming_);
    rows_going_ = scratch_on_all(ranks, std::reduce(going_.begin(), going_.end()), sizeof(std::int64_t));
    ranks.exchange(all_to_all(on_host(within_blocks.data(), std::span(within_blocks).size_bytes()), coming_,
                              rows_going_, going_, sizeof(std::int64_t)));
}

Transfers Orders::packed(const MemoryRange& own, const Layout& type, std::size_t row,
                         const MemoryRange& arrived) const {
    const auto rows = Storage::view<const std::int64_t>(rows_going_);
    const MemoryRange parcels = scratch_on_all(ranks_, rows.size() * row, type.size);
    ranks_.attempt([&] {
        gather_here(parcels, own, type, [&](const Index& k) -> Index {
            if (row == 1) return rows[k];
            const Index length = as_index(row);
            return rows[k / length] * length + k % length;
        });
    });
    return all_to_all(parcels, going_, arrived, coming_, row * type.size);
}

}  // namespace kiln::detail
