// mpirun -n RANKS kiln_bench_mpi. One rank races an mpi::Array against a Buffer. Several, with one thread each, race
// against one of them alone, and against as many that work on buffers of their own: what the machine allows.
// Google Benchmark chooses its own number of calls, which would differ between the ranks.
#include "bench/figure.hpp"
#include "mpi_nbody_step.hpp"
#include "support/mpi_session.hpp"

#include <fmt/core.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <thread>

namespace {

using namespace kiln;
using Call = std::function<void()>;

/// MPI's own barrier spins, which would slow a rank that is meant to be alone.
void sleep_until_all_are_here() {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;)
        std::this_thread::sleep_for(std::chrono::microseconds(500));
}

/// For each call, the median of the slowest rank's milliseconds. The calls take turns.
std::vector<double> race(const std::vector<Call>& calls) {
    constexpr std::size_t rounds = 21;
    std::vector<std::vector<double>> times(calls.size());
    for (std::size_t round = 0; round < rounds; ++round)
        for (std::size_t k = 0; k < calls.size(); ++k) {
            MPI_Barrier(MPI_COMM_WORLD);
            const double start = MPI_Wtime();
            calls[k]();
            default_device().wait();
            double time = 1e3 * (MPI_Wtime() - start);
            sleep_until_all_are_here();
            MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
            times[k].push_back(time);
        }
    std::vector<double> medians;
    for (std::vector<double>& each : times) {
        std::ranges::sort(each);
        medians.push_back(each[rounds / 2]);
    }
    return medians;
}

void expect(bool is_right, const char* work) {
    if (!is_right) throw std::runtime_error(fmt::format("{} is wrong", work));
}

template <template <class> class Array>
struct Keys {
    explicit Keys(std::size_t size) : x(uniform<std::uint32_t>(size, 1)), out(size) {}

    Array<std::uint32_t> x, out;
    Buffer<std::uint32_t> small = Buffer<std::uint32_t>(256);
    std::uint64_t answer = 0;
};

template <template <class> class Array>
struct Bodies {
    explicit Bodies(std::size_t count)
        : bodies(map([](auto x, auto y, auto z) { return make<float4>(x, y, z, 1e-4F); }, normal<float>(count, 1),
                     normal<float>(count, 2), normal<float>(count, 3))),
          velocities(count) {}

    Array<float4> bodies, velocities;
};

void step(Bodies<Buffer>& all, const Buffer<float4>& others) {
    nbody::add_pull_of(others, all.bodies, all.velocities);
    nbody::move(all.bodies, all.velocities);
}

bool are_close(const Bodies<Buffer>& expected, const std::vector<float4>& velocities) {
    const auto largest = [](const auto& vectors) {
        return reduce(map([](auto v) { return length(v); }, vectors), 0.0F, maximum{});
    };
    return largest(Buffer<float4>(velocities) - expected.velocities) <= 1e-3F * largest(expected.velocities);
}

void race_on_one_rank() {
    const std::size_t size = std::size_t{1} << (default_device().is_gpu() ? 28 : 25);
    Keys<Buffer> whole(size);
    Keys<mpi::Array> spread(size);
    const auto show = [](const char* name, const std::vector<double>& times) {
        bench::print_figure("ranks/one", name, "a Buffer", times[1] / 1e3, times[0] / 1e3);
    };
    const auto run = [&](const char* name, const auto& work) {
        show(name, race({[&] { work(whole); }, [&] { work(spread); }}));
        expect(whole.answer == spread.answer && equal(whole.out, spread.out) && equal(whole.small, spread.small), name);
    };
    run("map", [](auto& keys) { keys.out = keys.x * 3U + 1U; });
    run("parallel_for", [&](auto& keys) { parallel_for(size, [&](Index i) { keys.out[i] = keys.x[i] * 5U; }); });
    run("sum", [](auto& keys) { keys.answer = sum(keys.x); });
    run("scan", [](auto& keys) { inclusive_scan(keys.x, keys.out); });
    run("copy_if",
        [](auto& keys) { keys.answer = copy_if(keys.x, keys.out, [](auto key) { return key % 2U != 0U; }); });
    run("histogram", [](auto& keys) { histogram(keys.x % 256U, keys.small); });
    run("copy and sort", [](auto& keys) { sort(keys.out = keys.x); });

    const std::size_t count = default_device().is_gpu() ? 131072 : 16384;
    Bodies<Buffer> alone(count);
    Bodies<mpi::Array> ring(count);
    show("n-body",
         race({[&] { step(alone, alone.bodies); }, [&] { nbody::step_over_ranks(ring.bodies, ring.velocities); }}));
    expect(are_close(alone, ring.velocities.to_vector()), "n-body");
}

void race_on_several(int rank, int ranks) {
    const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
    const auto show = [&](const char* name, const std::vector<double>& times) {
        const std::string work = fmt::format("{}, on {} ranks", name, ranks);
        bench::print_figure("ranks", work, "a linear speed-up", times[1] / 1e3, times[0] / ranks / 1e3);
        bench::print_figure("ranks", work + ", against separate processes", "as many that send no messages",
                            times[1] / 1e3, times[2] / 1e3);
    };

    constexpr std::size_t size = std::size_t{1} << 28, count = 24576;
    const mpi::Array<float> x = uniform<float>(size, 1);
    const Buffer<float> whole = uniform<float>(rank == 0 ? size : 0, 1);
    float expected = 0, total = 0;
    show("a sum of 2^28", race({[&] { expected = sum(whole); }, [&] { total = sum(x); }, [&] { sum(local(x)); }}));
    expect(rank != 0 || std::abs(total - expected) <= 2e-6F * expected, "sum");

    Bodies<mpi::Array> ring(count);
    Bodies<Buffer> alone(rank == 0 ? count : 0), share(local(ring.bodies).size()), others(count);
    show("an n-body step of 24576",
         race({[&] { step(alone, alone.bodies); }, [&] { nbody::step_over_ranks(ring.bodies, ring.velocities); },
               [&] { step(share, others.bodies); }}));
    const std::vector<float4> velocities = mpi::gather_to(0, ring.velocities);
    expect(rank != 0 || are_close(alone, velocities), "n-body");
}

}  // namespace

int main(int argc, char** argv) {
    const example::MpiSession session(argc, argv);
    try {
        int rank = 0, ranks = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        mpi::device();  // Makes this rank's device the default one.
        if (ranks == 1) race_on_one_rank();
        else race_on_several(rank, ranks);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}
