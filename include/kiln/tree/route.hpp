#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

/// The way a kernel takes to a device.
enum class Route : std::uint8_t {
    host,       ///< Machine code for the CPU's SIMD lanes and cores.
    spirv,      ///< SPIR-V, for an OpenCL driver.
    ptx,        ///< PTX, for NVIDIA's OpenCL driver.
    source,     ///< OpenCL C, for any OpenCL driver.
    evaluator,  ///< An interpreter that checks each access.
    cuda,       ///< PTX, for CUDA's driver.
};

std::string_view to_string(Route route);

}  // namespace kiln
