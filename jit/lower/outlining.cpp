#include "jit/lower/outlining.hpp"

#include "jit/lower/pipeline.hpp"

#include <llvm/IR/ValueHandle.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

namespace kiln::detail {

void outline(llvm::Function& function, std::span<const Piece> pieces) {
    if (pieces.empty()) return;
    std::vector<std::vector<llvm::WeakVH>> regions;
    for (const Piece& piece : pieces) {
        regions.emplace_back();
        for (llvm::BasicBlock* block = piece.first; block != piece.next; block = block->getNextNode())
            regions.back().emplace_back(block);
    }
    // Variables then cross as values, and not as pointers that might alias. Unreachable blocks go.
    promote_variables(function);
    const llvm::CodeExtractorAnalysisCache analysis(function);
    for (const std::vector<llvm::WeakVH>& region : regions) {
        std::vector<llvm::BasicBlock*> blocks;
        for (const llvm::WeakVH& block : region)
            if (block != nullptr) blocks.push_back(llvm::cast<llvm::BasicBlock>(block));
        if (blocks.empty()) continue;
        if (llvm::Function* part = llvm::CodeExtractor(blocks).extractCodeRegion(analysis))
            part->addFnAttr(llvm::Attribute::NoInline);
    }
}

}  // namespace kiln::detail
