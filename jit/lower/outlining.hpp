#pragma once

#include "jit/lower/target.hpp"

namespace kiln::detail {

/// Moves each piece to a function of its own.
void outline(llvm::Function& function, std::span<const Piece> pieces);

}  // namespace kiln::detail
