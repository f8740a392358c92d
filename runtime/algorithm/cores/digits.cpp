#include "runtime/algorithm/cores/digits.hpp"

#include <kiln/lang/atomic.hpp>
#include <kiln/lang/control.hpp>
#include <kiln/lang/math.hpp>

namespace kiln::detail {
namespace {

using Word = Value<std::uint64_t>;

constexpr std::uint64_t digit_mask = 0xffff'ffffU;

template <class T>
struct Format {
    using Bits = std::conditional_t<std::same_as<T, float>, std::uint32_t, std::uint64_t>;
    static constexpr unsigned fraction_bits = std::numeric_limits<T>::digits - 1, sign_place = 8 * sizeof(T) - 1;
    static constexpr std::uint64_t hidden_one = std::uint64_t{1} << fraction_bits,
                                   sign = std::uint64_t{1} << sign_place, infinity = sign - hidden_one;
};

/// The highest digit that is not 0, and the two below it.
struct Leading {
    Word high, middle, low;
    /// All digits below those, merged.
    Word rest;
    Index place;
};

Leading leading_digits(const GlobalPointer<std::int64_t>& digits, std::int64_t count, const Value<bool>& negates) {
    Leading found, last;
    Index carry;
    for (const Index k : range(count)) {
        const Index own = digits[k], total = select(negates, -own, own) + carry;
        carry = total >> 32;
        last = {cast<std::uint64_t>(total) & digit_mask, Word(last.high), Word(last.middle), last.rest | last.low, k};
        if_(last.high != 0U, [&] { found = last; });
    }
    return found;
}

}  // namespace

template <std::floating_point T>
void Digits<T>::add(const GlobalPointer<std::int64_t>& sum, const Value<T>& term) {
    using F = Format<T>;
    const Word bits = bit_cast<typename F::Bits>(term), size = bits & (F::sign - 1);
    const Value<bool> is_negative = bits != size;
    if_(size >= F::infinity, [&] {
        atomic_add(sum[select(size > F::infinity, 0, select(is_negative, 2, 1))], 1);
    }).else_([&] {
        const Word place = max(size >> F::fraction_bits, std::uint64_t{1}) - 1U,
                   significand = size - (place << F::fraction_bits);
        const Word shift = place & 31U, above = significand >> (32U - shift);
        const std::array<Word, 3> parts{significand << shift & digit_mask, above & digit_mask, above >> 32U};
        for (std::size_t k = 0; k < 1 + sizeof(T) / 4; ++k) {
            const Index part = cast<std::int64_t>(parts[k]);
            if_(part != 0, [&] {
                atomic_add(sum[cast<std::int64_t>(place >> 5U) + (counts + static_cast<std::int64_t>(k))],
                           select(is_negative, -part, part));
            });
        }
    });
}

template <std::floating_point T>
Value<T> Digits<T>::rounded(const GlobalPointer<std::int64_t>& sum) {
    using F = Format<T>;
    Index carry;
    for (const Index k : range(counts, words)) carry = (sum[k] + carry) >> 32;
    const Value<bool> is_negative = carry < 0;
    const auto [high, middle, low, rest, place] = leading_digits(sum + counts, words - counts, is_negative);

    const Word zeros = cast<std::uint64_t>(countl_zero(cast<std::uint32_t>(high | 1U)));
    const Word top = (high << 32U | middle) << zeros | low >> (32U - zeros);
    const Word leading_bit = 32U * cast<std::uint64_t>(place) + 31U - zeros;
    const Word exponent = max(leading_bit, std::uint64_t{F::fraction_bits}) - F::fraction_bits,
               dropped = 63U - leading_bit + exponent;
    const Word kept = top >> dropped,
               remainder = top << (64U - dropped) | cast<std::uint64_t>(((low << zeros & digit_mask) | rest) != 0U);
    const Value<bool> rounds_up = (remainder | (kept & 1U)) > std::uint64_t{1} << 63;
    const Word size = min((exponent << F::fraction_bits) + kept + cast<std::uint64_t>(rounds_up), F::infinity);

    const Value<bool> is_above_all = sum[1] != 0, is_below_all = sum[2] != 0;
    Word bits = select(is_negative, size | F::sign, size);
    if_(is_above_all | is_below_all, [&] { bits = select(is_above_all, F::infinity, F::infinity | F::sign); });
    if_((sum[0] != 0) | (is_above_all & is_below_all), [&] { bits = F::infinity | F::hidden_one >> 1; });
    return bit_cast<T>(cast<typename F::Bits>(bits));
}

template struct Digits<float>;
template struct Digits<double>;

}  // namespace kiln::detail
