#pragma once

#include "jit/lower/emitter.hpp"

namespace kiln::detail {

/// Calls libclc, except where the hardware is faster or libclc misses OpenCL's error bounds.
/// With `shares_code`, what is more than an instruction or two becomes a call.
llvm::Value* emit_ptx_math(Emitter& emit, Op op, llvm::ArrayRef<llvm::Value*> operands, bool shares_code = false);

/// The normal quantile of a `float` from 2^-33 to 1/2.
llvm::Value* emit_ptx_lower_quantile(Emitter& emit, llvm::Value* probability);

}  // namespace kiln::detail
