#include "jit/targets/host/near_gathers.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace kiln::detail {
namespace {

using llvm::Value;

/// Null unless it is a cold gather of elements of 32 or 64 bits, by indices of 32 from one pointer.
llvm::GetElementPtrInst* addresses_of(llvm::Instruction& instruction) {
    auto* gather = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (gather == nullptr || gather->getIntrinsicID() != llvm::Intrinsic::masked_gather ||
        !gather->hasFnAttr(llvm::Attribute::Cold))
        return nullptr;
    auto* addresses = llvm::dyn_cast<llvm::GetElementPtrInst>(gather->getArgOperand(0));
    if (addresses == nullptr || addresses->getNumIndices() != 1 || addresses->getPointerOperandType()->isVectorTy())
        return nullptr;
    const auto* indices = llvm::dyn_cast<llvm::SExtInst>(addresses->getOperand(1));
    const unsigned bits = gather->getType()->getScalarSizeInBits();
    const bool fits =
        indices != nullptr && indices->getSrcTy()->isIntOrIntVectorTy(32) && bits >= 32 &&
        gather->getModule()->getDataLayout().getTypeAllocSizeInBits(addresses->getSourceElementType()) == bits;
    return fits ? addresses : nullptr;
}

/// One register of a gather's result.
struct Window {
    Value *first, *places, *last_place;
};

void try_windows_first(llvm::IntrinsicInst& gather, llvm::GetElementPtrInst& addresses, unsigned register_bits) {
    llvm::Type* element = gather.getType()->getScalarType();
    const unsigned lanes = llvm::cast<llvm::FixedVectorType>(gather.getType())->getNumElements(),
                   width = std::min(lanes, register_bits / element->getScalarSizeInBits());
    Value* indices = llvm::cast<llvm::SExtInst>(addresses.getOperand(1))->getOperand(0);
    llvm::IRBuilder<> emit(&gather);
    const auto all = [&](Value* mask) {
        llvm::Type* bits = emit.getIntNTy(llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements());
        return emit.CreateICmpEQ(emit.CreateBitCast(mask, bits), llvm::Constant::getAllOnesValue(bits));
    };
    // With all lanes at work, what lies between the first one's element and the last one's can be read too.
    Value* is_near = all(gather.getArgOperand(gather.arg_size() - 2));
    std::vector<Window> windows;
    for (unsigned lane = 0; lane < lanes; lane += width) {
        Value* own = emit.CreateShuffleVector(indices, llvm::createSequentialMask(lane, width, 0));
        Value* first = emit.CreateExtractElement(own, std::uint64_t{0});
        Value* places = emit.CreateSub(own, emit.CreateVectorSplat(width, first));
        Value* last_place = emit.CreateVectorSplat(width, emit.CreateExtractElement(places, width - 1));
        is_near = emit.CreateAnd(
            is_near, all(emit.CreateAnd(emit.CreateICmpULE(places, last_place),
                                        emit.CreateICmpULT(places, llvm::ConstantInt::get(places->getType(), width)))));
        windows.push_back({first, places, last_place});
    }
    llvm::Instruction *near = nullptr, *far = nullptr;
    llvm::SplitBlockAndInsertIfThenElse(is_near, &gather, &near, &far);
    llvm::PHINode* result = llvm::IRBuilder<>(&gather).CreatePHI(gather.getType(), 2);
    gather.replaceAllUsesWith(result);
    gather.removeFromParent();
    llvm::IRBuilder<>(far).Insert(&gather);
    result->addIncoming(&gather, far->getParent());

    emit.SetInsertPoint(near);
    llvm::Type* row_type = llvm::FixedVectorType::get(element, width);
    llvm::SmallVector<Value*, 4> parts;
    for (const auto& [first, places, last_place] : windows) {
        Value* start =
            emit.CreateGEP(element, addresses.getPointerOperand(), emit.CreateSExt(first, emit.getInt64Ty()));
        Value* row = emit.CreateMaskedLoad(row_type, start, llvm::Align(element->getScalarSizeInBits() / 8),
                                           emit.CreateICmpULE(emit.CreateStepVector(places->getType()), last_place),
                                           llvm::Constant::getNullValue(row_type));
        // The code generator makes one instruction of this.
        Value* permuted = llvm::UndefValue::get(row_type);
        for (unsigned k = 0; k < width; ++k)
            permuted = emit.CreateInsertElement(
                permuted, emit.CreateExtractElement(row, emit.CreateExtractElement(places, k)), k);
        parts.push_back(permuted);
    }
    result->addIncoming(parts.size() == 1 ? parts.front() : llvm::concatenateVectors(emit, parts), near->getParent());
}

}  // namespace

void load_near_gathers(llvm::Function& function, unsigned register_bits) {
    std::vector<std::pair<llvm::IntrinsicInst*, llvm::GetElementPtrInst*>> gathers;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (llvm::GetElementPtrInst* addresses = addresses_of(instruction))
            gathers.emplace_back(llvm::cast<llvm::IntrinsicInst>(&instruction), addresses);
    // The extra code would cost a wide stencil more time to compile than it spares.
    constexpr std::size_t most_gathers = 128;
    if (gathers.size() > most_gathers) return;
    for (const auto& [gather, addresses] : gathers) try_windows_first(*gather, *addresses, register_bits);
}

}  // namespace kiln::detail
