#include "jit/ptx/math.hpp"

#include "jit/lower/opencl_target.hpp"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <numbers>

#include <cmath>

namespace kiln::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;
using std::numbers::pi;

/// A floating value that emits its arithmetic, so that a formula reads as one.
struct Real {
    Emitter* emit;
    Value* value;

    Real with(Value* other) const { return {emit, other}; }
    Real number(double plain) const { return with(llvm::ConstantFP::get(value->getType(), plain)); }
    Real apply(Intrinsic::ID id) const { return with(emit->CreateUnaryIntrinsic(id, value)); }
    Real hardware(Intrinsic::ID id) const { return with(emit->CreateIntrinsic(id, {}, value)); }
    Real libclc(std::string_view name) const { return with(call_opencl_math(*emit, name, value)); }
    Real where(Value* condition, Real otherwise) const {
        return with(emit->CreateSelect(condition, value, otherwise.value));
    }

    Real operator-() const { return with(emit->CreateFNeg(value)); }
    Real operator+(Real other) const { return with(emit->CreateFAdd(value, other.value)); }
    Real operator-(Real other) const { return with(emit->CreateFSub(value, other.value)); }
    Real operator*(Real other) const { return with(emit->CreateFMul(value, other.value)); }
    Real operator/(Real other) const { return with(emit->CreateFDiv(value, other.value)); }
    Real operator+(double other) const { return *this + number(other); }
    Real operator*(double other) const { return *this * number(other); }
    Value* operator<(double other) const { return emit->CreateFCmpOLT(value, number(other).value); }
    Value* operator>(double other) const { return emit->CreateFCmpOGT(value, number(other).value); }
};

Real fused(Real a, Real b, Real c) {
    return a.with(a.emit->CreateIntrinsic(Intrinsic::fma, a.value->getType(), {a.value, b.value, c.value}));
}

Real at_most(Real x, double limit) { return x.number(limit).where(x > limit, x); }

/// The highest power's coefficient comes first.
Real polynomial(Real x, std::initializer_list<double> coefficients) {
    Real total = x.number(*coefficients.begin());
    for (const double coefficient : llvm::drop_begin(coefficients)) total = fused(total, x, x.number(coefficient));
    return total;
}

/// libclc's gives 0 for a subnormal result.
Real float_exp(Real x) {
    Emitter& e = *x.emit;
    constexpr double log2e = std::numbers::log2e, log2e_high = static_cast<float>(log2e);
    Value* whole = (x * log2e).apply(Intrinsic::rint).value;
    whole = e.CreateMinNum(e.CreateMaxNum(whole, x.number(-126).value), x.number(127).value);
    const Real fraction = fused(x, x.number(log2e - log2e_high), fused(x, x.number(log2e_high), -x.with(whole)));
    // Beside 2^23 a float's low bits are a whole number, here the biased exponent.
    Value* power = e.CreateShl(e.CreateBitCast((x.with(whole) + (0x1p23 + 127)).value, e.getInt32Ty()), 23);
    return fraction.hardware(Intrinsic::nvvm_ex2_approx_f) * x.with(e.CreateBitCast(power, e.getFloatTy()));
}

/// libclc's loses its digits near 8, where the asymptotic series already serves.
Real float_erfc(Real x) {
    const auto tail = [&] {
        const Real a = at_most(x, 11), square = a * a, lost = fused(a, a, -square);
        const Real series = polynomial(x.number(0.5) / square, {-945, 105, -15, 3, -1, 1});
        return (fused(-lost, series, series) * std::numbers::inv_sqrtpi / a * float_exp(-square)).value;
    };
    return x.with(x.emit->either(x > 7, tail, [&] { return x.libclc("erfc").value; }));
}

/// Stirling's series. libclc's is `exp(lgamma(x))`, which loses hundreds of units in the last place.
Real double_tgamma(Real x) {
    Emitter& e = *x.emit;
    constexpr int shift = 8;
    const Real magnitude = x.apply(Intrinsic::fabs), a = at_most(magnitude, 200), one = x.number(1);
    Value* is_small = a < shift;
    Real rising = a;
    for (int k = 1; k < shift; ++k) rising = rising * (a + k);
    const Real y = (a + shift).where(is_small, a), lost = (a - (y + -shift)).where(is_small, x.number(0));

    const Real series = polynomial(one / (y * y), {43867.0 / 244188, -3617.0 / 122400, 1.0 / 156, -691.0 / 360360,
                                                   1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12});
    const Real correction = fused(lost, y.libclc("log"), series / y).libclc("exp");
    // Gamma of `a` is `rest * root * root`, in factors that do not overflow.
    const Real root = x.with(call_opencl_math(e, "pow", {y.value, (y * 0.5 + -0.25).value}));
    const Real rest = (-y).libclc("exp") * correction * std::sqrt(2 * pi) / rising.where(is_small, one);

    const Real sine = magnitude.libclc("sinpi");
    const Real reflected = (x.number(-pi) / (a * rest * root * sine) / root)
                               .where(sine.apply(Intrinsic::fabs) > 0, x.number(std::nan("")));
    return (one / x).where(a < 0x1p-54, reflected.where(x < 0, rest * root * root));
}

/// Null unless the hardware has an instruction for the function.
Value* approximate(Op op, Real x) {
    switch (op) {
    case Op::sin: return x.hardware(Intrinsic::nvvm_sin_approx_f).value;
    case Op::cos: return x.hardware(Intrinsic::nvvm_cos_approx_f).value;
    case Op::log2: return x.hardware(Intrinsic::nvvm_lg2_approx_f).value;
    case Op::exp: return (x * std::numbers::log2e).hardware(Intrinsic::nvvm_ex2_approx_f).value;
    case Op::log: return (x.hardware(Intrinsic::nvvm_lg2_approx_f) * std::numbers::ln2).value;
    default: return nullptr;
    }
}

Value* through_double(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands) {
    llvm::SmallVector<Value*, 2> wide;
    for (Value* operand : operands) wide.push_back(emit.CreateFPExt(operand, emit.getDoubleTy()));
    return emit.CreateFPTrunc(emit_ptx_math(emit, op, wide), emit.getFloatTy());
}

}  // namespace

Value* emit_ptx_math(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands) {
    const Real x{&emit, operands.front()};
    const bool is_float = x.value->getType()->isFloatTy();
    if (is_float && emit.getFastMathFlags().approxFunc())
        if (Value* approximation = approximate(op, x)) return approximation;

    // The formulas rely on the order of their roundings.
    const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(emit);
    emit.clearFastMathFlags();
    if (!is_float) return op == Op::tgamma ? double_tgamma(x).value : call_opencl_math(emit, name_of(op), operands);
    switch (op) {
    // The instruction is within two units in the last place.
    case Op::exp2: return x.hardware(Intrinsic::nvvm_ex2_approx_f).value;
    case Op::exp: return float_exp(x).value;
    case Op::erfc: return float_erfc(x).value;
    // libclc's are wrong for very small operands.
    case Op::fmod:
    case Op::remainder:
    case Op::lgamma:
    case Op::tgamma: return through_double(emit, op, operands);
    default: return call_opencl_math(emit, name_of(op), operands);
    }
}

}  // namespace kiln::detail
