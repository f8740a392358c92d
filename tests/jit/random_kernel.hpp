#pragma once

#include <kiln/kiln.hpp>

#include <string>

namespace kiln::test {

/// A seeded kernel with every type and exact operation, nested divergent control flow, memory of each space, atomics
/// and barriers. It has no race, so every route must give the same bits.
struct RandomKernel {
    static constexpr std::size_t table_size = 64, outputs_per_item = 4, group_size = 21, groups = 3;

    bool has_groups() const { return seed % 3 == 0; }
    void operator()(GlobalPointer<const std::uint64_t> table, GlobalPointer<std::uint64_t> out,
                    GlobalPointer<unsigned> counter) const;

    std::vector<std::uint64_t> run_on(Device device) const;
    /// A line for each node.
    std::string tree_as_text() const;

    unsigned seed;
    /// With fewer, the kernel stops sooner but starts the same.
    unsigned statements = 24;
};

}  // namespace kiln::test
