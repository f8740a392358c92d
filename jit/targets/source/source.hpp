#pragma once

#include "jit/targets/opencl_abi.hpp"

namespace kiln::detail {

/// OpenCL C 1.2, with subgroups of one.
std::string compile_to_source(KernelSource kernel, const OpenClAbi& abi, DriverTraits driver);

}  // namespace kiln::detail
