// What a compiled kernel says of itself.
#pragma once

#include <kiln/lang/pointer.hpp>
#include <kiln/runtime/device.hpp>
#include <kiln/runtime/geometry.hpp>

#include <optional>

namespace kiln {

/// OpenCL's qualifier for images and pipes.
enum class AccessQualifier : std::uint8_t { none, read_only, write_only, read_write };

struct ArgumentInfo {
    /// A lambda's parameters are "arg0", "arg1" and so on. This and the type's are empty where a driver does not tell.
    std::string name;
    /// As OpenCL C writes it, without qualifiers: "uint", "float4*", "Body*".
    std::string type_name;
    /// `Private` for a value.
    AddrSpace space = AddrSpace::Private;
    AccessQualifier access = AccessQualifier::none;
    bool is_const = false, is_restrict = false, is_volatile = false;
};

struct WorkGroupInfo {
    /// In work-items.
    std::size_t max_size = 1, preferred_multiple = 1;
    std::optional<Range> required_size;
    /// For a group, without what its arguments add; and for a work-item.
    std::size_t shared_bytes = 0, private_bytes = 0;
    /// Only OpenCL's built-in kernels and custom devices have one.
    std::optional<Range> max_global_size;
};

struct KernelInfo {
    std::string name, attributes;
    Device device;
    std::vector<ArgumentInfo> arguments;
    WorkGroupInfo group;
};

}  // namespace kiln
