#include "jit/gradients/rules.hpp"

#include <cmath>
#include <numbers>

namespace kiln::detail {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2, std::numbers::pi;

Number sign_of(Number x) { return x.like(1).apply(Op::copysign, x); }
Number root_of_number(Number x) { return x.apply(Op::sqrt); }

/// By the reflection formula, ten steps of the recurrence, and Stirling's series.
Number digamma(Number x) {
    constexpr int steps = 10;
    const Number is_reflected = x < 0.5, z = is_reflected.choose(1 - x, x), inverse = 1 / (z + steps),
                 square = inverse * inverse;
    Number series = x.like(1.0 / 12);
    for (const double term : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
        series = series * square + term;
    Number total = (z + steps).apply(Op::log) - 0.5 * inverse - series * square;
    for (int k = steps; k-- > 0;) total = total - 1 / (z + k);
    return is_reflected.choose(total - pi / (pi * (x - x.apply(Op::rint))).apply(Op::tan), total);
}

Adjoint pull_back_power(const Operation& power, unsigned operand, const Adjoint& g) {
    constexpr double highest_multiplied = 32;
    const Number base = power.operands[0], exponent = power.operands[1];
    if (operand == 1)
        return Adjoint{g.value * power.result * base.apply(Op::log), g.counts}.only_if(base.is_not_zero());
    const std::optional<double> known = constant_in(exponent);
    if (known && *known == 0) return {};
    if (known && std::abs(*known) <= highest_multiplied && *known == std::trunc(*known))
        return {g.value * *known * Product(base).to_the(static_cast<int>(*known) - 1), g.counts};
    const Adjoint pulled{g.value * Product::of_value(exponent) * base.apply(Op::pow, exponent - 1), g.counts};
    return known ? pulled : pulled.only_if(exponent.is_not_zero());
}

Product slope_of_quotient_by_divisor(const Operation& quotient) {
    constexpr double mild = 0x1p20;
    const Number y = quotient.result;
    const std::optional<double> known = constant_in(quotient.operands[0]);
    if (known && std::abs(*known) < mild && std::abs(*known) > 1 / mild) return Product(y).to_the(2) * (-1 / *known);
    return -y / quotient.operands[1];
}

/// Of those that have no special case.
Number slope_of(const Operation& operation, unsigned operand) {
    const Number x = operation.operands[0], b = operation.operands[1], y = operation.result;
    switch (operation.op) {
    case Op::abs: return sign_of(x);
    case Op::copysign: return sign_of(x) * sign_of(b);
    case Op::cbrt: return 1 / (3 * y * y);
    case Op::sin: return x.apply(Op::cos);
    case Op::cos: return -x.apply(Op::sin);
    case Op::tan: return 1 + y * y;
    case Op::asin: return 1 / root_of_number((1 - x) * (1 + x));
    case Op::acos: return -1 / root_of_number((1 - x) * (1 + x));
    case Op::atan: return 1 / (1 + x * x);
    case Op::sinh: return x.apply(Op::cosh);
    case Op::cosh: return x.apply(Op::sinh);
    case Op::tanh: return (1 - y) * (1 + y);
    case Op::asinh: return 1 / x.apply(Op::hypot, x.like(1));
    case Op::acosh: return 1 / (root_of_number(x - 1) * root_of_number(x + 1));
    case Op::atanh: return 1 / ((1 - x) * (1 + x));
    case Op::exp: return y;
    case Op::exp2: return y * ln2;
    case Op::expm1: return x.apply(Op::exp);
    case Op::log: return 1 / x;
    case Op::log2: return 1 / ln2 / x;
    case Op::log10: return 1 / ln10 / x;
    case Op::log1p: return 1 / (1 + x);
    case Op::erf: return 2 * inv_sqrtpi * (-(x * x)).apply(Op::exp);
    case Op::erfc: return -2 * inv_sqrtpi * (-(x * x)).apply(Op::exp);
    case Op::lgamma: return digamma(x);
    case Op::tgamma: return y * digamma(x);
    case Op::hypot: return operation.operands[operand] / y;
    case Op::atan2: return (operand == 0 ? b : -x) / x.apply(Op::hypot, b) / x.apply(Op::hypot, b);
    case Op::fmod:
    case Op::remainder: return ((y - x) / b).apply(Op::rint);
    default: throw std::logic_error(std::string("kiln: no derivative is known for ") + name_of(operation.op));
    }
}

}  // namespace

Product Adjoint::settled() const {
    if (!counts || is_settled) return value;
    return value.through([&](Number number) { return counts.choose(number, Number::zero(number.type())); });
}

Adjoint Adjoint::operator+(const Adjoint& other) const {
    if (!*this || !other) return *this ? *this : other;
    if (counts.id == other.counts.id) return {value + other.value, counts, is_settled && other.is_settled};
    return {settled() + other.settled(), counts && other.counts ? counts | other.counts : Number(), true};
}

bool has_slope(Op op, unsigned operand) {
    if (!is_pure(op) || is_comparison(op) || (op >= Op::floor && op <= Op::rint)) return false;
    return op == Op::select ? operand != 0 : op != Op::copysign || operand == 0;
}

unsigned operands_needed_for_slope(Op op, unsigned operand) {
    switch (op) {
    case Op::copy:
    case Op::convert:
    case Op::bit_cast:
    case Op::bit_or:
    case Op::add:
    case Op::subtract:
    case Op::negate: return 0;
    case Op::select: return 0b001;
    case Op::multiply:
    case Op::fma: return operand == 2 ? 0 : 0b010U >> operand;
    case Op::divide: return operand == 0 ? 0b010 : 0b011;
    default: return (1U << operand_count(op)) - 1;
    }
}

Adjoint pull_back(const Operation& operation, unsigned operand, const Adjoint& of_result) {
    const Adjoint& g = of_result;
    const Number x = operation.operands[0], b = operation.operands[1], y = operation.result;
    const auto times = [&](const Product& slope) { return Adjoint{g.value * slope, g.counts}; };
    const auto only_if = [&](Number condition, bool holds) {
        return g.only_if(holds ? condition : condition.negation());
    };
    switch (operation.op) {
    case Op::copy:
    case Op::bit_cast:
    case Op::bit_or:
    case Op::add: return g;
    case Op::convert:
        return {g.value.computed().converted(x.type() == Type::f64 ? Type::f64 : Type::f32), g.counts, g.is_settled};
    case Op::negate: return {g.value * -1, g.counts, g.is_settled};
    case Op::subtract: return operand == 0 ? g : Adjoint{g.value * -1, g.counts, g.is_settled};
    case Op::select: return only_if(x, operand == 1);
    case Op::min:
    case Op::max: return only_if(y.equals(x), operand == 0);
    case Op::pow: return pull_back_power(operation, operand, g);
    case Op::hypot: return times(slope_of(operation, operand)).only_if(y.is_not_zero());
    case Op::atan2: return times(slope_of(operation, operand)).only_if(x.is_not_zero() | b.is_not_zero());
    case Op::multiply:
    case Op::fma: return operand == 2 ? g : times(Product::of_value(operand == 0 ? b : x));
    case Op::divide:
        if (operand == 1) return times(slope_of_quotient_by_divisor(operation));
        return {g.value.through([&](Number number) { return number / b; }), g.counts};
    case Op::sqrt: {
        Adjoint pulled = times(Product(y).to_the(-1) * 0.5);
        if (!y.node().has(RootHint::length)) return pulled;
        // The components are 0 where this is, so one choice serves them all.
        return {Adjoint{pulled.value, Number(y.node().a).is_not_zero()}.settled(), g.counts};
    }
    case Op::fmod:
    case Op::remainder: return operand == 0 ? g : times(slope_of(operation, operand));
    default: return times(slope_of(operation, operand));
    }
}

}  // namespace kiln::detail
