#include "jit/targets/ptx/late_passes.hpp"

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace kiln::detail {
namespace {

class AfterStrengthReduction final : public llvm::FunctionPass {
public:
    AfterStrengthReduction() : FunctionPass(identity) {}

    void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
        usage.addRequired<llvm::ScalarEvolutionWrapperPass>();
    }

    bool runOnFunction(llvm::Function& function) override {
        for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
            // NVPTX aborts on a product of single bits.
            if (instruction.getOpcode() == llvm::Instruction::Mul && instruction.getType()->isIntegerTy(1))
                llvm::ReplaceInstWithInst(&instruction, llvm::BinaryOperator::CreateAnd(instruction.getOperand(0),
                                                                                        instruction.getOperand(1)));
            else if (instruction.getOpcode() == llvm::Instruction::Mul) multiply_halves(instruction);
            else if (auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&instruction)) narrow(*comparison);
        }
        return true;
    }

    static inline char identity = 0;

private:
    // NVPTX takes a product of two 32-bit numbers for a full one, unless each factor comes straight from a conversion.
    static void multiply_halves(llvm::Instruction& product) {
        const auto fits = [&](const llvm::Value* factor) {
            return llvm::computeKnownBits(factor, product.getModule()->getDataLayout()).countMinLeadingZeros() >= 32;
        };
        if (!product.getType()->isIntegerTy(64) || !llvm::all_of(product.operand_values(), fits)) return;
        llvm::IRBuilder<> emit(&product);
        llvm::Type* half = emit.getInt32Ty();
        auto* multiply = llvm::InlineAsm::get(llvm::FunctionType::get(product.getType(), {half, half}, false),
                                              "mul.wide.u32 $0, $1, $2;", "=l,r,r", false);
        product.replaceAllUsesWith(emit.CreateCall(
            multiply, {emit.CreateTrunc(product.getOperand(0), half), emit.CreateTrunc(product.getOperand(1), half)}));
        product.eraseFromParent();
    }

    // Each 64-bit operation is two on a GPU. Once a loop's test has 32 bits, the assembler drops its counter's upper
    // half.
    void narrow(llvm::ICmpInst& comparison) {
        llvm::ScalarEvolution& evolution = getAnalysis<llvm::ScalarEvolutionWrapperPass>().getSE();
        const auto fits = [&](llvm::Value* value) {
            return value->getType()->isIntegerTy(64) &&
                   evolution.getSignedRange(evolution.getSCEV(value)).getMinSignedBits() <= 32;
        };
        if (!llvm::all_of(comparison.operand_values(), fits)) return;
        llvm::IRBuilder<> emit(&comparison);
        for (llvm::Use& operand : comparison.operands()) operand.set(emit.CreateTrunc(operand, emit.getInt32Ty()));
    }
};

}  // namespace

PtxPasses::PtxPasses(const llvm::Function& kernel) {
    constexpr std::ptrdiff_t most_compared = 2048;
    const auto is_access = [](const llvm::Instruction& each) {
        return llvm::isa<llvm::LoadInst, llvm::StoreInst>(each);
    };
    compares_accesses_ = llvm::count_if(llvm::instructions(kernel), is_access) <= most_compared;
}

void PtxPasses::add(llvm::Pass* pass) {
    const bool is_quadratic = pass->getPassName() == "Straight line strength reduction" ||
                              pass->getPassName() == "GPU Load and Store Vectorizer";
    if (is_quadratic && !compares_accesses_) {
        delete pass;
        return;
    }
    const bool reduces_strength = pass->getPassName() == "Loop Strength Reduction";
    PassManager::add(pass);
    if (reduces_strength) PassManager::add(new AfterStrengthReduction);
}

}  // namespace kiln::detail
