// The polynomials are minimax fits for the relative error, with each coefficient rounded before the next was fitted.
#include "jit/lower/formulas.hpp"

#include <cmath>
#include <numbers>

namespace kiln::detail {
namespace {

using llvm::Value;
using std::numbers::ln2, std::numbers::pi;

/// Beside it a `float` is rounded to a whole number, which then stands in the low bits.
constexpr double rounder = 0x1.8p23;
constexpr unsigned fraction_bits = 23;

Value* bits_of(Real x) { return x.emit->CreateBitCast(x.value, Emitter::shaped_like(x.emit->getInt32Ty(), x.value)); }
Real with_bits(Real model, Value* bits) { return model.with(model.emit->CreateBitCast(bits, model.value->getType())); }
Value* bits_of(Real model, double number) { return bits_of(model.number(number)); }

/// `x - count * step`, with as many of the step's bits as `parts` floats hold.
Real reduced(Real x, Real count, long double step, int parts) {
    for (int part = 0; part < parts; ++part) {
        const auto leading = static_cast<float>(step);
        x = fused(count, x.number(-leading), x);
        step -= leading;
    }
    return x;
}

/// Payne and Hanek: `x / 2 pi` without its whole part, in 64 bits, from just those bits of 2 / pi that count.
Value* share_of_a_turn(Real x) {
    constexpr std::array<std::uint64_t, 5> two_over_pi{0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
                                                       0xfe5163abdebbc561};
    Emitter& e = *x.emit;
    Value* bits = e.CreateZExt(bits_of(x.apply(llvm::Intrinsic::fabs)), e.getInt64Ty());
    Value* mantissa = e.CreateOr(e.CreateAnd(bits, (1U << fraction_bits) - 1), 1U << fraction_bits);
    // A float is its mantissa times 2^(exponent - 150), a turn is 2^2 quadrants, and the table's point follows bit 64.
    Value* first = e.CreateSub(e.CreateLShr(bits, fraction_bits), e.getInt64(150 + 2 - 64));
    const auto word = [&](std::size_t ahead) {
        Value* chosen = e.getInt64(0);
        for (std::size_t k = 0; k < 3; ++k)
            chosen = e.CreateSelect(e.CreateICmpEQ(e.CreateLShr(first, 6), e.getInt64(k)),
                                    e.getInt64(two_over_pi[k + ahead]), chosen);
        return chosen;
    };
    const auto window = [&](std::size_t ahead) {
        Value *high = e.CreateShl(word(ahead), e.CreateAnd(first, 63)), *low = e.CreateLShr(word(ahead + 1), 1);
        return e.CreateOr(high, e.CreateLShr(low, e.CreateAnd(e.CreateNot(first), 63)));
    };
    Value* whole = e.CreateMul(mantissa, window(0));
    Value* turns = e.CreateAdd(whole, e.CreateLShr(e.CreateMul(mantissa, e.CreateLShr(window(1), 32)), 32));
    return e.CreateSelect(x < 0, e.CreateNeg(turns), turns);
}

/// The nearest whole number of quadrants in the upper half, and the bits of the rest of the angle in the lower.
Value* quadrants_and_rest(Real x) {
    Emitter& e = *x.emit;
    Value* turns = share_of_a_turn(x);
    Value* quadrants = e.CreateLShr(e.CreateAdd(turns, e.getInt64(std::uint64_t{1} << 61)), 62);
    const Real wide = x.with(e.CreateSIToFP(e.CreateShl(turns, 2), e.getDoubleTy())) * (pi * 0x1p-65);
    // An infinity gives NaN.
    const Real rest = fused(x, x.number(0), x.with(e.CreateFPTrunc(wide.value, e.getFloatTy())));
    return e.CreateOr(e.CreateShl(quadrants, 32), e.CreateZExt(bits_of(rest), e.getInt64Ty()));
}

}  // namespace

Real exp_in_line(Real x, Real (*scale)(Real, Real)) {
    Emitter& e = *x.emit;
    x = at_most(x.number(-104).where(x < -104, x), 89);
    const Real shifted = fused(x, x.number(std::numbers::log2e), x.number(rounder));
    const Real whole = shifted + -rounder, r = reduced(x, whole, ln2, 2);
    const Real near_one = polynomial(r, {0.00138209667, 0.00836867187, 0.0416682623, 0.166665211, 0.49999994, 1, 1});
    if (scale != nullptr) return scale(near_one, whole);
    // The power of two goes in by halves, so that it may be subnormal or too large.
    Value *power = e.CreateSub(bits_of(shifted), bits_of(x, rounder)), *half = e.CreateAShr(power, 1);
    const auto two_to = [&](Value* n) {
        return with_bits(x, e.CreateAdd(e.CreateShl(n, fraction_bits), bits_of(x, 1)));
    };
    const Real partly = near_one * two_to(half);
    return partly * two_to(e.CreateSub(power, half));
}

Real log_in_line(Real x) {
    Emitter& e = *x.emit;
    Value* is_subnormal = x < 0x1p-126;
    Value* bits = bits_of((x * 0x1p23).where(is_subnormal, x));
    // This leaves a factor between 2/3 and 4/3.
    Value* power = e.CreateAShr(e.CreateSub(bits, bits_of(x, 2.0 / 3)), fraction_bits);
    const Real f = with_bits(x, e.CreateSub(bits, e.CreateShl(power, fraction_bits))) + -1;
    const Real whole = x.with(e.CreateSIToFP(power, x.value->getType()));
    const Real series = polynomial(f, {-0.128830984, 0.139858559, -0.121865489, 0.140055016, -0.166802883, 0.200104371,
                                       -0.249998033, 0.333332151, -0.5});
    const Real of_factor = fused(series * f, f, f);
    const Real result = fused((whole + -23).where(is_subnormal, whole), x.number(ln2), of_factor);
    const Real of_nonpositive = x.number(std::nan("")).where(x < 0, x.number(-HUGE_VAL));
    return result.where(x > 0, of_nonpositive).where(x < HUGE_VAL, x);
}

Real sin_or_cos_in_line(Op op, Real x) {
    Emitter& e = *x.emit;
    llvm::AllocaInst* quadrants = e.variable(e.getInt32Ty());
    const auto of_small_angle = [&] {
        const Real shifted = fused(x, x.number(2 / pi), x.number(rounder));
        e.CreateStore(bits_of(shifted), quadrants);
        return reduced(x, shifted + -rounder, std::numbers::pi_v<long double> / 2, 3).value;
    };
    // It is long and seldom runs, so a kernel has one copy, which is quicker to compile.
    const auto of_large_angle = [&] {
        Value* both = e.call_shared(
            "kiln_large_angle", e.getInt64Ty(), x.value,
            [](Emitter& inside, llvm::ArrayRef<Value*> angle) { return quadrants_and_rest({&inside, angle.front()}); });
        e.CreateStore(e.CreateTrunc(e.CreateLShr(both, 32), e.getInt32Ty()), quadrants);
        return with_bits(x, e.CreateTrunc(both, e.getInt32Ty())).value;
    };
    const Real r = x.with(e.either(x.apply(llvm::Intrinsic::fabs) < 30'000, of_small_angle, of_large_angle)),
               square = r * r;
    const Real sine = fused(polynomial(square, {-0.000195078464, 0.00833210628, -0.166666538}) * square, r, r);
    const Real cosine = polynomial(square, {2.44298644e-05, -0.00138872967, 0.0416666456, -0.5, 1});
    Value* quadrant = e.read(quadrants);
    if (op == Op::cos) quadrant = e.CreateAdd(quadrant, llvm::ConstantInt::get(quadrant->getType(), 1));
    const Real magnitude = cosine.where(e.CreateIsNotNull(e.CreateAnd(quadrant, 1)), sine);
    const Real result = (-magnitude).where(e.CreateIsNotNull(e.CreateAnd(quadrant, 2)), magnitude);
    // The sum has lost the sign of -0.
    return op == Op::cos ? result : x.where(e.CreateFCmpOEQ(x.value, x.number(0).value), result);
}

}  // namespace kiln::detail
