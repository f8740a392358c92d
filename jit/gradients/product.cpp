#include "jit/gradients/product.hpp"

#include <algorithm>
#include <cmath>

namespace kiln::detail {
namespace {

constexpr int highest_exponent = 64;
/// More are multiplied out, so that a long chain takes linear time.
constexpr std::size_t most_factors = 6;

/// Constants of this size can move about in a product without making it overflow much sooner.
bool is_mild(double number) { return std::abs(number) <= 0x1p16 && std::abs(number) >= 0x1p-16; }

bool is_power_of_two(double number) {
    int exponent = 0;
    return std::abs(std::frexp(number, &exponent)) == 0.5;
}

Number whole_power(Number x, int exponent) {
    if (exponent % 2 == 0 && x.node().has(RootHint::length)) return whole_power(Number(x.node().a), exponent / 2);
    if (exponent < 0) return whole_power(1 / x, -exponent);
    if (exponent == 1) return x;
    const Number rest = whole_power(x * x, exponent / 2);
    return exponent % 2 == 0 ? rest : rest * x;
}

}  // namespace

std::optional<double> constant_in(Number x) {
    const Node node = x.node();
    if (node.op != Op::constant) return {};
    return node.type == Type::f32 ? from_bits<float>(node.data) : from_bits<double>(node.data);
}

Product Product::of_value(Number value) {
    const auto taken_apart = [](const auto& self, Number x, int depth) -> Product {
        Product whole = x;
        if (const std::optional<double> known = constant_in(x); known && is_mild(*known)) {
            whole.factors_.clear();
            whole.coefficient_ = *known;
        } else if (const Node node = x.node(); node.op == Op::multiply && depth > 0) {
            const Product parts = self(self, Number(node.a), depth - 1) * self(self, Number(node.b), depth - 1);
            if (parts.factors_.size() <= 1) return parts;
        }
        return whole;
    };
    return taken_apart(taken_apart, value, 4);
}

void Product::multiply(Factor factor) {
    const auto same = std::ranges::find(factors_, factor.base, &Factor::base);
    if (same == factors_.end()) factors_.push_back(factor);
    else if (same->exponent == -factor.exponent) factors_.erase(same);
    else same->exponent += factor.exponent;
}

Product Product::operator*(const Product& other) const {
    const auto is_high = [](const Factor& factor) { return std::abs(factor.exponent) > highest_exponent; };
    const bool is_long = factors_.size() >= most_factors || std::ranges::any_of(factors_, is_high);
    Product product = (is_long ? Product(computed()) : *this) * other.coefficient_;
    for (const Factor& factor : other.factors_) product.multiply(factor);
    return product;
}

Product Product::operator*(double factor) const {
    if (!is_mild(coefficient_ * factor)) return computed() * factor;
    Product product = *this;
    product.coefficient_ *= factor;
    return product;
}

Product Product::to_the(int exponent) const {
    Product power = coefficient_ == 1 ? *this : computed();
    for (Factor& factor : power.factors_) factor.exponent *= exponent;
    if (exponent == 0) power.factors_.clear();
    return power;
}

Product Product::operator+(const Product& other) const {
    Product a = *this, b = other, common = *this;
    common.coefficient_ = 1;
    common.factors_.clear();
    for (const auto [base, own] : factors_) {
        const auto theirs = std::ranges::find(other.factors_, base, &Factor::base);
        if (theirs == other.factors_.end() || own * theirs->exponent < 0) continue;
        const int shared = own < 0 ? std::max(own, theirs->exponent) : std::min(own, theirs->exponent);
        common.multiply({base, shared});
        a.multiply({base, -shared});
        b.multiply({base, -shared});
    }
    if (a.factors_.empty() && b.factors_.empty()) return common * (a.coefficient_ + b.coefficient_);
    // Dividing by the coefficient that is taken out must not round.
    const double out = !is_power_of_two(a.coefficient_ / b.coefficient_) ? 1
                       : a.factors_.empty()                              ? b.coefficient_
                                                                         : a.coefficient_;
    return common * out * Product(a.with_coefficient(a.coefficient_ / out) + b.with_coefficient(b.coefficient_ / out));
}

Product Product::through(FunctionRef<Number(Number)> linear) const {
    return Product(linear(with_coefficient(1))) * coefficient_;
}

// The last factor differs most often among an operation's operands, as a vector's components do.
Number Product::with_coefficient(double coefficient) const {
    Number product;
    const auto times = [&](Number factor) { product = product ? product * factor : factor; };
    const Number constant = Number::zero(type_).like(coefficient);
    if (factors_.empty()) return constant;
    for (const auto [base, exponent] : std::span(factors_).first(factors_.size() - 1))
        times(whole_power(Number(base), exponent));
    if (coefficient != 1) times(constant);
    times(whole_power(Number(factors_.back().base), factors_.back().exponent));
    return product;
}

}  // namespace kiln::detail
