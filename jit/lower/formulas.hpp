// Math that is emitted in line, for scalars and vectors alike. The formulas rely on the order of their roundings.
#pragma once

#include "jit/lower/emitter.hpp"

namespace kiln::detail {

/// A floating value that emits its arithmetic, so that a formula reads as one.
struct Real {
    Emitter* emit;
    llvm::Value* value;

    Real with(llvm::Value* other) const { return {emit, other}; }
    Real number(double plain) const { return with(llvm::ConstantFP::get(value->getType(), plain)); }
    Real apply(llvm::Intrinsic::ID id) const { return with(emit->CreateUnaryIntrinsic(id, value)); }
    Real where(llvm::Value* condition, Real otherwise) const {
        return with(emit->CreateSelect(condition, value, otherwise.value));
    }

    Real operator-() const { return with(emit->CreateFNeg(value)); }
    Real operator+(Real other) const { return with(emit->CreateFAdd(value, other.value)); }
    Real operator-(Real other) const { return with(emit->CreateFSub(value, other.value)); }
    Real operator*(Real other) const { return with(emit->CreateFMul(value, other.value)); }
    Real operator/(Real other) const { return with(emit->CreateFDiv(value, other.value)); }
    Real operator+(double other) const { return *this + number(other); }
    Real operator*(double other) const { return *this * number(other); }
    llvm::Value* operator<(double other) const { return emit->CreateFCmpOLT(value, number(other).value); }
    llvm::Value* operator>(double other) const { return emit->CreateFCmpOGT(value, number(other).value); }
};

inline Real fused(Real a, Real b, Real c) {
    return a.with(a.emit->CreateIntrinsic(llvm::Intrinsic::fma, a.value->getType(), {a.value, b.value, c.value}));
}

inline Real at_most(Real x, double limit) { return x.number(limit).where(x > limit, x); }

/// The highest power's coefficient comes first.
inline Real polynomial(Real x, std::initializer_list<double> coefficients) {
    Real total = x.number(*coefficients.begin());
    for (const double coefficient : llvm::drop_begin(coefficients)) total = fused(total, x, x.number(coefficient));
    return total;
}

// For `float`, each within two units in the last place.
/// `scale` multiplies by two to a whole power, where a CPU has an instruction for that.
Real exp_in_line(Real x, Real (*scale)(Real factor, Real power) = nullptr);
Real log_in_line(Real x);
/// Only for a scalar.
Real sin_or_cos_in_line(Op op, Real x);

}  // namespace kiln::detail
