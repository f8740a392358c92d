#pragma once

#include <chrono>
#include <cmath>
#include <cstdio>

namespace bench {

constexpr std::size_t first_call_size = 1024;

/// `call` computes `2 * x + sin(y)` for arrays of ones that it has ready, and returns an element.
template <class Call>
int print_seconds_of(const Call& call) {
    const auto start = std::chrono::steady_clock::now();
    const float result = call();
    std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return std::abs(result - (2 + std::sin(1.0F))) < 1e-5F ? 0 : 1;
}

}  // namespace bench
