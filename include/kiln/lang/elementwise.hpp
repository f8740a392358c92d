// The operators and math of numbers, for vectors and for 16-bit floating types.
#pragma once

#include <kiln/lang/float_parts.hpp>
#include <kiln/lang/limits.hpp>
#include <kiln/lang/logic.hpp>
#include <kiln/lang/special_math.hpp>
#include <kiln/lang/vec.hpp>

#include <string_view>

// X(name, number of operands)
// clang-format off
#define KILN_ELEMENTWISE_MATH(X) \
    KILN_UNARY_MATH(X) KILN_BINARY_MATH(X) \
    X(abs, 1) X(fabs, 1) X(rsqrt, 1) X(nearbyint, 1) X(lround, 1) X(llround, 1) X(lrint, 1) X(llrint, 1) \
    X(logb, 1) X(ilogb, 1) X(normal_quantile, 1) X(isnan, 1) X(isinf, 1) X(isfinite, 1) X(isnormal, 1) X(signbit, 1) \
    X(popcount, 1) X(countl_zero, 1) X(countr_zero, 1) \
    X(min, 2) X(max, 2) X(fmin, 2) X(fmax, 2) X(fdim, 2) X(ldexp, 2) X(scalbn, 2) X(mul_hi, 2) \
    X(fma, 3) X(clamp, 3) X(mix, 3)
#define KILN_ARITHMETIC_OPERATORS(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^) X(<<) X(>>)
// clang-format on

namespace kiln {
namespace detail {

/// Numbers, vectors and 16-bit floats, of which at least one is no ordinary number. A vector is taken component by
/// component.
template <class... Ts>
concept Lifted = ((KernelNumber<Ts> || Small<Ts> || AnyVec<Ts>) && ...) && !(KernelNumber<Ts> && ...);

/// Numbers of which at least one is a 16-bit float.
template <class... Ts>
concept SmallOperands = Lifted<Ts...> && !(AnyVec<Ts> || ...);

template <class T>
constexpr decltype(auto) component(const T& operand, std::size_t k) {
    if constexpr (AnyVec<T>) return operand[k];
    else return operand;
}

/// Its parameters are copies, so a vector in memory is loaded in packs, and a number once.
template <class F, class... Ts>
constexpr auto by_component(const F& f, const Ts... operands) {
    constexpr std::size_t size = (vec_size<Ts> | ...);
    static_assert(((vec_size<Ts> == 0 || vec_size<Ts> == size) && ...), "kiln: these vectors have different sizes");
    const auto at = [&](std::size_t k) { return f(component(operands, k)...); };
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
        return kiln::make<Vec<Plain<decltype(at(0))>, size>>(at(K)...);
    }(std::make_index_sequence<size>{});
}

template <class T>
auto widened(const T& operand) {
    if constexpr (Small<T>) return kiln::cast<float>(operand);
    else return operand;
}

/// As with std::float16_t, the result is 16 bits wide unless an operand is of another floating type.
template <class F, class... Ts>
auto through_float(const F& f, const Ts&... operands) {
    constexpr bool has_half = (std::same_as<Plain<Ts>, half> || ...),
                   has_bfloat = (std::same_as<Plain<Ts>, bfloat16> || ...);
    if constexpr (KernelFloating<decltype(f(widened(operands)...))> && !(KernelFloating<Ts> || ...) &&
                  has_half != has_bfloat)
        return kiln::cast<std::conditional_t<has_half, half, bfloat16>>(f(widened(operands)...));
    else return f(widened(operands)...);
}

template <class F, class... Ts>
constexpr auto lift(const F& f, const Ts&... operands) {
    if constexpr ((AnyVec<Ts> || ...)) return by_component(f, operands...);
    else return through_float(f, operands...);
}

// Plain components convert as traced ones do, without a warning from within kiln's headers.
template <class T, class Other>
constexpr decltype(auto) converted_for(const T& operand) {
    if constexpr (ScalarType<T> && ScalarType<Other>) return static_cast<Promoted<T, Other>>(operand);
    else return operand;
}

}  // namespace detail

