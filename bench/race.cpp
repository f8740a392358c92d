#include "race.hpp"

#include "examples/reference/nbody.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

namespace bench {
namespace {

/// Seconds for each wait, by the runner's name: one entry for each repetition.
using Timings = std::map<std::string, std::vector<double>>;

class Collector final : public benchmark::BenchmarkReporter {
public:
    bool ReportContext(const Context& context) override {
        PrintBasicContext(&GetErrorStream(), context);
        return true;
    }

    void ReportRuns(const std::vector<Run>& runs) override {
        for (const Run& run : runs)
            if (run.run_type == Run::RT_Iteration)
                timings[run.run_name.function_name].push_back(run.real_accumulated_time /
                                                              static_cast<double>(run.iterations));
    }

    Timings timings;
};

std::string name_of(const Race& race, const Runner& runner) { return race.work + "/" + runner.name; }

void add_benchmark(const Race& race, const Runner& runner) {
    const auto measure = [&](benchmark::State& state) {
        // Compiles, wakes the threads and takes the GPU over from the other API, all before the clock starts.
        runner.call();
        runner.wait();
        for ([[maybe_unused]] auto iteration : state) {
            if (runner.prepare) {
                state.PauseTiming();
                runner.prepare();
                runner.wait();
                state.ResumeTiming();
            }
            for (int call = 0; call < race.calls_per_wait; ++call) runner.call();
            runner.wait();
        }
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it
    benchmark::RegisterBenchmark(name_of(race, runner).c_str(), measure)->UseRealTime();
}

/// Prints the runner's line, and returns its median in seconds.
double report(const Race& race, const Runner& runner, std::vector<double> seconds, bool is_right) {
    std::ranges::sort(seconds);
    const auto milliseconds = [&](std::size_t rank) { return 1e3 * seconds[rank] / race.calls_per_wait; };
    fmt::print("  {:<44} {:9.4f} ms  ({:.4f} to {:.4f})  {}\n", runner.name, milliseconds(seconds.size() / 2),
               milliseconds(0), milliseconds(seconds.size() - 1), is_right ? "right" : "WRONG");
    return seconds[seconds.size() / 2];
}

// Loose enough for a peer's order of summation. The tests hold kiln to more.
bool is_near(double actual, double exact) { return std::abs(actual - exact) <= 1e-3 * exact; }

}  // namespace

bool run(const std::vector<Race>& races) {
    for (const Race& race : races) {
        add_benchmark(race, race.kiln);
        for (const Runner& peer : race.peers) add_benchmark(race, peer);
    }
    Collector collector;
    benchmark::RunSpecifiedBenchmarks(&collector);

    bool all_are_right = true;
    for (const Race& race : races) {
        const auto ran = [&](const Runner& runner) { return collector.timings.contains(name_of(race, runner)); };
        const auto median = [&](const Runner& runner) {
            const bool is_right = runner.is_right(runner);
            all_are_right &= is_right;
            return report(race, runner, collector.timings.at(name_of(race, runner)), is_right);
        };
        if (!ran(race.kiln)) continue;
        fmt::print("\n{}\n", race.work);
        const double own = median(race.kiln);
        double fastest_peer = HUGE_VAL;
        for (const Runner& peer : race.peers)
            if (ran(peer)) fastest_peer = std::min(fastest_peer, median(peer));
        if (std::ranges::all_of(race.peers, ran))
            fmt::print("  ratio {:.3f}, goal {}: {}\n", fastest_peer / own, race.goal,
                       fastest_peer / own >= race.goal ? "met" : "missed");
    }
    return all_are_right;
}

std::vector<float> random_floats(std::size_t size, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<float> values(size);
    std::ranges::generate(values, [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; });
    return values;
}

Words random_words(std::size_t size, unsigned seed) {
    Words words(size);
    std::ranges::generate(words,
                          [random = std::mt19937(seed)]() mutable { return static_cast<std::uint32_t>(random()); });
    return words;
}

bool is_sorted_from(std::span<const std::uint32_t> keys, std::span<const std::uint32_t> input) {
    const auto digest = [](std::span<const std::uint32_t> words) {
        return std::transform_reduce(words.begin(), words.end(), std::uint64_t{0}, std::plus<>{},
                                     [](std::uint64_t word) { return word * word * word + word; });
    };
    return keys.size() == input.size() && std::ranges::is_sorted(keys) && digest(keys) == digest(input);
}

bool is_stably_sorted_from(std::span<const std::uint32_t> keys, std::span<const std::uint32_t> places,
                           std::span<const std::uint32_t> input) {
    bool are_right = true;
#pragma omp parallel for reduction(&& : are_right)
    for (std::size_t i = 0; i < input.size(); ++i)
        are_right = are_right && places[i] < input.size() && input[places[i]] == keys[i] &&
                    (i == 0 || std::pair(keys[i - 1], places[i - 1]) < std::pair(keys[i], places[i]));
    return are_right;
}

bool is_odd_part(std::span<const std::uint32_t> chosen, std::span<const std::uint32_t> input) {
    Words odd;
    std::ranges::copy_if(input, std::back_inserter(odd), [](std::uint32_t word) { return word % 2 != 0; });
    return std::ranges::equal(chosen, odd);
}

bool is_product(std::span<const float> c, std::span<const float> a, std::span<const float> b, std::size_t side) {
    constexpr std::size_t stride = 251;
    for (std::size_t i = 0; i < c.size(); i += stride) {
        double exact = 0;
        for (std::size_t k = 0; k < side; ++k) exact += double{a[i / side * side + k]} * b[k * side + i % side];
        if (!(std::abs(c[i] - exact) <= 1e-5 * exact)) return false;
    }
    return true;
}

bool is_nbody_step(std::span<const float> velocities, std::span<const float> bodies) {
    constexpr std::size_t stride = 4 * std::size_t{61};
    for (std::size_t i = 0; i < bodies.size(); i += stride) {
        std::array<double, 3> exact{};
        double scale = 0;
        for (std::size_t j = 0; j < bodies.size(); j += 4) {
            const std::array<double, 3> offset{bodies[j] - bodies[i], bodies[j + 1] - bodies[i + 1],
                                               bodies[j + 2] - bodies[i + 2]};
            const double squared =
                std::inner_product(offset.begin(), offset.end(), offset.begin(), double{nbody::softening_squared});
            const double pull = bodies[j + 3] * std::pow(squared, -1.5) * nbody::time_step * nbody::damping;
            for (std::size_t k = 0; k < 3; ++k) exact[k] += offset[k] * pull;
            scale += std::sqrt(squared) * pull;
        }
        for (std::size_t k = 0; k < 3; ++k)
            if (!(std::abs(velocities[i + k] - exact[k]) <= 1e-4 * scale)) return false;
    }
    return true;
}

bool is_axpy(std::span<const float> z, std::span<const float> x, std::span<const float> y) {
    for (std::size_t i = 0; i < x.size(); ++i)
        if (z[i] != axpy_factor * x[i] + y[i]) return false;
    return true;
}

bool is_sum(float total, std::span<const float> x) { return is_near(total, std::accumulate(x.begin(), x.end(), 0.0)); }

bool is_dot(float total, std::span<const float> x, std::span<const float> y) {
    return is_near(total, std::inner_product(x.begin(), x.end(), y.begin(), 0.0));
}

bool is_inclusive_scan(std::span<const float> z, std::span<const float> x) {
    double total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
        total += x[i];
        if (!is_near(z[i], total)) return false;
    }
    return true;
}

}  // namespace bench
