#pragma once

#include <llvm/IR/Function.h>

namespace kiln::detail {

/// Where a stencil meets its boundary, the lanes still read neighbours, only some the same one. So a cold gather first
/// looks whether its elements lie within one register's length, and then loads and permutes them.
void load_near_gathers(llvm::Function& function, unsigned register_bits);

}  // namespace kiln::detail
