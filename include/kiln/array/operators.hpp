// The language's operators and math, element by element.
#pragma once

#include <kiln/array/map.hpp>
#include <kiln/lang/math.hpp>

namespace kiln {

#define KILN_X(symbol)                                                                                                 \
    template <ArrayLike A>                                                                                             \
    auto operator symbol(const A& a) {                                                                                 \
        return kiln::map(detail::BuiltIn{[](const auto& x) { return symbol x; }}, a);                                  \
    }
KILN_X(+)
KILN_X(-)
KILN_X(!)
KILN_X(~)
#undef KILN_X

#define KILN_X(symbol)                                                                                                 \
    template <class A, class B>                                                                                        \
        requires ElementwiseOperands<A, B>                                                                             \
    auto operator symbol(const A& a, const B& b) {                                                                     \
        return kiln::map(detail::BuiltIn{[](const auto& x, const auto& y) { return x symbol y; }}, a, b);              \
    }
// clang-format off
KILN_ARITHMETIC_OPERATORS(KILN_X)
KILN_X(==) KILN_X(!=) KILN_X(<) KILN_X(<=) KILN_X(>) KILN_X(>=) KILN_X(&&) KILN_X(||)
#undef KILN_X

#define KILN_X(symbol)                                                                                                 \
    template <WritableArray Out, ArrayOperand B>                                                                       \
    Out&& operator symbol##=(Out&& out, const B& b) {                                                                  \
        kiln::assign(out, out symbol b, {}, {});                                                                       \
        return std::forward<Out>(out);                                                                                 \
    }
KILN_ARITHMETIC_OPERATORS(KILN_X)
#undef KILN_X

#define KILN_X(name, count)                                                                                            \
    template <class... Operands>                                                                                       \
        requires ElementwiseOperands<Operands...> && (sizeof...(Operands) == (count))                                          \
    auto name(const Operands&... operands) {                                                                           \
        return kiln::map(detail::BuiltIn{[](const auto&... x) { return kiln::name(x...); }}, operands...);             \
    }
KILN_ELEMENTWISE_MATH(KILN_X) KILN_X(select, 3)
#undef KILN_X

template <StorableType To, ArrayLike A>
auto cast(const A& array) {
    return kiln::map(detail::BuiltIn{[](const auto& x) { return kiln::cast<To>(x); }}, array);
}
// clang-format on

template <ScalarType To, ArrayLike A>
auto bit_cast(const A& array) {
    return kiln::map(detail::BuiltIn{[](const auto& x) { return kiln::bit_cast<To>(x); }}, array);
}

template <std::integral To, ArrayLike A>
auto saturate_cast(const A& array) {
    return kiln::map(detail::BuiltIn{[](const auto& x) { return kiln::saturate_cast<To>(x); }}, array);
}

}  // namespace kiln
