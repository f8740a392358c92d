#pragma once

#include "jit/targets/target.hpp"

namespace kiln::detail {

/// A kernel compiled for this CPU. The last copy unloads its code.
struct HostKernel {
    /// The launch's size in work-items (3), then one for each argument: a number, a buffer's address, or the offset of
    /// an argument's shared memory from `shared`.
    static constexpr std::size_t first_argument_word = 3;
    static constexpr std::size_t scratch_alignment = 64;

    /// Runs the groups from `(x_begin, y, z)` up to `(x_end, y, z)`. Under a `Range`, a group is one subgroup along x.
    void (*run)(const std::uint64_t* words, std::byte* shared, std::byte* frames, std::uint64_t x_begin,
                std::uint64_t x_end, std::uint64_t y, std::uint64_t z) = nullptr;
    /// The size of `frames`, where subgroups keep their values across a barrier.
    std::size_t frame_bytes = 0;
    std::shared_ptr<void> library;
};

struct HostCpu {
    std::string name, features;
    unsigned lanes;  ///< The `float`s in its widest register.
    bool is_arm;

    bool has_fused_multiplication() const { return is_arm || lanes >= 8; }
    bool has_mask_registers() const { return lanes == 16; }
};

const HostCpu& host_cpu();

/// The lanes that the kernel runs with, on a device that has these.
unsigned lanes_for(const KernelSource& kernel, unsigned lanes);

/// `lanes` is 1, or a power of two from 4 to 32.
Code compile_for_host(KernelSource kernel, unsigned lanes);
HostKernel load_on_host(const Code& code);

}  // namespace kiln::detail
