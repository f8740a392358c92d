// 16-bit floating types. Arithmetic goes through `float` and is rounded back, which for `+ - * /` and `sqrt` gives what
// native arithmetic would. Their operators are in elementwise.hpp.
#pragma once

#include <kiln/lang/composite.hpp>
#include <kiln/lang/math.hpp>

namespace kiln {
namespace detail {

/// The width of the exponent in `half`, and in `bfloat16`.
constexpr int half_exponent_bits = 5, bfloat_exponent_bits = 8;

/// A `float` that rounds to 16 bits as `x` itself would: an inexact one gets an odd last bit.
template <KernelNumber T>
auto to_float_for_rounding(const T& x) {
    [[maybe_unused]] const ConstantsIfTraced<T> constants{};
    const auto nearest = cast<float>(x);
    if constexpr (sizeof(Plain<T>) <= 2 || std::same_as<Plain<T>, float>) {
        return nearest;
    } else {
        const auto back = cast<Plain<T>>(nearest);
        const auto is_beyond = select(x < 0, back < x, x < back);
        const auto toward_zero = kiln::bit_cast<std::uint32_t>(nearest) - cast<std::uint32_t>(is_beyond);
        return select(back == x, nearest, kiln::bit_cast<float>(toward_zero | 1U));
    }
}

template <int ExponentBits>
inline constexpr Type small_type = ExponentBits == half_exponent_bits ? Type::f16 : Type::bf16;

/// Rounds to nearest, ties to even.
template <int ExponentBits>
std::uint16_t to_small_bits(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x), magnitude = bits & 0x7fffffffU;
    const bool is_nan = magnitude > 0x7f800000U;
    if constexpr (ExponentBits == bfloat_exponent_bits) {
        return static_cast<std::uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
    } else {
        const std::uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
        // Beside 0.5, a float's last place is that of a subnormal half, so the addition rounds.
        const std::uint32_t subnormal =
            std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
        const std::uint32_t finite = magnitude < 0x38800000U ? subnormal : kiln::min(normal, 0x7c00U);
        return static_cast<std::uint16_t>((bits >> 16 & 0x8000U) | (is_nan ? 0x7e00U : finite));
    }
}

template <int ExponentBits>
float from_small_bits(std::uint32_t bits) {
    if constexpr (ExponentBits == bfloat_exponent_bits) {
        return std::bit_cast<float>(bits << 16);
    } else {
        const std::uint32_t magnitude = bits & 0x7fffU;
        const std::uint32_t normal = (magnitude << 13) + (magnitude < 0x7c00U ? 112U << 23 : 224U << 23);
        const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
        return std::bit_cast<float>((bits & 0x8000U) << 16 | (magnitude < 0x400U ? subnormal : normal));
    }
}

template <int ExponentBits>
Value<std::uint16_t> to_small_bits(const Value<float>& x) {
    constexpr Type small = small_type<ExponentBits>;
    return Access::adopt<Value<std::uint16_t>>(
        record::bit_cast({record::copy(Access::operand(x), small), small}, Type::u16));
}

template <int ExponentBits>
Value<float> from_small_bits(const Value<std::uint16_t>& bits) {
    constexpr Type small = small_type<ExponentBits>;
    return Access::adopt<Value<float>>(
        record::copy({record::bit_cast(Access::operand(bits), small), small}, Type::f32));
}

}  // namespace detail

/// A floating number of 16 bits. Use it as `half` or `bfloat16`.
template <int ExponentBits>
    requires(ExponentBits == detail::half_exponent_bits || ExponentBits == detail::bfloat_exponent_bits)
struct SmallFloat {
    SmallFloat() = default;

    template <ScalarType T>
    SmallFloat(T value) : bits(detail::to_small_bits<ExponentBits>(detail::to_float_for_rounding(value))) {}

    template <int Other>
    explicit SmallFloat(SmallFloat<Other> other) : SmallFloat(static_cast<float>(other)) {}

    /// Its value, exactly.
    operator float() const { return detail::from_small_bits<ExponentBits>(bits); }

    /// As it lies in memory.
    std::uint16_t bits;
};

/// IEEE 754's binary16.
using half = SmallFloat<detail::half_exponent_bits>;
/// The upper half of a `float`.
using bfloat16 = SmallFloat<detail::bfloat_exponent_bits>;

namespace detail {

/// A `half` or `bfloat16`, plain or traced.
template <class T>
concept Small = KernelData<T> && (std::same_as<Plain<T>, half> || std::same_as<Plain<T>, bfloat16>);

template <class T>
    requires ScalarType<T> || Small<T>
constexpr Type number_type() {
    if constexpr (ScalarType<T>) return type_of<T>;
    else return std::same_as<T, half> ? Type::f16 : Type::bf16;
}

template <int ExponentBits>
struct Parts<SmallFloat<ExponentBits>> : WrappedParts<std::uint16_t> {};

template <ScalarType To, int ExponentBits>
struct Conversion<To, SmallFloat<ExponentBits>> {
    static constexpr bool is_implicit = true;

    template <class From>
    static auto apply(const From& small) {
        return cast<To>(from_small_bits<ExponentBits>(small.bits));
    }
};

template <int ExponentBits, class From>
    requires ScalarType<From> || (Small<From> && !std::same_as<From, SmallFloat<ExponentBits>>)
struct Conversion<SmallFloat<ExponentBits>, From> {
    using To = SmallFloat<ExponentBits>;
    static constexpr bool is_implicit = ScalarType<From>;

    static To apply(From plain) { return To(plain); }

    static Value<To> apply(const Value<From>& traced) {
        if constexpr (Small<From>) return Conversion<To, float>::apply(cast<float>(traced));
        else
            return from_operands<Value<To>>(
                operands_of(to_small_bits<ExponentBits>(to_float_for_rounding(traced))).data());
    }
};

}  // namespace detail
}  // namespace kiln
