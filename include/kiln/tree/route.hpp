#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

/// The way a kernel takes to a device.
enum class Route : std::uint8_t { host, spirv, ptx, source, evaluator, cuda };

std::string_view to_string(Route route);

}  // namespace kiln
