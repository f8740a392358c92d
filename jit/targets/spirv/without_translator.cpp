// Stands in for the rest of this folder where no translator matches LLVM.
#include "jit/targets/spirv/spirv.hpp"

#include <kiln/tree/error.hpp>

namespace kiln::detail {

bool has_spirv_route() { return false; }

std::string compile_to_spirv(KernelSource /*kernel*/, const Target& /*target*/) {
    throw Unsupported("kiln: this build has no route spirv.");
}

}  // namespace kiln::detail
