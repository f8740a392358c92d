#pragma once

#include "jit/tree/needs.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace kiln::detail {

/// The functions that run one subgroup: one for when every lane is live, and one for the rest. They may be the same.
struct SubgroupFunctions {
    llvm::Function *whole, *partial;
    std::size_t frame_bytes = 0;  ///< Not 0 if they are resumable.
};

/// Adds the function that `HostKernel::run` points at.
void add_group_loop(llvm::Module& module, const std::string& name, const KernelSource& kernel, unsigned lanes,
                    const SubgroupFunctions& functions);

}  // namespace kiln::detail
