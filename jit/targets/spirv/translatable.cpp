#include "jit/targets/spirv/translatable.hpp"

#include "jit/lower/pipeline.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

namespace kiln::detail {
namespace {

using llvm::Instruction;
namespace Intrinsic = llvm::Intrinsic;

bool is_translatable(const llvm::Type* type) {
    if (type->isIntegerTy()) return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type->getIntegerBitWidth());
    if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type))
        return llvm::is_contained({2U, 3U, 4U, 8U, 16U}, vector->getNumElements()) &&
               is_translatable(vector->getElementType());
    return type->isVoidTy() || type->isLabelTy() || type->isFloatTy() || type->isDoubleTy() || type->isPointerTy();
}

bool is_translatable(const llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr) return false;
    // A call whose convention differs from its callee's is deleted without a word.
    if (!callee->isIntrinsic())
        return call.getCallingConv() == llvm::CallingConv::SPIR_FUNC &&
               callee->getCallingConv() == call.getCallingConv();
    constexpr std::array<Intrinsic::ID, 12> known{
        Intrinsic::rint,  Intrinsic::fabs,  Intrinsic::fma,      Intrinsic::sqrt,  Intrinsic::floor, Intrinsic::ceil,
        Intrinsic::trunc, Intrinsic::round, Intrinsic::copysign, Intrinsic::ctpop, Intrinsic::ctlz,  Intrinsic::cttz};
    return llvm::is_contained(known, callee->getIntrinsicID());
}

bool is_translatable(const Instruction& instruction) {
    const auto has_known_type = [](const llvm::Value* value) { return is_translatable(value->getType()); };
    if (!has_known_type(&instruction) || !llvm::all_of(instruction.operand_values(), has_known_type)) return false;
    if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) return is_translatable(*call);
    if (instruction.isAtomic()) return false;
    return instruction.isBinaryOp() || instruction.isUnaryOp() || instruction.isCast() ||
           llvm::isa<llvm::CmpInst, llvm::SelectInst, llvm::PHINode, llvm::BranchInst, llvm::SwitchInst,
                     llvm::ReturnInst, llvm::AllocaInst, llvm::LoadInst, llvm::StoreInst, llvm::GetElementPtrInst,
                     llvm::ExtractElementInst, llvm::InsertElementInst>(instruction);
}

}  // namespace

void check_translatable(llvm::Module& module) {
    constexpr std::string_view step = "translation to SPIR-V";
    for (llvm::Function& function : module) {
        if (function.isDeclaration()) continue;
        const llvm::DominatorTree dominators(function);
        llvm::SmallPtrSet<const llvm::BasicBlock*, 32> earlier;
        for (const llvm::BasicBlock& block : function) {
            const auto* place = dominators.getNode(&block);
            if (place == nullptr || (place->getIDom() != nullptr && !earlier.contains(place->getIDom()->getBlock())))
                throw_build_error(step, "a block is unreachable, or stands before its dominator");
            earlier.insert(&block);
            for (const Instruction& instruction : block) {
                if (is_translatable(instruction)) continue;
                std::string text = "the translator does not accept";
                llvm::raw_string_ostream(text) << instruction;
                throw_build_error(step, text);
            }
        }
    }
}

}  // namespace kiln::detail
