// Each function takes plain and traced numbers alike, so that one generic lambda runs on the host and in a kernel.
#pragma once

#include <kiln/lang/value.hpp>

#include <cmath>

namespace kiln {
namespace detail {

/// As in <cmath>: `float` if every operand is one, else `double`.
template <class... Numbers>
using Real = std::conditional_t<(std::same_as<Plain<Numbers>, float> && ...), float, double>;

template <class... Numbers>
using Common = std::common_type_t<Plain<Numbers>...>;

/// C++ would convert the signed one to an unsigned type.
template <class A, class B>
concept MixedSigns = KernelInteger<A> && KernelInteger<B> && std::is_unsigned_v<Common<A, B>> &&
                     (std::is_signed_v<Plain<A>> || std::is_signed_v<Plain<B>>);

}  // namespace detail

#define KILN_X(name, operands)                                                                                         \
    template <KernelNumber T>                                                                                          \
        requires TracedNumber<T> || KernelFloating<T>                                                                  \
    auto name(const T& x, detail::Location where = detail::here()) {                                                   \
        if constexpr (ScalarType<T>) return std::name(x);                                                              \
        else return detail::compute<detail::Real<T>>(detail::Op::name, where, x);                                      \
    }
/// As in <cmath>, within OpenCL's error bounds.
KILN_UNARY_MATH(KILN_X)
#undef KILN_X

#define KILN_X(name, operands)                                                                                         \
    template <KernelNumber A, KernelNumber B>                                                                          \
        requires(!detail::all_plain<A, B> || (std::floating_point<A> && std::same_as<A, B>))                           \
    auto name(const A& a, const B& b, detail::Location where = detail::here()) {                                       \
        if constexpr (detail::all_plain<A, B>) return std::name(a, b);                                                 \
        else return detail::compute<detail::Real<A, B>>(detail::Op::name, where, a, b);                                \
    }
/// As in <cmath>, within OpenCL's error bounds.
KILN_BINARY_MATH(KILN_X)
#undef KILN_X

/// `a * b + c`, rounded once.
template <KernelNumber A, KernelNumber B, KernelNumber C>
auto fma(const A& a, const B& b, const C& c, detail::Location where = detail::here()) {
    using Real = detail::Real<A, B, C>;
    if constexpr (detail::all_plain<A, B, C>) return std::fma(cast<Real>(a), cast<Real>(b), cast<Real>(c));
    else return detail::compute<Real>(detail::Op::fma, where, a, b, c);
}

/// The magnitude. The most negative integer stays as it is.
template <KernelNumber T>
auto abs(const T& x, detail::Location where = detail::here()) {
    using Wide = detail::Promoted<T>;
    if constexpr (TracedNumber<T> && std::is_unsigned_v<detail::Plain<T>>) return Value<Wide>(x, where);
    else if constexpr (TracedNumber<T>) return detail::compute<Wide>(detail::Op::abs, where, x);
    else if constexpr (KernelFloating<T>) return std::fabs(x);
    else if constexpr (std::is_unsigned_v<T>) return Wide{x};
    else return x < 0 ? static_cast<Wide>(0 - static_cast<std::make_unsigned_t<Wide>>(x)) : Wide{x};
}

/// The lesser, and the left of two equals. As with `fmin`, a NaN loses to any number, which makes the operation
/// associative.
template <KernelNumber A, KernelNumber B>
constexpr auto min(const A& a, const B& b, detail::Location where = detail::here()) {
    using T = detail::Common<A, B>;
    if constexpr (detail::all_plain<A, B>) return cast<T>(b) < cast<T>(a) || a != a ? cast<T>(b) : cast<T>(a);
    else return detail::compute<T>(std::same_as<T, bool> ? detail::Op::bit_and : detail::Op::min, where, a, b);
}

/// The greater, and the left of two equals. A NaN loses to any number.
template <KernelNumber A, KernelNumber B>
constexpr auto max(const A& a, const B& b, detail::Location where = detail::here()) {
    using T = detail::Common<A, B>;
    if constexpr (detail::all_plain<A, B>) return cast<T>(a) < cast<T>(b) || a != a ? cast<T>(b) : cast<T>(a);
    else return detail::compute<T>(std::same_as<T, bool> ? detail::Op::bit_or : detail::Op::max, where, a, b);
}

/// Of a signed and an unsigned integer the lesser is signed, and the greater unsigned, so both are exact.
template <KernelNumber A, KernelNumber B>
    requires detail::MixedSigns<A, B>
constexpr auto min(const A& a, const B& b, detail::Location where = detail::here()) {
    using T = detail::Common<A, B>;
    using Signed = std::make_signed_t<T>;
    const auto within_signed = [&]<class Number>(const Number& x) {
        constexpr auto largest = static_cast<T>(std::numeric_limits<Signed>::max());
        if constexpr (std::is_signed_v<detail::Plain<Number>>) return cast<Signed>(x, where);
        else return cast<Signed>(kiln::min(x, largest, where), where);
    };
    return kiln::min(within_signed(a), within_signed(b), where);
}

template <KernelNumber A, KernelNumber B>
    requires detail::MixedSigns<A, B>
constexpr auto max(const A& a, const B& b, detail::Location where = detail::here()) {
    const auto not_negative = [&]<class Number>(const Number& x) {
        using Own = detail::Plain<Number>;
        if constexpr (std::is_signed_v<Own>) return cast<detail::Common<A, B>>(kiln::max(x, Own{0}, where), where);
        else return cast<detail::Common<A, B>>(x, where);
    };
    return kiln::max(not_negative(a), not_negative(b), where);
}

/// `min(max(x, low), high)`.
template <KernelNumber T, KernelNumber Low, KernelNumber High>
constexpr auto clamp(const T& x, const Low& low, const High& high, detail::Location where = detail::here()) {
    return kiln::min(kiln::max(x, low, where), high, where);
}

#define KILN_X(name, ...)                                                                                              \
    template <KernelFloating T>                                                                                        \
    auto name(const T& x) {                                                                                            \
        return __VA_ARGS__;                                                                                            \
    }
/// As in <cmath>. A conversion to an integer saturates.
KILN_X(fabs, kiln::abs(x))
KILN_X(nearbyint, kiln::rint(x))
KILN_X(lround, cast<long>(kiln::round(x)))
KILN_X(llround, cast<long long>(kiln::round(x)))
KILN_X(lrint, cast<long>(kiln::rint(x)))
KILN_X(llrint, cast<long long>(kiln::rint(x)))
#undef KILN_X

/// `min` of the two as floating numbers.
template <KernelNumber A, KernelNumber B>
auto fmin(const A& a, const B& b) {
    return kiln::min(cast<detail::Real<A, B>>(a), cast<detail::Real<A, B>>(b));
}

/// `max` of the two as floating numbers.
template <KernelNumber A, KernelNumber B>
auto fmax(const A& a, const B& b) {
    return kiln::max(cast<detail::Real<A, B>>(a), cast<detail::Real<A, B>>(b));
}

/// `a - b`, or 0 where that would be negative.
template <KernelNumber A, KernelNumber B>
auto fdim(const A& a, const B& b) {
    using Real = detail::Real<A, B>;
    return select(cast<Real>(a) <= cast<Real>(b), Real{0}, cast<Real>(a) - cast<Real>(b));
}

/// Whether it is not a number.
template <KernelFloating T>
auto isnan(const T& x, detail::Location where = detail::here()) {
    if constexpr (ScalarType<T>) return std::isnan(x);
    else return detail::compare(detail::Op::not_equal, {x, where}, x);
}

/// Whether it is an infinity.
template <KernelFloating T>
auto isinf(const T& x, detail::Location where = detail::here()) {
    return kiln::abs(x, where) == std::numeric_limits<detail::Plain<T>>::infinity();
}

/// Whether it is neither an infinity nor a NaN.
template <KernelFloating T>
auto isfinite(const T& x, detail::Location where = detail::here()) {
    return kiln::abs(x, where) < std::numeric_limits<detail::Plain<T>>::infinity();
}

/// An unsigned integer, plain or traced.
template <class T>
concept KernelUnsigned =
    KernelInteger<T> && std::is_unsigned_v<detail::Plain<T>> && !std::same_as<detail::Plain<T>, bool>;

#define KILN_X(name)                                                                                                   \
    template <KernelUnsigned T>                                                                                        \
    constexpr auto name(const T& x, detail::Location where = detail::here()) {                                         \
        if constexpr (ScalarType<T>) return std::name(x);                                                              \
        else return cast<int>(detail::compute<detail::Plain<T>>(detail::Op::name, where, x), where);                   \
    }
/// As in <bit>.
KILN_X(popcount)
KILN_X(countl_zero)
KILN_X(countr_zero)
#undef KILN_X

}  // namespace kiln
