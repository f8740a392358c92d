#include "jit/targets/host/slow_paths.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

namespace kiln::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

bool is_cold_access(const Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    return call != nullptr && call->hasFnAttr(llvm::Attribute::Cold);
}

bool can_be_repeated(const Instruction& instruction) {
    return instruction.getType()->isVectorTy() && !llvm::isa<llvm::PHINode, llvm::FreezeInst>(instruction) &&
           !instruction.mayReadOrWriteMemory() && !instruction.mayHaveSideEffects();
}

}  // namespace

void select_by_branches(llvm::Function& function) {
    std::vector<llvm::SelectInst*> selects;
    for (BasicBlock& block : function) {
        auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
        if (branch == nullptr || !branch->isConditional() || !branch->hasMetadata(llvm::LLVMContext::MD_prof)) continue;
        const auto is_later = [&](const llvm::User* user) {
            return llvm::cast<Instruction>(user)->getParent() != &block;
        };
        for (llvm::User* user : branch->getCondition()->users())
            if (auto* select = llvm::dyn_cast<llvm::SelectInst>(user))
                if (select->getParent() == &block && select->getCondition() == branch->getCondition() &&
                    select->getType()->isIntegerTy(64) && llvm::all_of(select->users(), is_later))
                    selects.push_back(select);
    }
    for (llvm::SelectInst* select : selects) {
        BasicBlock* block = select->getParent();
        llvm::SSAUpdater chosen;
        chosen.Initialize(select->getType(), "chosen");
        for (const unsigned side : {0U, 1U}) {
            // A block of its own on each edge, so that every user comes after one of them.
            BasicBlock* edge = llvm::SplitKnownCriticalEdge(block->getTerminator(), side);
            chosen.AddAvailableValue(edge, select->getOperand(1 + side));
        }
        for (llvm::Use& use : llvm::make_early_inc_range(select->uses())) chosen.RewriteUse(use);
        select->eraseFromParent();
    }
}

void sink_into_slow_paths(llvm::Function& function) {
    constexpr std::size_t most_copies = 64;
    llvm::SmallPtrSet<const BasicBlock*, 16> slow;
    for (const BasicBlock& block : function)
        if (block.getSinglePredecessor() != nullptr && block.getSinglePredecessor()->getSingleSuccessor() == nullptr &&
            llvm::any_of(block, is_cold_access))
            slow.insert(&block);
    if (slow.size() < 2) return;
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    // Users come before their operands, so whole chains move.
    for (BasicBlock* block : llvm::post_order(&function)) {
        if (slow.contains(block)) continue;
        const auto is_in_slow_path = [&](const llvm::User* user) {
            const BasicBlock* place = llvm::cast<Instruction>(user)->getParent();
            return slow.contains(place) && !llvm::isa<llvm::PHINode>(user) &&
                   loops.getLoopFor(place) == loops.getLoopFor(block);
        };
        for (Instruction& shared : llvm::make_early_inc_range(llvm::reverse(*block))) {
            if (!can_be_repeated(shared) || shared.hasNUsesOrMore(most_copies + 1) ||
                !llvm::all_of(shared.users(), is_in_slow_path))
                continue;
            llvm::SmallDenseMap<BasicBlock*, Instruction*> copies;
            for (llvm::Use& use : llvm::make_early_inc_range(shared.uses())) {
                BasicBlock* place = llvm::cast<Instruction>(use.getUser())->getParent();
                Instruction*& copy = copies[place];
                if (copy == nullptr) {
                    copy = llvm::IRBuilder<>(place, place->getFirstInsertionPt()).Insert(shared.clone());
                }
                use.set(copy);
            }
            shared.eraseFromParent();
        }
    }
}

}  // namespace kiln::detail
