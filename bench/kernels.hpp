// kiln's side of what several groups race.
#pragma once

#include "answers.hpp"
#include "formulas.hpp"

#include <kiln/kiln.hpp>

namespace bench {

using namespace kiln;

/// The array of `element<T>(i, seed)`.
template <ScalarType T>
auto elements(std::size_t size, std::uint64_t seed) {
    const auto bits = map([=](Value<std::uint64_t> i) { return noise(i, seed); }, iota<std::uint64_t>(size));
    if constexpr (std::integral<T>) return cast<T>(bits);
    else return cast<T>(bits >> 40) * T(0x1p-24);
}

template <ScalarType T>
auto input(std::uint64_t seed) {
    return [=](std::size_t i) { return element<T>(i, seed); };
}

inline auto option_prices(Span<const float> price, Span<const float> strike, Span<const float> years) {
    const auto both = [](Value<float> s, Value<float> k, Value<float> t) {
        Value<float> call, put;
        option::prices(s, k, t, call, put);
        return std::tuple(call, put);
    };
    return map(both, price, strike, years);
}

/// For the inputs with the seeds 1, 2 and 3.
inline bool are_option_prices(std::span<const float> calls, std::span<const float> puts) {
    return holds_for_all(calls.size(), [&](std::size_t i) {
        float call = 0, put = 0;
        option::prices(element<float>(i, 1), element<float>(i, 2), element<float>(i, 3), call, put);
        return is_near(calls[i], call, 1e-5) && is_near(puts[i], put, 1e-5);
    });
}

inline void mandelbrot(const Span<int>& counts) {
    parallel_for(Range{mandelbrot_side, mandelbrot_side}, [&](Index column, Index row) {
        const auto cx = mandelbrot_left + cast<float>(cast<int>(column)) * mandelbrot_pixel;
        const auto cy = mandelbrot_top + cast<float>(row) * mandelbrot_pixel;
        Value<float> x = 0, y = 0;
        Value<int> count = 0;
        while_([&] { return count < mandelbrot_steps && x * x + y * y <= 4.0F; },
               [&] {
                   const auto next_x = x * x - y * y + cx;
                   y = 2.0F * x * y + cy;
                   x = next_x;
                   ++count;
               });
        counts[row * mandelbrot_side + column] = count;
    });
}

// At the set's edge a fused multiply and add changes a count, so one pixel in 200 may differ.
inline bool is_mandelbrot(std::span<const int> counts) {
    const auto differs = [&](std::size_t i) {
        return counts[i] !=
               mandelbrot_count(static_cast<int>(i) % mandelbrot_side, static_cast<int>(i) / mandelbrot_side);
    };
    return total_of<std::size_t>(counts.size(), differs) <= counts.size() / 200;
}

}  // namespace bench
