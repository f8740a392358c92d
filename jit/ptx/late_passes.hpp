#pragma once

#include <llvm/IR/LegacyPassManager.h>

namespace kiln::detail {

/// A code generator's passes, and after its strength reduction a pass that mends what that leaves for NVPTX.
class PtxPasses final : public llvm::legacy::PassManager {
public:
    void add(llvm::Pass* pass) override;
};

}  // namespace kiln::detail
