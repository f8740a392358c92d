// kiln's own half of building a kernel. It needs no device, so what it makes can be stored, and any driver that takes
// the format can load it.
#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

enum class CodeFormat : std::uint8_t { object_file, spirv, ptx, opencl_c };

/// How a kernel gets a correctly rounded `float` quotient or square root, which OpenCL does not promise.
enum class ExactDivision : std::uint8_t { by_driver, through_double, impossible };

/// The orders and scopes that SPIR-V or OpenCL C may name.
struct MemoryModel {
    /// Then each fence is sequentially consistent, and each atomic operation reaches the device.
    bool is_opencl_1 = false;
    bool has_ordered_atomics = true, has_device_fences = true;

    bool orders_the_device() const { return has_ordered_atomics && has_device_fences; }

    friend bool operator==(const MemoryModel&, const MemoryModel&) = default;
};

/// How many work-items a driver may run in step, while kiln counts each as a subgroup of its own.
inline constexpr unsigned widest_hidden_subgroup = 64;

/// What the compiler behind SPIR-V or OpenCL C offers.
struct TargetFeatures {
    bool divides_in_double(Math math) const { return math != Math::fast && division == ExactDivision::through_double; }

    ExactDivision division = ExactDivision::by_driver;
    bool is_cpu = false;
    MemoryModel memory = {};
    /// The major version of OpenCL C. The first is 1.2, which has neither subgroups nor orders.
    unsigned language = 1;
};

/// How the numbers among a kernel's parameters are passed. A driver takes about 0.1 µs for each parameter at each
/// launch.
enum class WordPassing : std::uint8_t { one_by_one, in_vectors, in_one_array };

/// Of the formats that a driver loads. `OpenClAbi` applies it to a kernel.
struct CallingConvention {
    /// Of 8 bytes each.
    std::size_t max_parameters = 0;
    WordPassing words = WordPassing::one_by_one;
};

/// All that decides which code a kernel becomes.
struct Target {
    /// Without what this tree does not use, so that its code serves more devices and meets fewer of their faults.
    Target narrowed_to(const Tree& tree) const;
    /// Whether they are OpenCL's, whose width a kernel asks for. Its groups are then launched as one row each.
    bool has_opencl_subgroups() const {
        return subgroup_size > 1 && (format == CodeFormat::spirv || format == CodeFormat::opencl_c);
    }

    CodeFormat format = CodeFormat::object_file;
    unsigned subgroup_size = 1;
    /// For PTX the compute capability: 90 for 9.0. An object file is for this process's CPU.
    unsigned architecture = 0;
    TargetFeatures features = {};
    CallingConvention convention = {};
};

struct Code {
    /// In the target's format; or what a driver has made of that.
    std::string bytes;
    bool is_driver_binary = false;
    /// In an object file's kernel, the room in which a group keeps its values across a barrier.
    std::size_t frame_bytes = 0;
};

/// Code for targets of one name can stand in for each other. Bundles store it.
std::string name_of(const Target& target);

Code compile(const KernelSource& kernel, const Target& target);

}  // namespace kiln::detail
