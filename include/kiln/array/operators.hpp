// The language's operators and math, element by element.
#pragma once

#include <kiln/array/map.hpp>
#include <kiln/lang/math.hpp>

namespace kiln {
namespace detail {

/// A mistake, which gets a message of its own.
template <class Array, class Other>
concept ArrayAndHostRange = ArrayLike<Array> && HostRange<const Other> && !ArrayOperand<Other>;

// Outside the macro, whose every expansion a compiler would print with the error.
template <class Never>
void refuse_host_range() {
    static_assert(never<Never>,
                  "kiln: a container of the host's is no array; write borrow(v), or copy it with Buffer(v)");
}

/// It is moved into a larger one, which spares its buffers' counts of references.
template <class T>
concept TemporaryExpression = std::same_as<T, std::remove_cvref_t<T>> && ArrayExpression<T>;

/// By the characters of the symbol.
template <char First, char Second>
inline constexpr auto binary_operator = nullptr;

/// What `+=` and its kin do, by the first character of the symbol.
template <char Symbol>
struct Compound;

}  // namespace detail

#define KILN_X(symbol)                                                                                                 \
    template <ArrayLike A>                                                                                             \
    auto operator symbol(const A& a) {                                                                                 \
        return kiln::map(detail::BuiltIn{[](const auto& x) { return symbol x; }}, a);                                  \
    }
/// Of arrays: lazy, element by element. A number stands for every element.
KILN_X(+)
KILN_X(-)
KILN_X(!)
KILN_X(~)
#undef KILN_X

#define KILN_X(symbol)                                                                                                 \
    template <>                                                                                                        \
    inline constexpr auto detail::binary_operator<#symbol[0], #symbol[1]> =                                            \
        detail::BuiltIn{[](const auto& x, const auto& y) { return x symbol y; }};                                      \
    template <class A, class B>                                                                                        \
        requires ElementwiseOperands<A, B>                                                                             \
    auto operator symbol(const A& a, const B& b) {                                                                     \
        return kiln::map(detail::binary_operator<#symbol[0], #symbol[1]>, a, b);                                       \
    }                                                                                                                  \
    template <detail::TemporaryExpression A, detail::TemporaryExpression B>                                            \
    auto operator symbol(A&& a, B&& b) {                                                                               \
        constexpr auto f = detail::binary_operator<#symbol[0], #symbol[1]>;                                            \
        return detail::Mapped<std::remove_const_t<decltype(f)>, A, B>(f, std::forward<A>(a), std::forward<B>(b));      \
    }                                                                                                                  \
    template <class A, class B>                                                                                        \
        requires detail::ArrayAndHostRange<A, B> || detail::ArrayAndHostRange<B, A>                                    \
    auto operator symbol(const A&, const B&) {                                                                         \
        detail::refuse_host_range<A>();                                                                                \
        return detail::Repeated<bool>(false, {});                                                                      \
    }
// clang-format off
/// Of arrays: lazy, element by element. A number stands for every element.
KILN_ARITHMETIC_OPERATORS(KILN_X)
KILN_X(==) KILN_X(!=) KILN_X(<) KILN_X(<=) KILN_X(>) KILN_X(>=) KILN_X(&&) KILN_X(||)
#undef KILN_X

#define KILN_X(symbol) \
    template <> \
    struct detail::Compound<#symbol[0]> { \
        template <class Source> \
        static constexpr bool takes = ArrayOperand<Source> || HostRange<const Source>; \
        template <class Out, class Source> \
        static void assign(Out& out, const Source& b) { kiln::assign(out, out symbol b, {}, {}); } \
    }; \
    template <WritableArray Out> \
    Out&& operator symbol##=(Out&& out, detail::RightSide<std::remove_reference_t<Out>, detail::Compound<#symbol[0]>> b) { \
        b.assign_to(out); \
        return std::forward<Out>(out); \
    } 
/// Of an array: `out += b` is `out = out + b`, in one kernel.
KILN_ARITHMETIC_OPERATORS(KILN_X)
#undef KILN_X

#define KILN_X(name, count)                                                                                            \
    template <class... Operands>                                                                                       \
        requires ElementwiseOperands<Operands...> && (sizeof...(Operands) == (count))                                          \
    auto name(const Operands&... operands) {                                                                           \
        return kiln::map(detail::BuiltIn{[](const auto&... x) { return kiln::name(x...); }}, operands...);             \
    }
KILN_ELEMENTWISE_MATH(KILN_X) KILN_X(select, 3)
KILN_X(real, 1) KILN_X(imag, 1) KILN_X(arg, 1) KILN_X(norm, 1) KILN_X(conj, 1) KILN_X(proj, 1) KILN_X(polar, 2)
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
