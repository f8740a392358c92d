#pragma once

#include "jit/targets/target.hpp"

namespace kiln::detail {

/// Drivers disagree about what a subgroup is (PoCL's is a whole row of the group), so this route has subgroups of one.
inline constexpr unsigned spirv_subgroup_size = 1;

/// False in a build without the translator.
bool has_spirv_route();

/// A SPIR-V 1.0 module, which every driver that takes SPIR-V accepts.
std::string compile_to_spirv(KernelSource kernel, const Target& target);

}  // namespace kiln::detail
