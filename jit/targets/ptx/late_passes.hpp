#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/LegacyPassManager.h>

namespace kiln::detail {

/// A code generator's passes, and after its strength reduction a pass that mends what that leaves for NVPTX.
/// A kernel with thousands of accesses goes without the two passes that compare each with all others.
class PtxPasses final : public llvm::legacy::PassManager {
public:
    explicit PtxPasses(const llvm::Function& kernel);

    void add(llvm::Pass* pass) override;

private:
    bool compares_accesses_;
};

}  // namespace kiln::detail
