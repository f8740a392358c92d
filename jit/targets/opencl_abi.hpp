#pragma once

#include "jit/tree/needs.hpp"

#include <kiln/tree/route.hpp>

namespace kiln::detail {

/// How a kernel gets a correctly rounded `float` quotient or square root, which OpenCL does not promise.
enum class ExactDivision : std::uint8_t { by_driver, through_double, impossible };

/// The orders and scopes that a SPIR-V module may name.
struct MemoryModel {
    /// Then each fence is sequentially consistent, and each atomic operation reaches the device.
    bool is_opencl_1 = false;
    bool has_ordered_atomics = true, has_device_fences = true;

    friend bool operator==(const MemoryModel&, const MemoryModel&) = default;
};

/// How many work-items a driver may run in step, while kiln counts each as a subgroup of its own.
inline constexpr unsigned widest_hidden_subgroup = 64;

struct DriverTraits {
    bool divides_in_double(Math math) const { return math != Math::fast && division == ExactDivision::through_double; }

    ExactDivision division = ExactDivision::by_driver;
    bool is_cpu = false;
    MemoryModel memory = {};
};

/// The parameters of a kernel that runs through OpenCL: its pointers, then 64-bit words, then a buffer with the words
/// that did not fit.
///
/// The words are the launch's size in work-items (3), the id of its first group (3), and then, in the tree's order,
/// each number and each buffer's offset in bytes. Offsets travel apart since OpenCL's sub-buffers must be aligned.
/// A pointer to shared memory is declared as one to 16 bytes, since a driver aligns that memory only for its type.
struct OpenClAbi {
    static constexpr const char* kernel_name = "kiln_kernel";
    static constexpr std::size_t first_group_word = 3, launch_words = 6;

    /// `max_parameters` counts 8 bytes for each. Throws a `LaunchError` if the pointers alone are too many.
    OpenClAbi(const KernelSource& kernel, Route route, std::size_t max_parameters);

    bool has_word_buffer() const { return direct_words < words; }
    std::size_t word_buffer_parameter() const { return pointers + divide_up(direct_words, words_per_parameter); }

    std::size_t pointers, words, direct_words;
    /// A driver takes about 0.1 µs for each parameter at each launch. So on `ptx` the direct words are one array, and
    /// on `spirv` they are vectors, if there is room for their padding.
    std::size_t words_per_parameter = 1;
    bool are_vectors = false;
};

}  // namespace kiln::detail
