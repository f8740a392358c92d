#pragma once

#include "jit/targets/target.hpp"

namespace kiln::detail {

/// The parameters of a kernel that runs through OpenCL: its pointers, then 64-bit words, then a buffer with the words
/// that did not fit.
///
/// The words are the launch's size in work-items (3), the id of its first group (3), and then, in the tree's order,
/// each number and each buffer's offset in bytes. Offsets travel apart since OpenCL's sub-buffers must be aligned.
/// A pointer to shared memory is declared as one to 16 bytes, since a driver aligns that memory only for its type.
struct OpenClAbi {
    static constexpr const char* kernel_name = "kiln_kernel";
    static constexpr std::size_t first_group_word = 3, launch_words = 6;

    /// Throws a `LaunchError` if the pointers alone are too many.
    OpenClAbi(const KernelSource& kernel, const CallingConvention& convention);

    bool has_word_buffer() const { return direct_words < words; }
    std::size_t word_buffer_parameter() const { return pointers + divide_up(direct_words, words_per_parameter); }

    std::size_t pointers, words, direct_words;
    /// Vectors are used only if there is room for their padding.
    std::size_t words_per_parameter = 1;
    bool are_vectors = false;
};

/// The group that the driver runs for this one. OpenCL promises whole subgroups only within a row.
GroupShape launched_group(const GroupShape& group, const Target& target);

/// The flat tree that SPIR-V and OpenCL C spell out.
Tree tree_for_opencl(Tree tree, const GroupShape& group, const Target& target);

}  // namespace kiln::detail
