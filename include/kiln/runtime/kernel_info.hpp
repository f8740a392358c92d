// What a compiled kernel says of itself.
#pragma once

#include <kiln/lang/pointer.hpp>
#include <kiln/runtime/device.hpp>
#include <kiln/runtime/geometry.hpp>

#include <optional>

namespace kiln {

/// OpenCL's qualifier for images and pipes.
enum class AccessQualifier : std::uint8_t {
    none,        ///< The parameter is neither.
    read_only,   ///< The kernel may only read it.
    write_only,  ///< The kernel may only write it.
    read_write,  ///< The kernel may do both.
};

/// One of a kernel's parameters.
struct ArgumentInfo {
    /// A lambda's parameters are "arg0", "arg1" and so on. This and the type's are empty where a driver does not tell.
    std::string name;
    /// As OpenCL C writes it, without qualifiers: "uint", "float4*", "Body*".
    std::string type_name;
    /// `Private` for a value.
    AddrSpace space = AddrSpace::Private;
    /// It is `none` but for an image or a pipe.
    AccessQualifier access = AccessQualifier::none;
    /// A qualifier of a pointer, as in OpenCL C.
    bool is_const = false, is_restrict = false, is_volatile = false;
};

/// What a compiled kernel needs and allows of its groups.
struct WorkGroupInfo {
    /// The most work-items that it allows, and the multiple that it prefers.
    std::size_t max_size = 1, preferred_multiple = 1;
    /// The only size that it can be launched with, if there is one.
    std::optional<Range> required_size;
    /// For a group, without what its arguments add; and for a work-item.
    std::size_t shared_bytes = 0, private_bytes = 0;
    /// Only OpenCL's built-in kernels and custom devices have one.
    std::optional<Range> max_global_size;
};

/// What `Kernel::info` returns.
struct KernelInfo {
    /// As OpenCL's driver gives it. A traced kernel's name is its source line.
    std::string name, attributes;
    /// The device that it was compiled for.
    Device device;
    /// Its parameters, in order.
    std::vector<ArgumentInfo> arguments;
    /// Its limits and its memory.
    WorkGroupInfo group;
};

}  // namespace kiln
