#include "cpu_peers.hpp"
#include "examples/nbody_kernels.hpp"
#include "nbody_peer.hpp"
#include "race.hpp"

#include <cblas.h>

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
    const auto peer = [&](const char* name, NbodyPeer* step) -> Runner {
        const auto call = [step] {
#pragma omp parallel for
            for (std::size_t i = 0; i < count; ++i) step(i, count, bodies.data(), moved.data(), velocities.data());
        };
        return {name, call, [=](const Runner& runner) {
                    std::ranges::fill(velocities, Body{});
                    runner.call();
                    return is_right(velocities.data());
                }};
    };

    static Buffer<float4> own_bodies(std::span(reinterpret_cast<const float4*>(start.data()), count), host),
        own_moved(count, host), own_velocities(count, host);
    const auto check_own = [=](const Runner& runner) {
        fill(own_velocities, float4(0));
        runner.call();
        return is_right(own_velocities.to_vector().data());
    };
    return {
        "CPU: n-body step, 16384 bodies",
        2.5,
        1,
        {"kiln", [step = nbody::with_traced_block(256)] { step(own_bodies, own_moved, own_velocities); }, check_own},
        {peer("OpenMP, g++, 256 bits", nbody_by_gcc_256), peer("OpenMP, g++, 512 bits", nbody_by_gcc_512),
         peer("OpenMP, Clang, 256 bits", nbody_by_clang_256), peer("OpenMP, Clang, 512 bits", nbody_by_clang_512)}};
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

}  // namespace

std::vector<Race> cpu_classic_races() {
    const Device host = find_device("host");
    return {nbody_race(host), matmul_race(host)};
}

}  // namespace bench
