#pragma once

#include <llvm/IR/Module.h>

namespace kiln::detail {

/// Adds the definitions of the OpenCL math functions that `module` calls.
void link_libclc(llvm::Module& module, const llvm::Function& kernel);

}  // namespace kiln::detail
