#pragma once

namespace llvm {
class Function;
}

namespace kiln::detail {

/// Rewrites the logic on masks to work on vectors of 32-bit integers, for CPUs without mask registers.
///
/// There LLVM keeps a vector of i1 in the narrowest register that holds it, and packs and unpacks it in every trip of
/// a loop. This runs last, since the optimiser would narrow the masks again.
void widen_masks(llvm::Function& function);

}  // namespace kiln::detail
