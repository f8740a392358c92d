#pragma once

#include "jit/lower/target_lowering.hpp"

namespace kiln::detail {

/// Moves each piece to a function of its own. Many of LLVM's passes take quadratic time in a function's length.
void outline(llvm::Function& function, std::span<const Piece> pieces);

}  // namespace kiln::detail
