#include "twins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <sstream>

KILN_STRUCT(bench::Affine, a, b);

namespace bench {
namespace {

struct Setting {
    Device device;
    std::size_t size;
    /// Starts each race's name.
    std::string label;
};

/// The usual ones, unless `KILN_BENCH_SIZES` has others. Those of up to 2^20 elements are small.
std::vector<std::size_t> sizes_for(bool small) {
    const char* asked = std::getenv("KILN_BENCH_SIZES");
    std::istringstream words(asked != nullptr ? asked : "4096 65536 1048576 5000011 40000003 200000003");
    std::vector<std::size_t> sizes(std::istream_iterator<std::size_t>(words), {});
    if (!words.eof() || std::ranges::any_of(sizes, [](std::size_t size) { return size == 0 || size > largest_size; }))
        throw std::runtime_error("KILN_BENCH_SIZES takes numbers from 1 to 2^28, with spaces between them");
    std::erase_if(sizes, [&](std::size_t size) { return (size <= 1 << 20) != small; });
    return sizes;
}

template <class T>
void add_stream_races(std::vector<Race>& races, const Setting& setting) {
    using Peers = nvidia::Streams<T>;
    const std::size_t size = setting.size;
    const Twin<T> x(size, 1, setting.device), y(size, 2, setting.device), z(size, 0, setting.device);
    const Twin<std::uint32_t> counts(bins, 0, setting.device);
    const int n = x.size();
    static std::size_t kept = 0;
    const auto is_low = [](auto value) { return value < T(0.5); };
    const auto add = [&](const char* work, const Call& own, const char* peer_name, const Call& peer,
                         const std::function<bool(Side)>& is_right) {
        const auto spoil = [=](Side side) {
            z.spoil(side);
            counts.spoil(side);
        };
        races.push_back(gpu_race(fmt::format("{} {}: {}", setting.label, sizeof(T) == 4 ? "float" : "double", work),
                                 size >= 1 << 24 ? 1 : 0.97, size > 1 << 24 ? 10 : 100,
                                 {own, peer_name, peer, spoil, is_right}, setting.device));
    };
    add(
        "map", [=] { z.own = axpy_factor * x.own + y.own; }, "thrust::transform",
        [=] { Peers::axpy(x.peer(), y.peer(), z.peer(), n); },
        [=](Side side) {
            const std::span result = z.read(side, size);
            return holds_for_all(
                size, [&](std::size_t i) { return result[i] == axpy_factor * element<T>(i, 1) + element<T>(i, 2); });
        });
    add(
        "sum", [=, total = z.own.slice(0, 1)] { reduce_into(total, x.own, T{}); }, "cub::DeviceReduce::Sum",
        [=] { Peers::sum(x.peer(), z.peer(), n); },
        [=](Side side) { return is_near(z.read(side, 1)[0], total_of(size, input<T>(1))); });
    add(
        "dot", [=, total = z.own.slice(0, 1)] { reduce_into(total, x.own * y.own, T{}); }, "cuBLAS dot",
        [=] { Peers::dot(x.peer(), y.peer(), z.peer(), n); },
        [=](Side side) {
            return is_near(z.read(side, 1)[0],
                           total_of(size, [](std::size_t i) { return element<T>(i, 1) * element<T>(i, 2); }));
        });
    add(
        "scan", [=] { inclusive_scan(x.own, z.own); }, "cub::DeviceScan::InclusiveSum",
        [=] { Peers::scan(x.peer(), z.peer(), n); },
        [=](Side side) { return is_inclusive_scan(z.read(side, size), input<T>(1)); });
    add(
        "copy_if", [=] { kept = copy_if(x.own, z.own, is_low); }, "cub::DeviceSelect::If",
        [=] { kept = Peers::copy_lower_half(x.peer(), z.peer(), n); },
        [=](Side side) { return is_chosen_part(z.read(side, kept), size, input<T>(1), is_low); });
    add(
        "histogram", [=] { histogram(x.own, counts.own, T{0}, T{1}); }, "cub::DeviceHistogram::HistogramEven",
        [=] { Peers::histogram(x.peer(), counts.peer(), n); },
        [=](Side side) {
            std::array<std::uint32_t, bins> expected{};
            for (std::size_t i = 0; i < size; ++i) ++expected[static_cast<std::size_t>(element<T>(i, 1) * bins)];
            return std::ranges::equal(counts.read(side, bins), expected);
        });
}

std::vector<Race> stream_races(const std::vector<std::size_t>& sizes) {
    std::vector<Race> races;
    for (const std::size_t size : sizes) {
        const Setting setting{nvidia_gpu(), size,
                              std::has_single_bit(size) ? fmt::format("GPU, 2^{}", std::countr_zero(size))
                                                        : fmt::format("GPU, {}", size)};
        add_stream_races<float>(races, setting);
        add_stream_races<double>(races, setting);
    }
    return races;
}

std::vector<Race> struct_races() {
    constexpr std::size_t size = largest_size;
    // An odd factor forgets nothing of what came before it.
    const auto function = [](std::size_t i) { return std::bit_cast<Affine>(element<std::uint64_t>(i, 1) | 1); };
    const Twin<std::uint64_t> x(size, 1), z(size);
    const Twin<double> plain(size, 1);
    x.own |= std::uint64_t{1};
    nvidia::copy(x.peer(), x.read(Side::kiln, size).data(), size * sizeof(Affine));
    const auto functions = detail::Storage::view<Affine>(detail::Storage::of(x.own)),
               results = detail::Storage::view<Affine>(detail::Storage::of(z.own));
    const auto compose = [](auto first, auto second) { return composed(first, second); };
    const auto spoil = [=](Side side) { z.spoil(side); };
    const auto is_scan = [=](Side side) {
        const std::span out = z.read(side, size);
        return holds_for_all(size, [&](std::size_t i) {
            return out[i] == std::bit_cast<std::uint64_t>(
                                 composed(i > 0 ? std::bit_cast<Affine>(out[i - 1]) : Affine{1, 0}, function(i)));
        });
    };
    const auto is_total = [=](Side side) {
        const std::uint64_t bits = z.read(side, 1)[0];
        if (side == Side::peer) return is_near(std::bit_cast<double>(bits), total_of(size, input<double>(1)));
        Affine total{1, 0};
        for (std::size_t i = 0; i < size; ++i) total = composed(total, function(i));
        return bits == std::bit_cast<std::uint64_t>(total);
    };
    return {
        gpu_race("GPU, 2^28 structs that do not commute: scan", 1, 10,
                 {[=] { inclusive_scan(functions, results, compose); }, "cub::DeviceScan::InclusiveScan",
                  [=] {
                      nvidia::scan_affine(reinterpret_cast<Affine*>(x.peer()), reinterpret_cast<Affine*>(z.peer()),
                                          x.size());
                  },
                  spoil, is_scan}),
        gpu_race("GPU, 2^28 structs that do not commute: reduce", 0.9, 10,
                 {[=] { reduce_into(results.slice(0, 1), functions, Affine{1, 0}, compose); },
                  "CUB's sum of as many bytes",
                  [=] { nvidia::Streams<double>::sum(plain.peer(), reinterpret_cast<double*>(z.peer()), x.size()); },
                  spoil, is_total})};
}

template <class Key>
void add_sort_races(std::vector<Race>& races, const Setting& setting) {
    const std::size_t size = setting.size;
    const Twin<Key> keys(size, 0, setting.device), values(size, 0, setting.device);
    const auto others = nvidia::allocate(2 * size * sizeof(Key));
    const auto peer = [=](Key* payloads) {
        return [=] {
            nvidia::sort(keys.peer(), static_cast<Key*>(others.get()), payloads, static_cast<Key*>(others.get()) + size,
                         keys.size());
        };
    };
    const auto restore = [=](Side side) {
        keys.fill(side, 1);
        values.fill(side, 0);
    };
    const std::string work = fmt::format("{} uint{}: sort", setting.label, 8 * sizeof(Key));
    races.push_back(gpu_race(work, 1, 1,
                             {[=] { sort(keys.own); }, "cub::DeviceRadixSort::SortKeys", peer(nullptr), restore,
                              [=](Side side) { return is_sorted_from(keys.read(side, size), input<Key>(1)); }, true},
                             setting.device));
    races.push_back(gpu_race(
        work + " of pairs", 1, 1,
        {[=] { sort_by_key(keys.own, values.own); }, "cub::DeviceRadixSort::SortPairs", peer(values.peer()), restore,
         [=](Side side) {
             return is_stably_sorted_from(keys.read(side, size), values.read(side, size, 1), input<Key>(1));
         },
         true},
        setting.device));
}

std::vector<Race> sort_races() {
    std::vector<Race> races;
    const Setting setting{nvidia_gpu(), largest_size, "GPU, 2^28"};
    add_sort_races<std::uint32_t>(races, setting);
    add_sort_races<std::uint64_t>(races, setting);
    return races;
}

/// What a GPU gets that has only OpenCL C 1.2.
std::vector<Race> portable_races() {
    const Device device = find_device("source:" + nvidia_gpu().name());
    std::vector<Race> races;
    for (const std::size_t size : sizes_for(false)) {
        const Setting setting{device, size, fmt::format("GPU, OpenCL C, {}", size)};
        add_stream_races<float>(races, setting);
        add_sort_races<std::uint32_t>(races, setting);
    }
    const std::map<std::string, double> goals{{"map", 0.95},  {"sum", 0.95},          {"dot", 0.95},
                                              {"scan", 0.6},  {"copy_if", 0.6},       {"histogram", 0.85},
                                              {"sort", 0.55}, {"sort of pairs", 0.55}};
    for (Race& race : races) race.goal = goals.at(race.work.substr(race.work.find(": ") + 2));
    return races;
}

std::vector<Race> pipeline_races() {
    constexpr std::size_t size = largest_size;
    const Twin<float> x(size, 1), y(size, 2), t(size, 3), calls(size), puts(size);
    const auto spare = nvidia::allocate(5 * size * sizeof(float));
    const auto peer = [=] {
        return nvidia::Pipeline{
            x.size(), x.peer(), y.peer(), t.peer(), calls.peer(), puts.peer(), static_cast<float*>(spare.get())};
    };
    static nvidia::Moments found{};
    const auto spoil = [=](Side side) {
        calls.spoil(side);
        puts.spoil(side);
        found = {};
    };
    std::vector<Race> races;
    const auto add = [&](const std::string& work, const Call& own, const Call& by_steps, const Call& fused,
                         const std::function<bool(Side)>& is_right) {
        races.push_back(gpu_race("GPU, 2^28, against steps: " + work, 2.5, 5,
                                 {own, "Thrust, a call for each step", by_steps, spoil, is_right}));
        races.push_back(gpu_race("GPU, 2^28, against fused: " + work, 1, 5,
                                 {own, "Thrust, fused by hand", fused, spoil, is_right}));
    };
    add(
        "Black-Scholes", [=] { tie(calls.own, puts.own) = option_prices(x.own, y.own, t.own); },
        [=] { peer().options_by_steps(); }, [=] { peer().options_fused(); },
        [=](Side side) { return are_option_prices(calls.read(side, size), puts.read(side, size, 1)); });

    const auto moments = [=] {
        const auto of_one = [](auto value) { return std::tuple(value, value, value, value * value); };
        const auto of_both = [](auto a, auto b) {
            return std::tuple(min(get<0>(a), get<0>(b)), max(get<1>(a), get<1>(b)), get<2>(a) + get<2>(b),
                              get<3>(a) + get<3>(b));
        };
        const auto [low, high, total, squares] =
            transform_reduce(x.own * y.own + t.own, std::tuple(HUGE_VALF, -HUGE_VALF, 0.0F, 0.0F), of_both, of_one);
        found = {low, high, total, squares};
    };
    const auto value = [](std::size_t i) { return element<float>(i, 1) * element<float>(i, 2) + element<float>(i, 3); };
    const auto are_moments = [=](Side) {
        const auto beyond = [&](float low, float high) {
            return total_of(size, [&](std::size_t i) { return value(i) < low || value(i) > high; });
        };
        constexpr float step = 1e-6F;
        return beyond(found.low - step, found.high + step) == 0 && beyond(found.low + step, 3) > 0 &&
               beyond(-1, found.high - step) > 0 && is_near(found.sum, total_of(size, value)) &&
               is_near(found.squares, total_of(size, [&](std::size_t i) { return value(i) * value(i); }));
    };
    add(
        "minimum, maximum, mean, variance", moments, [=] { found = peer().moments_by_steps(); },
        [=] { found = peer().moments_fused(); }, are_moments);

    const auto low_part = [](std::size_t i) { return element<float>(i, 1) < 0.5F ? element<float>(i, 1) : 0; };
    add(
        "filter, then sum", [=] { found.sum = sum(select(x.own < 0.5F, x.own, 0.0F)); },
        [=] { found.sum = peer().sum_of_lower_half_by_steps(); }, [=] { found.sum = peer().sum_of_lower_half_fused(); },
        [=](Side) { return is_near(found.sum, total_of(size, low_part)); });
    return races;
}

std::vector<Race> transfer_races() {
    constexpr std::size_t size = largest_size, bytes = size * sizeof(float);
    const Twin<float> x(size, 1), z(size);
    const Queue queue = x.own.device().queue();
    const auto own = [=, staging = pinned<float>(size, queue.device())] {
        queue.read(x.own, staging);
        queue.write(z.own, staging);
    };
    const auto peer = [=, staging = nvidia::allocate_pinned(bytes)] {
        nvidia::copy(staging.get(), x.peer(), bytes);
        nvidia::copy(z.peer(), staging.get(), bytes);
    };
    const auto is_copy = [=](Side side) {
        const std::span result = z.read(side, size);
        return holds_for_all(size, [&](std::size_t i) { return result[i] == element<float>(i, 1); });
    };
    return {gpu_race("GPU, 2^28 float: to pinned memory and back", 0.9, 1,
                     {own, "cudaMemcpyAsync", peer, [=](Side side) { z.spoil(side); }, is_copy})};
}

std::vector<Race> recording_races() {
    constexpr int steps = 100;
    const Twin<float> x(4096);
    const Recording step{[&] { x.own = x.own * 0.5F + 1; }};
    const auto has_converged = [=](Side side) {
        return std::ranges::count(x.read(side, x.own.size()), 2.0F) == x.size();
    };
    return {gpu_race("GPU, 2^12 float: 100 recorded steps", 1, 5,
                     {[=] { launch(step, steps); }, "a CUDA graph", nvidia::graph_of_steps(x.peer(), x.size(), steps),
                      [=](Side side) { x.fill(side, 0); }, has_converged})};
}

const Entry entry{{"gpu/small", [] { return stream_races(sizes_for(true)); }},
                  {"gpu/medium", [] { return stream_races({1 << 24}); }},
                  {"gpu/large", [] { return stream_races({largest_size}); }},
                  {"gpu/structs", struct_races},
                  {"gpu/sorts", sort_races},
                  {"gpu/portable", portable_races},
                  {"gpu/pipelines", pipeline_races},
                  {"gpu/recordings", recording_races},
                  {"gpu/transfers", transfer_races}};

}  // namespace
}  // namespace bench
