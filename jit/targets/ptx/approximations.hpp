#pragma once

#include <llvm/IR/Function.h>

namespace kiln::detail {

/// Gives the `float` quotients and square roots of `Math::fast` the hardware's single instructions. LLVM's NVPTX would
/// round them exactly, whatever their flags say.
void use_approximations(llvm::Function& function);

}  // namespace kiln::detail
