#pragma once

#include "jit/lower/emitter.hpp"

namespace kiln::detail {

/// A library function on scalars or on whole vectors, through SLEEF.
llvm::Value* emit_vector_math(Emitter& emit, Op op, Math math, llvm::ArrayRef<llvm::Value*> operands);

}  // namespace kiln::detail
