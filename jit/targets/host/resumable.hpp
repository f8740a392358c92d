#pragma once

#include <cstddef>

namespace llvm {
class Function;
}

namespace kiln::detail {

/// Makes a subgroup's function return at each barrier, and go on from there when it is called with what it returned.
/// What lives across a barrier moves to the subgroup's frame, whose size is the result. The frame's first four bytes
/// are left to the caller.
std::size_t make_resumable(llvm::Function& function);

}  // namespace kiln::detail
