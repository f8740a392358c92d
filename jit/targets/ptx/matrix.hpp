#pragma once

#include "jit/lower/emitter.hpp"
#include "jit/tree/matrix_instruction.hpp"

namespace kiln::detail {

/// Compute capabilities.
inline constexpr unsigned ampere = 80, hopper = 90;

std::vector<llvm::Value*> emit_ptx_matrix(Emitter& emit, const MatrixInstruction& instruction,
                                          llvm::ArrayRef<llvm::Value*> operands, unsigned compute_capability);

}  // namespace kiln::detail
