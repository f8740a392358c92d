#include "bench/kernels.hpp"
#include "bench/race.hpp"
#include "examples/nbody_kernels.hpp"
#include "peers.hpp"

#include <cblas.h>
#include <fmt/core.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cstring>

namespace bench {
namespace {

using namespace kiln;
using namespace cpu;

constexpr std::size_t count = 16384, side = 1024;

Race nbody_race(Device host) {
    static const std::vector<float> start = random_floats(4 * count, 1);
    static std::vector<Body> bodies(count), moved(count), velocities(count);
    std::memcpy(bodies.data(), start.data(), count * sizeof(Body));
    const auto is_right = [](const void* found) {
        std::vector<float> numbers(4 * count);
        std::memcpy(numbers.data(), found, count * sizeof(Body));
        return is_nbody_step(numbers, start);
    };
    std::vector<Runner> peers;
    for (const Compiled* compiled : all_compiled) {
        const auto call = [step = compiled->move_body] {
#pragma omp parallel for
            for (std::size_t i = 0; i < count; ++i) step(i, count, bodies.data(), moved.data(), velocities.data());
        };
        peers.push_back(
            {fmt::format("OpenMP, {}", compiled->name), call,
             checked_by([] { std::ranges::fill(velocities, Body{}); }, [=] { return is_right(velocities.data()); })});
    }

    static Buffer<float4> own_bodies(std::span(reinterpret_cast<const float4*>(start.data()), count), host),
        own_moved(count, host), own_velocities(count, host);
    const auto check_own = [=](const Runner& runner) {
        fill(own_velocities, float4(0));
        runner.call();
        return is_right(own_velocities.to_vector().data());
    };
    return {
        "CPU: n-body step, 16384 bodies",
        3,
        1,
        {"kiln", [step = nbody::with_traced_block(256)] { step(own_bodies, own_moved, own_velocities); }, check_own},
        peers};
}

Race mandelbrot_race(Device host) {
    static const std::span<int> counts = allocate<int>(side * side);
    const auto check = checked_by([] { std::ranges::fill(counts, -1); }, [] { return is_mandelbrot(counts); });
    Race race{"CPU: Mandelbrot, 1024^2, 256 steps",
              6,
              1,
              {"kiln", [lent = borrow(counts, host)] { mandelbrot(lent); }, check}};
    for (const Compiled* compiled : all_compiled) {
        const auto call = [compiled] {
#pragma omp parallel for schedule(dynamic)
            for (int row = 0; row < mandelbrot_side; ++row) compiled->mandelbrot_row(row, counts.data());
        };
        race.peers.push_back({fmt::format("OpenMP, {}", compiled->name), call, check});
    }
    return race;
}

Race matmul_race(Device host) {
    static const std::span<float> a = allocate<float>(side * side), b = allocate<float>(side * side),
                                  c = allocate<float>(side * side);
    std::ranges::copy(random_floats(a.size(), 1), a.begin());
    std::ranges::copy(random_floats(b.size(), 2), b.begin());
    const auto is_right = [](const Runner& runner) {
        std::ranges::fill(c, -1.0F);
        runner.call();
        return is_product(c, a, b, side);
    };
    const auto matrix = [&](std::span<float> elements) { return reshape(borrow(elements, host), {side, side}); };
    const auto blas = [] {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, side, side, side, 1, a.data(), side, b.data(), side, 0,
                    c.data(), side);
    };
    return {"CPU: matmul, 1024^3",
            0.7,
            1,
            {"kiln", [left = matrix(a), right = matrix(b), out = matrix(c)] { matmul(left, right, out); }, is_right},
            {{std::string("OpenBLAS for ") + openblas_get_corename(), blas, is_right}}};
}

std::vector<Race> races() {
    const Device host = find_device("host");
    return {nbody_race(host), mandelbrot_race(host), matmul_race(host)};
}

std::vector<Race> with_default_widths() {
    std::vector<Race> all = races();
    Race narrow = all.front();
    narrow.work += ", against the compilers' default width";
    std::erase_if(narrow.peers, [](const Runner& peer) { return peer.name.ends_with("512"); });
    all.push_back(narrow);
    return all;
}

/// The ratio is the share of a linear gain from the cores.
std::vector<Race> scaling_races() {
    std::vector<Race> all = races();
    const std::size_t cores = find_device("host").compute_units();
    for (Race& race : all) {
        Runner alone = race.kiln;
        alone.name = "kiln on one core";
        alone.call = [call = race.kiln.call] { tbb::task_arena(1).execute(call); };
        race = {fmt::format("{}, on {} cores", race.work, cores),
                0.85,
                1,
                race.kiln,
                {alone},
                1 / static_cast<double>(cores)};
    }
    return all;
}

const Entry entry{{"cpu/classics", with_default_widths}, {"cpu/scaling", scaling_races}};

}  // namespace
}  // namespace bench
