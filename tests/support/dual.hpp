// Dual numbers, which differentiate plain C++ in forward mode. They nest, for second derivatives.
#pragma once

#include <cmath>

namespace kiln::test {

template <class T>
struct Dual {
    Dual(double constant = 0) : value(constant), slope(0) {}
    Dual(T own, T own_slope) : value(own), slope(own_slope) {}

    friend Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slope + b.slope}; }
    friend Dual operator-(const Dual& a, const Dual& b) { return {a.value - b.value, a.slope - b.slope}; }
    friend Dual operator*(const Dual& a, const Dual& b) {
        return {a.value * b.value, a.slope * b.value + a.value * b.slope};
    }
    friend Dual operator/(const Dual& a, const Dual& b) {
        return {a.value / b.value, (a.slope * b.value - a.value * b.slope) / (b.value * b.value)};
    }
    friend bool operator<(const Dual& a, const Dual& b) { return a.value < b.value; }

    // clang-format off
    friend Dual sin(const Dual& x) { using std::sin, std::cos; return {sin(x.value), x.slope * cos(x.value)}; }
    friend Dual cos(const Dual& x) { using std::sin, std::cos; return {cos(x.value), 0 - x.slope * sin(x.value)}; }
    friend Dual sqrt(const Dual& x) { using std::sqrt; return {sqrt(x.value), x.slope / (2 * sqrt(x.value))}; }
    // clang-format on

    T value, slope;
};

}  // namespace kiln::test
