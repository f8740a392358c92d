#include "jit/targets/ptx/math.hpp"

#include "jit/lower/formulas.hpp"
#include "jit/lower/llvm_versions.hpp"
#include "jit/targets/opencl_lowering.hpp"

#include <fmt/core.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <numbers>

#include <cmath>

namespace kiln::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;
using std::numbers::pi;

Real hardware(Intrinsic::ID id, Real x) { return x.with(x.emit->CreateIntrinsic(id, {}, x.value)); }

Real hardware_exp2(Real x) { return x.with(emit_nvptx_exp2(*x.emit, x.value, false)); }
/// One instruction instead of four, where no subnormal result is needed.
Real normal_exp2(Real x) { return x.with(emit_nvptx_exp2(*x.emit, x.value, true)); }
Real libclc(std::string_view name, Real x) { return x.with(call_opencl_math(*x.emit, name, x.value)); }

/// libclc's gives 0 for a subnormal result.
Real float_exp(Real x) {
    Emitter& e = *x.emit;
    constexpr double log2e = std::numbers::log2e, log2e_high = static_cast<float>(log2e);
    // The exponent is kept from -126 to 127 as a share of that range, since an instruction can limit its result to
    // [0, 1]. Beside 2^23 a float's low bits are a whole number, here the biased exponent.
    constexpr double exponents = 253, rounder = 0x1p23;
    const Real share =
        hardware(Intrinsic::nvvm_saturate_f, fused(x, x.number(log2e / exponents), x.number(126 / exponents)));
    const Real biased = fused(share, x.number(exponents), x.number(rounder + 1)), whole = biased + -(rounder + 127);
    const Real fraction = fused(x, x.number(log2e - log2e_high), fused(x, x.number(log2e_high), -whole));
    Value* power = e.CreateShl(e.CreateBitCast(biased.value, e.getInt32Ty()), 23);
    return normal_exp2(fraction) * x.with(e.CreateBitCast(power, e.getFloatTy()));
}

/// libclc's has five branches, all of which a warp takes. These are minimax fits: of `erf(x) / x - 1`, and of
/// `log2(erfc(x))`.
Real float_erf(Real x) {
    const Real a = at_most(x.apply(Intrinsic::fabs), 4);
    const Real near_zero = fused(polynomial(x * x, {7.85377342e-05, -0.0008010171, 0.00518832542, -0.026853811,
                                                    0.112835854, -0.37612626, 0.128379166}),
                                 x, x);
    const Real beyond =
        x.number(1) - normal_exp2(polynomial(a, {0.000267734868, -0.00424104044, 0.0314587764, -0.14865227,
                                                 -0.920764089, -1.62597561, -0.00051015889}));
    return near_zero.where(a < 1, x.with(x.emit->CreateBinaryIntrinsic(Intrinsic::copysign, beyond.value, x.value)));
}

/// Within a unit in the last place, of a normal number.
Real near_inverse(Real x) {
    return x.with(x.emit->CreateIntrinsic(Intrinsic::nvvm_div_approx_ftz_f, {}, {x.number(1).value, x.value}));
}

/// libclc's has branches and a division. The polynomial is a minimax fit.
Real float_tanh(Real x) {
    const Real a = x.apply(Intrinsic::fabs), square = x * x;
    const Real near_zero = fused(
        polynomial(square, {-0.00570493378, 0.0206390414, -0.0537397005, 0.133314416, -0.333332807}) * square, a, a);
    const Real beyond = fused(near_inverse(normal_exp2(a * (2 * std::numbers::log2e)) + 1), x.number(-2), x.number(1));
    return x.with(
        x.emit->CreateBinaryIntrinsic(Intrinsic::copysign, near_zero.where(a < 0.625, beyond).value, x.value));
}

/// The logarithm of the rounded sum, and its slope times what the rounding has lost. libclc's reads tables.
Real float_log1p(Real x) {
    const Real sum = x + 1, rough = log_in_line(sum);
    const Real corrected =
        fused(x - (sum + -1), near_inverse(sum), rough).where(rough.apply(Intrinsic::fabs) < 16, rough);
    return x.where(x.apply(Intrinsic::fabs) < 0x1p-25, corrected);
}

