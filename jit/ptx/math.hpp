#pragma once

#include "jit/lower/emitter.hpp"

namespace kiln::detail {

/// Calls libclc, except where the hardware is faster or libclc misses OpenCL's error bounds.
llvm::Value* emit_ptx_math(Emitter& emit, Op op, llvm::ArrayRef<llvm::Value*> operands);

}  // namespace kiln::detail
