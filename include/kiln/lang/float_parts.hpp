// The functions of <cmath> that take a floating number apart or put one together. They are exact.
#pragma once

#include <kiln/lang/special_math.hpp>

#include <climits>

namespace kiln {
namespace detail {

template <std::floating_point T>
struct Format {
    using Bits = std::make_signed_t<Unsigned<sizeof(T)>>;
    static constexpr int fraction_bits = std::numeric_limits<T>::digits - 1,
                         bias = std::numeric_limits<T>::max_exponent - 1;

    /// For an exponent in the normal range.
    static Value<T> power_of_two(const Value<int>& exponent) {
        return kiln::bit_cast<T>(cast<Bits>(exponent + bias) << fraction_bits);
    }

    /// Of a finite number other than zero.
    static Value<int> exponent_of(const Value<T>& x) {
        const auto bits = kiln::bit_cast<Unsigned<sizeof(T)>>(kiln::abs(x));
        const auto field = cast<int>(bits >> fraction_bits);
        return select(field != 0, field, int{8 * sizeof(T)} - fraction_bits - kiln::countl_zero(bits)) - bias;
    }

    // Only the last product may round, so a step down stops short of the subnormals.
    static Value<T> scaled(Value<T> x, Value<int> exponent) {
        constexpr int lowest = 1 - bias, step_down = lowest + fraction_bits + 1;
        for (int step = 0; step < 2; ++step) {
            const Value<int> part = select(exponent > bias, bias, select(exponent < lowest, step_down, 0));
            x = exactly(x * power_of_two(part));
            exponent -= part;
        }
        return x * power_of_two(kiln::clamp(exponent, lowest, bias));
    }

    /// Keeps `Math::fast` from regrouping the products, whose factors together would overflow.
    static Value<T> exactly(const Value<T>& x) { return kiln::copysign(kiln::abs(x), x); }
};

template <KernelFloating T>
auto is_ordinary(const T& x) {
    return kiln::isfinite(x) & (x != Plain<T>{0});
}

}  // namespace detail

/// Whether the sign bit is set, as it is in -0.0.
template <KernelFloating T>
auto signbit(const T& x) {
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    return kiln::bit_cast<typename detail::Format<detail::Plain<T>>::Bits>(x) < 0;
}

/// Whether it is neither zero, subnormal, infinite nor a NaN.
template <KernelFloating T>
auto isnormal(const T& x) {
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    return cast<bool>(kiln::isfinite(x) & (kiln::abs(x) >= std::numeric_limits<detail::Plain<T>>::min()));
}

/// `x` times 2 to the power of `exponent`.
template <KernelFloating T, KernelInteger E>
auto ldexp(const T& x, const E& exponent) {
    if constexpr (detail::all_plain<T, E>) {
        return std::ldexp(x, kiln::saturate_cast<int>(exponent));
    } else {
        const Value<detail::Plain<T>> value = x;
        const Value<int> power = [&] {
            if constexpr (std::same_as<detail::Promoted<E>, int>) return cast<int>(exponent);
            else return kiln::saturate_cast<int>(exponent);
        }();
        const detail::ConstantLiterals constants;
        return detail::Format<detail::Plain<T>>::scaled(value, power);
    }
}

/// The same as `ldexp`.
template <KernelFloating T, KernelInteger E>
auto scalbn(const T& x, const E& exponent) {
    return kiln::ldexp(x, exponent);
}

/// The exponent in base 2. It is `INT_MIN` for 0 and NaN, and `INT_MAX` for an infinity.
template <KernelFloating T>
auto ilogb(const T& x) {
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    const auto special = select(kiln::isinf(x), INT_MAX, INT_MIN);
    if constexpr (ScalarType<T>) return detail::is_ordinary(x) ? std::ilogb(x) : special;
    else return select(detail::is_ordinary(x), detail::Format<detail::Plain<T>>::exponent_of(x), special);
}

/// The exponent of `x` in base 2, as a floating number.
template <KernelFloating T>
auto logb(const T& x) {
    using Real = detail::Plain<T>;
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    const auto special = select(x == Real{0}, -std::numeric_limits<Real>::infinity(), kiln::abs(x));
    return select(detail::is_ordinary(x), cast<Real>(kiln::ilogb(x)), special);
}

/// The fraction, from 0.5 up to 1 in magnitude. `*exponent` gets the power of 2 that goes with it.
template <std::floating_point T>
Value<T> frexp(const Value<T>& number, Value<int>* exponent) {
    const detail::ConstantLiterals constants;
    const Value<T> x = number;
    const Value<int> power = select(detail::is_ordinary(x), detail::Format<T>::exponent_of(x) + 1, 0);
    *exponent = power;
    return detail::Format<T>::scaled(x, -power);
}

template <std::floating_point T>
T frexp(T x, int* exponent) {
    return std::frexp(x, exponent);
}

/// The part after the point. `*whole` gets the part before it.
template <KernelFloating T>
T modf(const T& number, T* whole) {
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    const T x = number;
    *whole = kiln::trunc(x);
    return kiln::copysign(select(kiln::isinf(x), detail::Plain<T>{0}, x - *whole), x);
}

/// `remainder`, and `*quotient` gets the sign and the low three bits of the rounded quotient.
template <KernelFloating A, KernelFloating B>
    requires std::same_as<detail::Plain<A>, detail::Plain<B>>
Value<detail::Plain<A>> remquo(const A& dividend, const B& divisor, Value<int>* quotient) {
    const Value<detail::Plain<A>> x = dividend, y = divisor;
    const detail::ConstantLiterals constants;
    const auto rest = kiln::remainder(x, y), step = kiln::abs(y);
    // Each is divided first, since their difference may overflow.
    const auto steps = kiln::fmod(kiln::abs(x), 8 * step) / step - select(kiln::signbit(x), -rest, rest) / step;
    const Value<int> low_bits = cast<int>(kiln::rint(steps)) & 7;
    *quotient = select(kiln::signbit(x) == kiln::signbit(y), low_bits, -low_bits);
    return rest;
}

template <std::floating_point T>
T remquo(T x, T y, int* quotient) {
    const T rest = std::remquo(x, y, quotient);
    *quotient %= 8;
    return rest;
}

/// The neighbour of `from` on the way to `toward`.
template <KernelFloating A, KernelFloating B>
    requires std::same_as<detail::Plain<A>, detail::Plain<B>>
auto nextafter(const A& from, const B& toward) {
    using T = detail::Plain<A>;
    if constexpr (detail::all_plain<A, B>) {
        return std::nextafter(from, toward);
    } else {
        const Value<T> x = from, y = toward;
        const detail::ConstantLiterals constants;
        const auto bits = kiln::bit_cast<typename detail::Format<T>::Bits>(x);
        const Value<T> neighbour = kiln::bit_cast<T>(bits + select((x < y) == (x > 0), 1, -1));
        const Value<T> next =
            select(x == 0, kiln::copysign(Value<T>(std::numeric_limits<T>::denorm_min()), y), neighbour);
        return select(kiln::isnan(x) | kiln::isnan(y), x + y, select(x == y, y, next));
    }
}

}  // namespace kiln
