// The sums that a reproducible plan must give, by long integers.
#pragma once

#include <boost/multiprecision/cpp_int.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

namespace kiln::test {

template <std::floating_point T>
auto bits_of(T number) {
    return std::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(number);
}

/// Of finite terms.
template <std::floating_point T>
T exact_sum(const std::vector<T>& terms) {
    using Long = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
    constexpr int digits = std::numeric_limits<T>::digits, lowest = std::numeric_limits<T>::min_exponent - 2 * digits;
    Long total = 0;
    for (const T term : terms) {
        int exponent = 0;
        const auto whole = static_cast<std::int64_t>(std::ldexp(std::frexp(term, &exponent), digits));
        total += whole * (Long(1) << (exponent - digits - lowest));
    }
    if (total == 0) return 0;
    const Long size = abs(total);
    const int dropped = std::max(static_cast<int>(msb(size)) + 1 - digits, 1);
    const Long kept = size >> dropped, rest = size - (kept << dropped), half = Long(1) << (dropped - 1);
    const auto rounded = static_cast<std::int64_t>(kept) + (rest > half || (rest == half && bit_test(kept, 0)));
    return std::ldexp(static_cast<T>(total < 0 ? -rounded : rounded), dropped + lowest);
}

/// In any order. The largest two thirds cancel each other.
template <std::floating_point T>
std::vector<T> terms_that_cancel(std::size_t count, int binades, std::mt19937& random) {
    std::uniform_int_distribution<int> exponents(std::max(-binades / 2, std::numeric_limits<T>::min_exponent - 20),
                                                 std::min(binades / 2, std::numeric_limits<T>::max_exponent - 1));
    std::vector<T> terms(count);
    for (T& term : terms) term = std::ldexp(std::uniform_real_distribution<T>(-1, 1)(random), exponents(random));
    std::ranges::sort(terms, {}, [](T term) { return -std::abs(term); });
    for (std::size_t k = 0; k < count / 3; ++k) terms[2 * k + 1] = -terms[2 * k];
    std::ranges::shuffle(terms, random);
    return terms;
}

}  // namespace kiln::test
