// Inputs, and the right answers by plain loops.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace bench {

/// Multiples of 2^-24 in [0, 1).
std::vector<float> random_floats(std::size_t size, unsigned seed);

using Words = std::vector<std::uint32_t>;
Words random_words(std::size_t size, unsigned seed);

/// Loose enough for a peer's order of summation. The tests hold kiln to more.
inline bool is_near(double actual, double exact, double floor = 0) {
    return std::abs(actual - exact) <= 1e-3 * std::abs(exact) + floor;
}

template <class Test>
bool holds_for_all(std::size_t size, const Test& test) {
    bool holds = true;
#pragma omp parallel for reduction(&& : holds)
    for (std::size_t i = 0; i < size; ++i) holds = test(i) && holds;
    return holds;
}

template <class Total = double, class Term>
Total total_of(std::size_t size, const Term& term) {
    Total total = 0;
#pragma omp parallel for reduction(+ : total)
    for (std::size_t i = 0; i < size; ++i) total += term(i);
    return total;
}

template <class T, class Term>
bool is_inclusive_scan(std::span<T> z, const Term& term) {
    double total = 0;
    bool holds = true;
    for (std::size_t i = 0; i < z.size(); ++i) holds &= is_near(z[i], total += term(i));
    return holds;
}

/// Whether `keys` rise, and are the same multiset as the input by a sum of hashes.
template <class Key, class Input>
bool is_sorted_from(std::span<Key> keys, const Input& input) {
    const auto hash = [](std::uint64_t word) { return word * word * word + word; };
    return total_of<std::uint64_t>(keys.size(), [&](std::size_t i) { return hash(keys[i]) - hash(input(i)); }) == 0 &&
           holds_for_all(keys.size() - 1, [&](std::size_t i) { return keys[i] <= keys[i + 1]; });
}

/// Whether `places` says where each key was in the input, and rises among equal keys.
template <class Key, class Input>
bool is_stably_sorted_from(std::span<Key> keys, std::span<Key> places, const Input& input) {
    return holds_for_all(keys.size(), [&](std::size_t i) {
        return places[i] < keys.size() && input(places[i]) == keys[i] &&
               (i == 0 || std::pair(keys[i - 1], places[i - 1]) < std::pair(keys[i], places[i]));
    });
}

template <class T, class Input, class Test>
bool is_chosen_part(std::span<T> chosen, std::size_t size, const Input& input, const Test& test) {
    std::size_t count = 0;
    bool holds = !chosen.empty();
    for (std::size_t i = 0; holds && i < size; ++i) {
        const auto value = input(i);
        const bool is_next = chosen[std::min(count, chosen.size() - 1)] == value, is_chosen = test(value);
        holds = is_next || !is_chosen;
        count += is_chosen;
    }
    return holds && count == chosen.size();
}

/// Whether `c` is the product of two square matrices, in a sample of its elements.
bool is_product(std::span<const float> c, std::span<const float> a, std::span<const float> b, std::size_t side);
/// Whether bodies that were at rest have these velocities after a step, in a sample of them. Each has four numbers.
bool is_nbody_step(std::span<const float> velocities, std::span<const float> bodies);

}  // namespace bench
