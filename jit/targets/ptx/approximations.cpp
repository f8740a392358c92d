#include "jit/targets/ptx/approximations.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

namespace kiln::detail {

void use_approximations(llvm::Function& function) {
    using namespace llvm::PatternMatch;
    namespace Intrinsic = llvm::Intrinsic;
    // Quotients come first, while the roots under them can still be recognised.
    for (const bool at_roots : {false, true})
        for (llvm::Instruction& exact : llvm::make_early_inc_range(llvm::instructions(function))) {
            if (!exact.getType()->isFloatTy() || !llvm::isa<llvm::FPMathOperator>(exact) || !exact.hasApproxFunc())
                continue;
            llvm::IRBuilder<> emit(&exact);
            const auto call = [&](Intrinsic::ID id, llvm::ArrayRef<llvm::Value*> operands) {
                return emit.CreateIntrinsic(id, {}, operands);
            };
            llvm::Value *a = nullptr, *b = nullptr, *approximate = nullptr;
            if (match(&exact, m_FDiv(m_Value(a), m_Intrinsic<Intrinsic::sqrt>(m_Value(b)))))
                approximate = emit.CreateFMul(a, call(Intrinsic::nvvm_rsqrt_approx_ftz_f, b));
            else if (match(&exact, m_FDiv(m_Value(a), m_Value(b))))
                approximate = call(Intrinsic::nvvm_div_approx_ftz_f, {a, b});
            else if (at_roots && match(&exact, m_Intrinsic<Intrinsic::sqrt>(m_Value(a))))
                approximate = call(Intrinsic::nvvm_sqrt_approx_ftz_f, a);
            else continue;
            exact.replaceAllUsesWith(approximate);
            exact.eraseFromParent();
        }
}

}  // namespace kiln::detail
