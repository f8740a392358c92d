// Races kiln against its peers: kiln_bench JSON_FILE [GROUPS] [Google Benchmark's flags]
// GROUPS is a regular expression, and --benchmark_filter chooses among those groups' races. Without arguments it lists
// the groups.
#include "race.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
    if (argc == 1) {
        for (const bench::Group& group : bench::all_groups()) std::cout << group.name << '\n';
        return 0;
    }
    std::vector<std::string> words{argv[0], "--benchmark_repetitions=5", "--benchmark_min_time=0.1",
                                   "--benchmark_enable_random_interleaving=true"};
    words.insert(words.end(), argv + 1, argv + argc);
    std::vector<char*> arguments(words.size());
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    int count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data());
    if (count < 2 || count > 3 || *arguments[static_cast<std::size_t>(count) - 1] == '-')
        throw std::runtime_error("usage: kiln_bench JSON_FILE [GROUPS] [--benchmark_...]");
    return bench::run(count > 2 ? arguments[2] : "", arguments[1]) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