/// libclc's loses its digits near 8, where the asymptotic series already serves.
Real float_erfc(Real x) {
    const auto tail = [&] {
        const Real a = at_most(x, 11), square = a * a, lost = fused(a, a, -square);
        const Real series = polynomial(x.number(0.5) / square, {-945, 105, -15, 3, -1, 1});
        return (fused(-lost, series, series) * std::numbers::inv_sqrtpi / a * float_exp(-square)).value;
    };
    return x.with(x.emit->either(x > 7, tail, [&] { return libclc("erfc", x).value; }));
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
    const Real correction = libclc("exp", fused(lost, libclc("log", y), series / y));
    // Gamma of `a` is `rest * root * root`, in factors that do not overflow.
    const Real root = x.with(call_opencl_math(e, "pow", {y.value, (y * 0.5 + -0.25).value}));
    const Real rest = libclc("exp", -y) * correction * std::sqrt(2 * pi) / rising.where(is_small, one);

    const Real sine = libclc("sinpi", magnitude);
    const Real reflected = (x.number(-pi) / (a * rest * root * sine) / root)
                               .where(sine.apply(Intrinsic::fabs) > 0, x.number(std::nan("")));
    return (one / x).where(a < 0x1p-54, reflected.where(x < 0, rest * root * root));
}

/// Null unless the hardware has an instruction for the function.
Value* approximate(Op op, Real x) {
    switch (op) {
    case Op::sin: return hardware(Intrinsic::nvvm_sin_approx_f, x).value;
    case Op::cos: return hardware(Intrinsic::nvvm_cos_approx_f, x).value;
    case Op::log2: return hardware(Intrinsic::nvvm_lg2_approx_f, x).value;
    case Op::exp2: return normal_exp2(x).value;
    case Op::exp: return hardware_exp2(x * std::numbers::log2e).value;
    case Op::log: return (hardware(Intrinsic::nvvm_lg2_approx_f, x) * std::numbers::ln2).value;
    default: return nullptr;
    }
}

Value* through_double(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands) {
    llvm::SmallVector<Value*, 2> wide;
    for (Value* operand : operands) wide.push_back(emit.CreateFPExt(operand, emit.getDoubleTy()));
    return emit.CreateFPTrunc(emit_ptx_math(emit, op, wide), emit.getFloatTy());
}

Value* call_shared_copy(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands) {
    llvm::Type* type = operands.front()->getType();
    return emit.call_shared(
        fmt::format("kiln_{}_f{}", name_of(op), type->getScalarSizeInBits()), type, operands,
        [&](Emitter& inside, llvm::ArrayRef<Value*> parameters) { return emit_ptx_math(inside, op, parameters); });
}

}  // namespace

// The form is that of M. Giles, "Approximating the erfinv function". Only one number in 500 takes the tail's branch,
// where AS 241 has one in seven, and so nearly every warp. The polynomials are minimax fits.
Value* emit_ptx_lower_quantile(Emitter& emit, Value* probability) {
    const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(emit);
    emit.clearFastMathFlags();
    const Real p{&emit, probability};
    const Real w = -hardware(Intrinsic::nvvm_lg2_approx_ftz_f, p * fused(p, p.number(-4), p.number(4)));
    const auto in_centre = [&] {
        return polynomial(w + -4, {-7.58995145e-10, 8.94925245e-10, 1.03707315e-07, -8.10789004e-07, -4.44567331e-06,
                                   0.00013593414, -0.000960522098, -0.00693854224, 0.478564292, 4.43583965})
            .value;
    };
    const auto in_tail = [&] {
        return polynomial(w.apply(Intrinsic::sqrt) + -4,
                          {1.61573189e-05, -1.30292456e-05, -0.00022043736, 0.000779453665, -0.00148866745,
                           0.0025507994, -0.00496273395, 0.00893731229, 2.36907244, 8.95072365})
            .value;
    };
    return ((p + -0.5) * p.with(emit.usually(w < 8, in_centre, in_tail))).value;
}

Value* emit_ptx_math(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands, bool shares_code) {
    const Real x{&emit, operands.front()};
    const bool is_float = x.value->getType()->isFloatTy();
    if (is_float && emit.getFastMathFlags().approxFunc())
        if (Value* approximation = approximate(op, x)) return approximation;

    // The formulas rely on the order of their roundings.
    const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(emit);
    emit.clearFastMathFlags();
    if (shares_code) return call_shared_copy(emit, op, operands);
    if (!is_float) return op == Op::tgamma ? double_tgamma(x).value : call_opencl_math(emit, name_of(op), operands);
    switch (op) {
    // The instruction is within two units in the last place.
    case Op::exp2: return hardware_exp2(x).value;
    case Op::exp: return float_exp(x).value;
    case Op::log: return log_in_line(x).value;
    case Op::sin:
    case Op::cos: return sin_or_cos_in_line(op, x).value;
    case Op::log1p: return float_log1p(x).value;
    case Op::tanh: return float_tanh(x).value;
    case Op::erf: return float_erf(x).value;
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
