#pragma once

#include <llvm/IR/Module.h>

namespace kiln::detail {

/// Adds the definitions of the OpenCL math functions that `module` calls.
void link_libclc(llvm::Module& module, const llvm::Function& kernel);

/// libclc's tables are all that lies in the constant space, which serves a warp's different indices one after another.
std::string with_tables_in_global_memory(std::string ptx);

}  // namespace kiln::detail
