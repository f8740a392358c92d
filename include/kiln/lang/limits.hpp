// Without these, std::numeric_limits would answer 0 to every question about kiln's types.
#pragma once

#include <kiln/lang/vec.hpp>

#include <limits>

template <int ExponentBits>
class std::numeric_limits<kiln::SmallFloat<ExponentBits>> : public std::numeric_limits<float> {
    using T = kiln::SmallFloat<ExponentBits>;
    static constexpr int fraction_bits = 15 - ExponentBits, bias = (1 << (ExponentBits - 1)) - 1;
    static constexpr int sign = 0x8000, infinite = (2 * bias + 1) << fraction_bits;

    static constexpr T with_bits(int bits) { return std::bit_cast<T>(static_cast<std::uint16_t>(bits)); }
    static constexpr T power_of_two(int exponent) { return with_bits((bias + exponent) << fraction_bits); }
    /// Of a power of two, rounded toward zero.
    static constexpr int decimal_exponent(int exponent) { return exponent * 30'103 / 100'000; }

public:
    static constexpr bool is_iec559 = std::same_as<T, kiln::half>;
    static constexpr int digits = fraction_bits + 1, digits10 = decimal_exponent(fraction_bits),
                         max_digits10 = decimal_exponent(digits) + 2;
    static constexpr int min_exponent = 2 - bias, min_exponent10 = decimal_exponent(1 - bias);
    static constexpr int max_exponent = bias + 1, max_exponent10 = decimal_exponent(max_exponent);

    static constexpr T min() noexcept { return power_of_two(1 - bias); }
    static constexpr T max() noexcept { return with_bits(infinite - 1); }
    static constexpr T lowest() noexcept { return with_bits(sign | (infinite - 1)); }
    static constexpr T epsilon() noexcept { return power_of_two(-fraction_bits); }
    static constexpr T round_error() noexcept { return power_of_two(-1); }
    static constexpr T infinity() noexcept { return with_bits(infinite); }
    static constexpr T denorm_min() noexcept { return with_bits(1); }
    // NOLINTBEGIN(readability-identifier-naming)
    static constexpr T quiet_NaN() noexcept { return with_bits(infinite | 1 << (fraction_bits - 1)); }
    static constexpr T signaling_NaN() noexcept { return with_bits(infinite | 1 << (fraction_bits - 2)); }
    // NOLINTEND(readability-identifier-naming)
};

/// Those of a component, in each.
template <class T, std::size_t N>
class std::numeric_limits<kiln::Vec<T, N>> : public std::numeric_limits<T> {
public:
#define KILN_X(name)                                                                                                   \
    static constexpr kiln::Vec<T, N> name() noexcept { return kiln::Vec<T, N>(std::numeric_limits<T>::name()); }
    // clang-format off
    KILN_X(min) KILN_X(max) KILN_X(lowest) KILN_X(epsilon) KILN_X(round_error) KILN_X(infinity) KILN_X(denorm_min)
    KILN_X(quiet_NaN) KILN_X(signaling_NaN)  // NOLINT(readability-identifier-naming)
#undef KILN_X
};
// clang-format on

/// For generic code that asks about `decltype(x)`. The answers are plain.
template <class T>
class std::numeric_limits<kiln::Value<T>> : public std::numeric_limits<T> {};
