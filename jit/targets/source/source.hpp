#pragma once

#include "jit/targets/target.hpp"

namespace kiln::detail {

/// OpenCL C, in the version that the target names.
std::string compile_to_source(KernelSource kernel, const Target& target);

}  // namespace kiln::detail
