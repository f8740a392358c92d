#include "race.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <map>
#include <regex>

namespace bench {
namespace {

using nlohmann::json;

/// Seconds for each wait, by the runner's name: one entry for each repetition.
using Timings = std::map<std::string, std::vector<double>>;

class Collector final : public benchmark::BenchmarkReporter {
public:
    bool ReportContext(const Context& /*context*/) override { return true; }

    void ReportRuns(const std::vector<Run>& runs) override {
        for (const Run& run : runs)
            if (run.run_type == Run::RT_Iteration)
                timings[run.run_name.function_name].push_back(run.real_accumulated_time /
                                                              static_cast<double>(run.iterations));
    }

    Timings timings;
};

void add_benchmark(const Race& race, const Runner& runner) {
    const auto time_calls = [&](benchmark::State& state) {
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
    const auto ask_for_time = [&](benchmark::State& state) {
        for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(runner.measure());
    };
    if (runner.measure) benchmark::RegisterBenchmark(runner.name.c_str(), ask_for_time)->UseManualTime()->Iterations(1);
    else benchmark::RegisterBenchmark(runner.name.c_str(), time_calls)->UseRealTime();
}

Timings run_once(const Race& race) {
    add_benchmark(race, race.kiln);
    for (const Runner& peer : race.peers) add_benchmark(race, peer);
    Collector collector;
    benchmark::RunSpecifiedBenchmarks(&collector, ".");
    benchmark::ClearRegisteredBenchmarks();
    return collector.timings;
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

struct Result {
    std::string name;
    double seconds;
    /// Between the medians of the two runs, as a share.
    double spread;
    bool is_right;
};

Result judge(const Race& race, const Runner& runner, const std::array<Timings, 2>& runs) {
    std::vector<double> first = runs[0].at(runner.name), both = runs[1].at(runner.name);
    const double difference = std::abs(median(first) - median(both));
    both.insert(both.end(), first.begin(), first.end());
    const Result result{runner.name, median(both) / race.calls_per_wait, difference / median(both),
                        runner.is_right(runner)};
    fmt::print("  {:<44} {:10.5g} ms, spread {:4.1f}%  {}\n", result.name, 1e3 * result.seconds, 100 * result.spread,
               result.is_right ? "right" : "WRONG");
    return result;
}

json run_twice(const Race& race) {
    fmt::print("{}\n", race.work);
    const std::array runs{run_once(race), run_once(race)};
    const Result own = judge(race, race.kiln, runs);
    std::vector<Result> peers;
    for (const Runner& peer : race.peers) peers.push_back(judge(race, peer, runs));
    const Result best = std::ranges::min(peers, {}, &Result::seconds);
    const double ratio = (race.peer_factor * best.seconds + race.peer_allowance) / own.seconds;
    constexpr double widest_tie = 0.1;
    const bool is_tie = race.goal == 1 && 1 - ratio < std::min(std::max(own.spread, best.spread), widest_tie);
    const char* verdict = ratio >= race.goal ? "met" : is_tie ? "tied" : "missed";
    fmt::print("  ratio {:.3f}, goal {}: {}\n", ratio, race.goal, verdict);
    std::fflush(stdout);
    return {{"work", race.work},
            {"peer", best.name},
            {"peer_seconds", best.seconds},
            {"kiln_seconds", own.seconds},
            {"spread", std::max(own.spread, best.spread)},
            {"ratio", ratio},
            {"goal", race.goal},
            {"verdict", verdict},
            {"is_right", own.is_right && std::ranges::all_of(peers, &Result::is_right)}};
}

}  // namespace

std::vector<Group>& all_groups() {
    static std::vector<Group> groups;
    return groups;
}

Entry::Entry(std::initializer_list<Group> groups) { all_groups().insert(all_groups().end(), groups); }

bool run(const std::string& pattern, const std::string& json_path) {
    const std::regex wanted(pattern), wanted_work(benchmark::GetBenchmarkFilter());
    json results = json::array();
    for (const Group& group : all_groups()) {
        if (!std::regex_search(group.name, wanted)) continue;
        fmt::print("\n== {}\n", group.name);
        for (const Race& race : group.races()) {
            if (!std::regex_search(race.work, wanted_work)) continue;
            results.emplace_back(run_twice(race))["group"] = group.name;
        }
    }
    if (!(std::ofstream(json_path) << results.dump(1) << std::flush))
        throw std::runtime_error("cannot write " + json_path);
    return std::ranges::all_of(results, [](const json& result) -> bool { return result.at("is_right"); });
}

}  // namespace bench
