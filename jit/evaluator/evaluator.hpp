// The interpreter. It shares nothing with the lowering but the tree, which is what makes it an oracle.
#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

struct Evaluation {
    /// A number, a range of memory, or an amount of shared memory.
    struct Argument {
        std::uint64_t bits = 0;
        std::byte* data = nullptr;
        std::uint64_t bytes = 0;
        std::uint8_t* written = nullptr;  ///< A flag for each byte, or null if all are.
    };

    const KernelSource& kernel;
    std::array<std::uint64_t, 3> size;  ///< In work-items.
    std::span<const Argument> arguments;
    unsigned subgroup_size;
    std::uint64_t seed;  ///< Chooses the order in which groups start, and how they and their subgroups interleave.
};

/// Runs a launch on this thread. Throws a `KernelFault` at the first fault.
void evaluate(const Evaluation& launch);

}  // namespace kiln::detail
