#include "jit/targets/host/wide_masks.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace kiln::detail {
namespace {

using llvm::Instruction;
using llvm::Value;

bool is_mask(const Value* value) { return value->getType()->isVectorTy() && value->getType()->isIntOrIntVectorTy(1); }

class MaskWidener {
public:
    explicit MaskWidener(llvm::Function& function) : emit_(function.getContext()) {
        llvm::EliminateUnreachableBlocks(function);
        std::vector<Instruction*> masks;
        for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function))
            for (Instruction& instruction : *block)
                if (is_mask(&instruction)) masks.push_back(&instruction);

        // The pieces of a long kernel take masks as arguments.
        emit_.SetInsertPoint(&*function.getEntryBlock().getFirstInsertionPt());
        for (llvm::Argument& argument : function.args())
            if (is_mask(&argument)) wide_[&argument] = emit_.CreateSExt(&argument, wide_type(&argument));

        std::vector<Instruction*> replaced;
        for (Instruction* mask : masks) {
            emit_.SetInsertPoint(mask);
            Value* logic = widen_logic(*mask);
            if (logic != nullptr) replaced.push_back(mask);
            else emit_.SetInsertPoint(mask->getNextNode());
            wide_[mask] = logic != nullptr ? logic : emit_.CreateSExt(mask, wide_type(mask));
        }
        for (Instruction* mask : replaced) connect_phi(*mask);
        for (Instruction* mask : replaced) mask->dropAllReferences();
        for (Instruction* mask : masks) narrow_at_uses(*mask);
        for (Instruction* mask : replaced) mask->eraseFromParent();
    }

private:
    llvm::Type* wide_type(const Value* mask) { return mask->getType()->getWithNewType(emit_.getInt32Ty()); }

    Value* wide(Value* mask) {
        return llvm::isa<llvm::Constant>(mask) ? emit_.CreateSExt(mask, wide_type(mask)) : wide_.lookup(mask);
    }

    /// Null for an instruction that makes a mask from something else, such as a comparison.
    Value* widen_logic(Instruction& mask) {
        if (llvm::isa<llvm::PHINode>(mask)) return emit_.CreatePHI(wide_type(&mask), mask.getNumOperands());
        if (mask.isBitwiseLogicOp())
            return emit_.CreateBinOp(llvm::cast<llvm::BinaryOperator>(mask).getOpcode(), wide(mask.getOperand(0)),
                                     wide(mask.getOperand(1)));
        if (!llvm::isa<llvm::SelectInst>(mask)) return nullptr;
        Value *condition = mask.getOperand(0), *yes = wide(mask.getOperand(1)), *no = wide(mask.getOperand(2));
        if (!is_mask(condition)) return emit_.CreateSelect(condition, yes, no);
        Value* chosen = emit_.CreateAnd(wide(condition), yes);
        return emit_.CreateOr(chosen, emit_.CreateAnd(emit_.CreateNot(wide(condition)), no));
    }

    void connect_phi(Instruction& mask) {
        auto* narrow = llvm::dyn_cast<llvm::PHINode>(&mask);
        if (narrow == nullptr) return;
        for (unsigned k = 0; k < narrow->getNumIncomingValues(); ++k)
            llvm::cast<llvm::PHINode>(wide(narrow))
                ->addIncoming(wide(narrow->getIncomingValue(k)), narrow->getIncomingBlock(k));
    }

    // Each use tests the signs for itself, so that only the wide form ever crosses from one block to another.
    void narrow_at_uses(Instruction& mask) {
        for (llvm::Use& use : llvm::make_early_inc_range(mask.uses())) {
            auto* user = llvm::cast<Instruction>(use.getUser());
            if (user == wide(&mask)) continue;
            emit_.SetInsertPoint(user);
            use.set(emit_.CreateICmpSLT(wide(&mask), llvm::Constant::getNullValue(wide_type(&mask))));
        }
    }

    llvm::IRBuilder<> emit_;
    llvm::DenseMap<Value*, Value*> wide_;
};

}  // namespace

void widen_masks(llvm::Function& function) { const MaskWidener widener(function); }

}  // namespace kiln::detail
