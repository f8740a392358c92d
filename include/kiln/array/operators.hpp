// The language's operators and math, element by element.
#pragma once

#include <kiln/array/map.hpp>
#include <kiln/lang/math.hpp>

namespace kiln {

#define KILN_X(symbol)                                                                                                 \
    template <Array A>                                                                                                 \
    auto operator symbol(const A& a) {                                                                                 \
        return kiln::map([](const auto& x) { return symbol x; }, a);                                                   \
    }
KILN_X(+)
KILN_X(-)
KILN_X(!)
KILN_X(~)
#undef KILN_X

#define KILN_X(symbol)                                                                                                 \
    template <class A, class B>                                                                                        \
        requires Elementwise<A, B>                                                                                     \
    auto operator symbol(const A& a, const B& b) {                                                                     \
        return kiln::map([](const auto& x, const auto& y) { return x symbol y; }, a, b);                               \
    }
// clang-format off
KILN_X(+) KILN_X(-) KILN_X(*) KILN_X(/) KILN_X(%) KILN_X(&) KILN_X(|) KILN_X(^) KILN_X(<<) KILN_X(>>)
KILN_X(==) KILN_X(!=) KILN_X(<) KILN_X(<=) KILN_X(>) KILN_X(>=) KILN_X(&&) KILN_X(||)
#undef KILN_X

#define KILN_X(name, count)                                                                                            \
    template <class... Operands>                                                                                       \
        requires Elementwise<Operands...> && (sizeof...(Operands) == (count))                                          \
    auto name(const Operands&... operands) {                                                                           \
        return kiln::map([](const auto&... x) { return kiln::name(x...); }, operands...);                              \
    }
KILN_UNARY_MATH(KILN_X) KILN_BINARY_MATH(KILN_X)
KILN_X(abs, 1) KILN_X(isnan, 1) KILN_X(isinf, 1) KILN_X(isfinite, 1)
KILN_X(popcount, 1) KILN_X(countl_zero, 1) KILN_X(countr_zero, 1)
KILN_X(min, 2) KILN_X(max, 2) KILN_X(fma, 3) KILN_X(clamp, 3) KILN_X(select, 3)
#undef KILN_X

template <Scalar To, Array A>
auto cast(const A& array) {
    return kiln::map([](const auto& x) { return kiln::cast<To>(x); }, array);
}
// clang-format on

template <Scalar To, Array A>
auto bit_cast(const A& array) {
    return kiln::map([](const auto& x) { return kiln::bit_cast<To>(x); }, array);
}

}  // namespace kiln
