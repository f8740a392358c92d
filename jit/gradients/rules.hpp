// The derivative of each operation on numbers.
#pragma once

#include "jit/gradients/product.hpp"

namespace kiln::detail {

/// The derivative of the result by one register, so far.
struct Adjoint {
    explicit operator bool() const { return bool(value); }
    /// Its value, or 0.
    Product settled() const;
    Adjoint only_if(Number condition) const { return {value, counts ? counts & condition : condition}; }
    Adjoint operator+(const Adjoint& other) const;

    Product value = {};
    /// Where this is false, the result does not depend on the register at all, and `value` may be anything, NaN too.
    /// Without it, the value always counts.
    Number counts = {};
    /// The value is 0 where it does not count.
    bool is_settled = false;
};

/// Whether a floating result follows this operand smoothly.
bool has_slope(Op op, unsigned operand);

/// The operands whose values that slope needs, as bits.
unsigned operands_needed_for_slope(Op op, unsigned operand);

struct Operation {
    Op op;
    std::array<Number, 3> operands;
    Number result;
};

/// What the operand's adjoint gets from the result's.
Adjoint pull_back(const Operation& operation, unsigned operand, const Adjoint& of_result);

}  // namespace kiln::detail
