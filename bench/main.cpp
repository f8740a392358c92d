// Races kiln against its peers. It takes Google Benchmark's flags, such as --benchmark_filter=GPU.
#include "race.hpp"

#include <kiln/runtime/device.hpp>

#include <benchmark/benchmark.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
    std::vector<std::string> words{argv[0], "--benchmark_repetitions=9", "--benchmark_min_time=0.25",
                                   "--benchmark_enable_random_interleaving=true"};
    words.insert(words.end(), argv + 1, argv + argc);
    std::vector<char*> arguments(words.size());
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    int count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data());
    if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

    std::vector<bench::Race> races = bench::cpu_races();
    std::ranges::move(bench::cpu_algorithm_races(), std::back_inserter(races));
    std::ranges::move(bench::cpu_classic_races(), std::back_inserter(races));
#ifdef KILN_BENCHMARK_CUDA
    if (std::ranges::count(kiln::devices(), kiln::Route::ptx, &kiln::Device::route) == 0) {
        std::cout << "No device has the route ptx, so there are no GPU races.\n";
    } else {
        std::ranges::move(bench::gpu_races(), std::back_inserter(races));
        std::ranges::move(bench::gpu_algorithm_races(), std::back_inserter(races));
        std::ranges::move(bench::gpu_classic_races(), std::back_inserter(races));
    }
#else
    std::cout << "Built without CUDA, so there are no GPU races.\n";
#endif
    return bench::run(races) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
