// Arrays of random numbers. Element i is what draw `offset + i` of `Rng(seed, stream)` gives.
#pragma once

#include <kiln/array/map.hpp>
#include <kiln/array/views.hpp>
#include <kiln/lang/random.hpp>

namespace kiln {
namespace detail {

template <RandomNumber T, std::integral Count>
auto random_bits(Count count, std::uint64_t seed, std::uint64_t stream, std::uint64_t offset) {
    static constexpr std::uint64_t words = sizeof(T) / 4;
    // The phase is compiled in. A compiler so sees which of a work-item's neighbouring draws have one block, and
    // computes that once.
    const auto draw = [phase = offset * words % 4]<class Wide>(const Wide& index, const Wide& key, const Wide& number,
                                                               const Wide& skipped) {
        const ConstantLiterals constants;
        const Wide word = index * words + phase;
        const auto block = philox<Wide>(key, number, ((word >> 2) + skipped) & (UINT64_MAX >> 2));
        if constexpr (sizeof(T) == 4) return block[word & 3U];
        else return Wide(block[(word & 2U) + 1U]) << 32 | block[word & 2U];
    };
    return kiln::map(draw, kiln::iota<std::uint64_t>(count), seed, stream, offset * words / 4);
}

}  // namespace detail

/// An array of random numbers: in [0, 1) for a floating `T`, and of any value for an integer.
template <RandomNumber T, std::integral Count>
auto uniform(Count count, std::uint64_t seed, std::uint64_t stream = 0, std::uint64_t offset = 0) {
    return kiln::map([](const auto& bits) { return detail::uniform_from<T>(bits); },
                     detail::random_bits<T>(count, seed, stream, offset));
}

/// An array of random numbers that have the normal distribution, with mean 0 and variance 1.
template <std::floating_point T, std::integral Count>
auto normal(Count count, std::uint64_t seed, std::uint64_t stream = 0, std::uint64_t offset = 0) {
    return kiln::map([](const auto& bits) { return detail::normal_from<T>(bits); },
                     detail::random_bits<T>(count, seed, stream, offset));
}

}  // namespace kiln