#define KILN_X(symbol)                                                                                                 \
    template <detail::Lifted A>                                                                                        \
    constexpr auto operator symbol(const A& a) {                                                                       \
        return detail::lift([](const auto& x) { return symbol x; }, a);                                                \
    }
KILN_X(+)
KILN_X(-)
KILN_X(!)
KILN_X(~)
#undef KILN_X

#define KILN_BINARY(symbol, Concept)                                                                                   \
    template <class A, class B>                                                                                        \
        requires detail::Concept<A, B>                                                                                 \
    constexpr auto operator symbol(const A& a, const B& b) {                                                           \
        return detail::lift(                                                                                           \
            []<class X, class Y>(const X& x, const Y& y) {                                                             \
                constexpr bool is_shift = std::string_view(#symbol) == "<<" || std::string_view(#symbol) == ">>";      \
                if constexpr (is_shift) return x symbol y;                                                             \
                else return detail::converted_for<X, Y>(x) symbol detail::converted_for<Y, X>(y);                      \
            },                                                                                                         \
            a, b);                                                                                                     \
    }
#define KILN_X(symbol)                                                                                                 \
    KILN_BINARY(symbol, Lifted)                                                                                        \
    template <class A, class B>                                                                                        \
        requires detail::Lifted<A, B>                                                                                  \
    constexpr A& operator symbol##=(A & a, const B & b) {                                                              \
        return a = kiln::cast<detail::Plain<A>>(a symbol b);                                                           \
    }
// clang-format off
KILN_ARITHMETIC_OPERATORS(KILN_X)
KILN_BINARY(<, Lifted) KILN_BINARY(<=, Lifted) KILN_BINARY(>, Lifted) KILN_BINARY(>=, Lifted)
KILN_BINARY(==, SmallOperands) KILN_BINARY(!=, SmallOperands)
#undef KILN_X
#undef KILN_BINARY

// These depend on the format, so they cannot go through `float`.
template <detail::Small T>
auto isnormal(const T& x) {
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    const auto wide = kiln::abs(kiln::cast<float>(x));
    return select(kiln::isfinite(wide), wide >= float{std::numeric_limits<detail::Plain<T>>::min()}, false);
}

template <detail::Small A, detail::Small B>
    requires std::same_as<detail::Plain<A>, detail::Plain<B>>
auto nextafter(const A& from, const B& toward) {
    using T = detail::Plain<A>;
    const auto x = kiln::cast<float>(from);
    const auto y = kiln::cast<float>(toward);
    const auto bits = cast<int>(from.bits);
    const auto others = cast<int>(toward.bits);
    [[maybe_unused]] const detail::ConstantsIfTraced<A, B> constants{};
    const auto next = select(x == 0, (others & 0x8000) | 1, bits + select((x < y) == (x > 0), 1, -1));
    const auto chosen = cast<std::uint16_t>(select(kiln::isnan(x), bits, select((x < y) != (x > y), next, others)));
    if constexpr (detail::all_plain<A, B>) return std::bit_cast<T>(chosen);
    else return detail::from_operands<Value<T>>(detail::operands_of(chosen).data());
}

#define KILN_X(name, count)                                                                                            \
    template <class... Ts>                                                                                             \
        requires detail::Lifted<Ts...> && (sizeof...(Ts) == (count))                                                   \
    constexpr auto name(const Ts&... operands) {                                                                       \
        return detail::lift([](const auto&... x) { return kiln::name(x...); }, operands...);                           \
    }
KILN_ELEMENTWISE_MATH(KILN_X)
#undef KILN_X

template <class Condition, class A, class B>
    requires detail::Lifted<Condition, A, B> && (!detail::ChoiceOfComposites<Condition, A, B>)
constexpr auto select(const Condition& condition, const A& a, const B& b) {
    return detail::lift([](const auto&... x) { return kiln::select(x...); }, condition, a, b);
}
// clang-format on

/// `To` is the type of a component.
template <std::integral To, detail::Lifted From>
constexpr auto saturate_cast(const From& value) {
    return detail::lift([](const auto& x) { return kiln::saturate_cast<To>(x); }, value);
}

}  // namespace kiln
