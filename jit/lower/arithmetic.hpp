#pragma once

#include "jit/lower/target_lowering.hpp"

namespace kiln::detail {

/// A pure node on operands that are all scalars or all vectors. `from` is the type of its last operand.
///
/// No result is ever poison and nothing traps, so it is safe on whatever a masked lane holds.
llvm::Value* emit_arithmetic(Emitter& emit, TargetLowering& target, const Node& node, Type from,
                             llvm::ArrayRef<llvm::Value*> operands);

}  // namespace kiln::detail
