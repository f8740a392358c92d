#pragma once

#include "runtime/mpi/blocks.hpp"

#include <kiln/runtime/span.hpp>

namespace kiln::detail {

/// Which rows of a spread array each rank wants from which other.
class Orders {
public:
    /// A collective. `wanted` rises, and `blocks` are the array's, in rows.
    Orders(Ranks& ranks, const Blocks& blocks, std::span<const std::int64_t> wanted);

    /// Gathers what the others want of this rank's block. The transfers bring its own order to `arrived`. A collective.
    Transfers packed(const MemoryRange& own, const Layout& type, std::size_t row, const MemoryRange& arrived) const;

private:
    Ranks& ranks_;
    /// By rank, how many rows come from it and go to it.
    std::vector<std::uint64_t> coming_, going_;
    /// Within this rank's block.
    MemoryRange rows_going_;
};

/// Consecutive parts of `sent` go to the ranks in turn, and those of `received` come from them. The counts are by rank.
Transfers all_to_all(const MemoryRange& sent, std::span<const std::uint64_t> going, const MemoryRange& received,
                     std::span<const std::uint64_t> coming, std::size_t element_size);

}  // namespace kiln::detail
