#include "jit/targets/host/resumable.hpp"

#include "jit/lower/pipeline.hpp"
#include "jit/targets/host/host.hpp"
#include "jit/targets/host/simd_lowering.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

namespace kiln::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

/// Cuts the function at its barriers. Each block returned follows one, and is its predecessor's only successor.
std::vector<BasicBlock*> split_at_barriers(llvm::Function& function) {
    std::vector<Instruction*> barriers;
    for (Instruction& instruction : llvm::instructions(function))
        if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction))
            if (call->getCalledOperand()->getName() == barrier_marker) barriers.push_back(&instruction);
    std::vector<BasicBlock*> resumptions;
    for (Instruction* barrier : barriers) {
        resumptions.push_back(barrier->getParent()->splitBasicBlock(barrier, "resume"));
        barrier->eraseFromParent();
    }
    return resumptions;
}

/// The blocks at whose start `value` is still needed.
llvm::SmallPtrSet<BasicBlock*, 16> live_in_blocks(Instruction& value) {
    llvm::SmallVector<BasicBlock*, 16> pending;
    for (const llvm::Use& use : value.uses()) {
        auto* user = llvm::cast<Instruction>(use.getUser());
        const auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
        pending.push_back(phi != nullptr ? phi->getIncomingBlock(use) : user->getParent());
    }
    llvm::SmallPtrSet<BasicBlock*, 16> live;
    while (!pending.empty()) {
        BasicBlock* block = pending.pop_back_val();
        if (block != value.getParent() && live.insert(block).second)
            llvm::append_range(pending, llvm::predecessors(block));
    }
    return live;
}

class Frame {
public:
    Frame(llvm::Function& function, BasicBlock& dispatch) : function_(function), emit_(dispatch.getTerminator()) {}

    llvm::Value* slot(llvm::Type* type, llvm::Align alignment) {
        const std::size_t offset = llvm::alignTo(bytes_, alignment);
        bytes_ = offset + function_.getParent()->getDataLayout().getTypeAllocSize(type);
        return emit_.CreateConstGEP1_64(emit_.getInt8Ty(), function_.getArg(frame), offset);
    }

    std::size_t bytes() const { return round_up(bytes_, HostKernel::scratch_alignment); }

private:
    llvm::Function& function_;
    llvm::IRBuilder<> emit_;
    std::size_t bytes_ = sizeof(std::uint32_t);
};

void move_arrays_to_frame(BasicBlock& start, Frame& frame) {
    drop_lifetime_marks(*start.getParent());
    for (Instruction& instruction : llvm::make_early_inc_range(start)) {
        if (auto* array = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
            const llvm::Align alignment(HostKernel::scratch_alignment);
            array->replaceAllUsesWith(frame.slot(array->getAllocatedType(), alignment));
            array->eraseFromParent();
        }
    }
}

// The value becomes a variable, which is saved before each of these barriers and restored after it.
void carry_across(Instruction& value, llvm::ArrayRef<BasicBlock*> resumptions, Frame& frame) {
    llvm::Type* type = value.getType();
    const llvm::Align alignment =
        std::min(value.getModule()->getDataLayout().getABITypeAlign(type), llvm::Align(HostKernel::scratch_alignment));
    llvm::AllocaInst* variable = llvm::DemoteRegToStack(value);
    llvm::Value* slot = frame.slot(type, alignment);
    for (BasicBlock* resumption : resumptions) {
        llvm::IRBuilder<> before(resumption->getSinglePredecessor()->getTerminator()), after(&resumption->front());
        before.CreateAlignedStore(before.CreateLoad(type, variable), slot, alignment);
        after.CreateStore(after.CreateAlignedLoad(type, slot, alignment), variable);
    }
}

}  // namespace

std::size_t make_resumable(llvm::Function& function) {
    const std::vector<BasicBlock*> resumptions = split_at_barriers(function);
    BasicBlock& start = function.getEntryBlock();
    BasicBlock& dispatch = *BasicBlock::Create(function.getContext(), "dispatch", &function, &start);
    llvm::IRBuilder<> emit(&dispatch);
    llvm::SwitchInst* cases = emit.CreateSwitch(function.getArg(resume_at), &start);
    Frame frame(function, dispatch);
    move_arrays_to_frame(start, frame);

    llvm::MapVector<Instruction*, llvm::SmallVector<BasicBlock*, 2>> crossings;
    for (Instruction& value : llvm::instructions(function)) {
        if (value.getParent() == &dispatch) continue;
        const auto live = live_in_blocks(value);
        for (BasicBlock* resumption : resumptions)
            if (live.contains(resumption)) crossings[&value].push_back(resumption);
    }
    for (const auto& [value, crossed] : crossings) carry_across(*value, crossed, frame);

    for (BasicBlock* resumption : resumptions) {
        llvm::ConstantInt* number = emit.getInt32(cases->getNumCases() + 1);
        BasicBlock* before = resumption->getSinglePredecessor();
        before->getTerminator()->eraseFromParent();
        llvm::IRBuilder<>(before).CreateRet(number);
        cases->addCase(number, resumption);
    }
    promote_variables(function);
    return frame.bytes();
}

}  // namespace kiln::detail
