// A constant times powers of registers. The chain rule multiplies, and where it adds, the terms share most of their
// factors. So an adjoint is kept in this form as long as it can be, and comes out much as one would derive it by hand.
#pragma once

#include "jit/gradients/number.hpp"

namespace kiln::detail {

std::optional<double> constant_in(Number x);

class Product {
public:
    Product() = default;
    Product(Number factor) : type_(factor.type()), factors_{{factor.id, 1}} {}
    /// Of a register that nothing assigns to. It is taken apart if it is a constant times a power of another one.
    static Product of_value(Number value);

    explicit operator bool() const { return type_ != Type::none; }
    bool operator==(const Product&) const = default;

    Product operator*(const Product& other) const;
    Product operator*(double factor) const;
    Product operator+(const Product& other) const;
    Product to_the(int exponent) const;

    /// Adds its operations to the open trace.
    Number computed() const { return with_coefficient(coefficient_); }
    /// Applies a linear function, and leaves the coefficient outside it.
    Product through(FunctionRef<Number(Number)> linear) const;

private:
    struct Factor {
        NodeId base;
        int exponent;

        bool operator==(const Factor&) const = default;
    };

    void multiply(Factor factor);
    Number with_coefficient(double coefficient) const;

    Type type_ = Type::none;
    double coefficient_ = 1;
    /// In the order in which the chain rule has met them, so that products share their first steps.
    std::vector<Factor> factors_;
};

}  // namespace kiln::detail
