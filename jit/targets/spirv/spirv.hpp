#pragma once

#include "jit/targets/target.hpp"

namespace kiln::detail {

/// False in a build without the translator.
bool has_spirv_route();

/// A SPIR-V 1.0 module, which every driver that takes SPIR-V accepts; with subgroups, 1.3.
std::string compile_to_spirv(KernelSource kernel, const Target& target);

}  // namespace kiln::detail
