#pragma once

#include <llvm/IR/Function.h>

namespace kiln::detail {

/// Copies vector arithmetic that only cold gathers and scatters need to each of them. LLVM sinks a value only where one
/// block uses it, so a stencil would compute its boundary's addresses for every row of lanes.
void sink_into_slow_paths(llvm::Function& function);

/// A scalar `select` on the condition of a branch that is seldom taken, such as a check's, then costs the usual path
/// nothing.
void select_by_branches(llvm::Function& function);

}  // namespace kiln::detail
