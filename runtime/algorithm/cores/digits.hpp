// Floating numbers as integers so long that no sum of them rounds.
#pragma once

#include <kiln/lang/pointer.hpp>

namespace kiln::detail {

/// A sum is kept in 64-bit words. The first three count its NaNs and its infinities of each sign. The others are signed
/// digits to the base 2^32, from the least subnormal number up, and have room for 2^31 terms before they must carry.
template <std::floating_point T>
struct Digits {
    static constexpr std::int64_t counts = 3, words = counts + (std::same_as<T, float> ? 11 : 68);

    /// Atomically.
    static void add(const GlobalPointer<std::int64_t>& sum, const Value<T>& term);
    /// To the nearest number, and on a tie the even one. It takes only integer operations, which all devices agree on.
    static Value<T> rounded(const GlobalPointer<std::int64_t>& sum);
};

/// A word with what the one before it carries, and without what it carries itself.
inline Index carried_once(const Index& word, const Index& before) { return (word & 0xffff'ffffL) + (before >> 32); }

}  // namespace kiln::detail
