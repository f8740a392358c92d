#pragma once

#include "jit/lower/emitter.hpp"

namespace kiln::detail {

/// Calls libclc, except where the hardware is faster or libclc misses OpenCL's error bounds.
/// With `shares_code`, what is more than an instruction or two becomes a call.
llvm::Value* emit_ptx_math(Emitter& emit, Op op, llvm::ArrayRef<llvm::Value*> operands, bool shares_code = false);

}  // namespace kiln::detail
