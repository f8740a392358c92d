#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace bench {

struct Runner {
    std::string name;
    std::function<void()> call;
    /// Spoils the output, makes one call, and says whether the result is right.
    std::function<bool(const Runner&)> is_right;
    /// Waits for the calls so far.
    std::function<void()> wait = [] {};
    /// Restores an input that the call changes. It is not timed.
    std::function<void()> prepare = {};
};

/// kiln against its peers on one piece of work. Its ratio is the fastest peer's time over kiln's.
struct Race {
    std::string work;
    double goal;
    int calls_per_wait;
    Runner kiln;
    std::vector<Runner> peers;
};

std::vector<Race> cpu_races();
std::vector<Race> cpu_algorithm_races();
std::vector<Race> cpu_classic_races();
std::vector<Race> gpu_races();
std::vector<Race> gpu_algorithm_races();
std::vector<Race> gpu_classic_races();

/// Times the runners in a random order, checks their results, and prints a table. Returns whether all were right.
bool run(const std::vector<Race>& races);

/// Multiples of 2^-24 in [0, 1).
std::vector<float> random_floats(std::size_t size, unsigned seed);

using Words = std::vector<std::uint32_t>;
Words random_words(std::size_t size, unsigned seed);

// The right answers, by plain loops in `double`.
constexpr float axpy_factor = 2.0F;
bool is_axpy(std::span<const float> z, std::span<const float> x, std::span<const float> y);
bool is_sum(float total, std::span<const float> x);
bool is_dot(float total, std::span<const float> x, std::span<const float> y);
bool is_inclusive_scan(std::span<const float> z, std::span<const float> x);
/// Whether `keys` rise, and are the same multiset as `input` by a sum of hashes.
bool is_sorted_from(std::span<const std::uint32_t> keys, std::span<const std::uint32_t> input);
/// Whether `places` says where each key was in `input`, and rises among equal keys.
bool is_stably_sorted_from(std::span<const std::uint32_t> keys, std::span<const std::uint32_t> places,
                           std::span<const std::uint32_t> input);
/// Whether `chosen` is the odd elements of `input`.
bool is_odd_part(std::span<const std::uint32_t> chosen, std::span<const std::uint32_t> input);
/// Whether `c` is the product of two square matrices, in a sample of its elements.
bool is_product(std::span<const float> c, std::span<const float> a, std::span<const float> b, std::size_t side);
/// Whether bodies that were at rest have these velocities after a step, in a sample of them. Each has four numbers.
bool is_nbody_step(std::span<const float> velocities, std::span<const float> bodies);

}  // namespace bench
