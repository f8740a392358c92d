#pragma once

#include "jit/targets/target.hpp"

namespace kiln::detail {

/// OpenCL C 1.2, with subgroups of one.
std::string compile_to_source(KernelSource kernel, const Target& target);

}  // namespace kiln::detail
