#include "gpu_peers.hpp"
#include "race.hpp"

#include <kiln/kiln.hpp>

#include <iostream>

namespace bench {
namespace {

using namespace kiln;

constexpr std::size_t size = std::size_t{1} << 28;
constexpr int calls_per_wait = 20;

struct Data {
    Device gpu = find_device("ptx");
    std::vector<float> host_x = random_floats(size, 1), host_y = random_floats(size, 2);
    Buffer<float> x = Buffer<float>(host_x, gpu), y = Buffer<float>(host_y, gpu), z = Buffer<float>(size, gpu);
    Mapping<float> staging = pinned<float>(size, gpu);
    GpuPeers peers{host_x, host_y};
};

using Call = std::function<void()>;
using Check = std::function<bool(const std::vector<float>& z)>;

Race race(Data& data, const char* work, Call own, const char* peer_name, Call peer, const Check& is_right) {
    const auto check_own = [&data, is_right](const Runner& runner) {
        assign(data.z, -1.0F);
        runner.call();
        return is_right(data.z.to_vector());
    };
    const auto check_peer = [&data, is_right](const Runner& runner) {
        data.peers.spoil_z();
        runner.call();
        return is_right(data.peers.read_z());
    };
    return {work,
            0.98,
            calls_per_wait,
            {"kiln", std::move(own), check_own, [&data] { data.gpu.wait(); }},
            {{peer_name, std::move(peer), check_peer, [&data] { data.peers.wait(); }}}};
}

}  // namespace

std::vector<Race> gpu_races() {
    // Never destroyed: CUDA's runtime may be gone by then.
    static Data& data = *new Data;
    std::cout << "GPU: " << data.gpu.selector() << '\n';
    const auto round_trip = [] {
        data.gpu.queue().read(data.x, data.staging);
        data.gpu.queue().write(data.z, data.staging);
    };
    Race transfer = race(
        data, "GPU, 2^28: to pinned memory and back", round_trip, "cudaMemcpyAsync",
        [] { data.peers.pinned_round_trip(); }, [](const auto& z) { return z == data.host_x; });
    transfer.goal = 0.9;
    transfer.calls_per_wait = 1;
    return {
        transfer,
        race(
            data, "GPU, 2^28: z = a * x + y", [] { data.z = axpy_factor * data.x + data.y; }, "thrust::transform",
            [] { data.peers.thrust_axpy(axpy_factor); },
            [](const auto& z) { return is_axpy(z, data.host_x, data.host_y); }),
        race(
            data, "GPU, 2^28: sum", [] { reduce_into(data.z.slice(0, 1), data.x, 0.0F); }, "cub::DeviceReduce::Sum",
            [] { data.peers.cub_sum(); }, [](const auto& z) { return is_sum(z[0], data.host_x); }),
        race(
            data, "GPU, 2^28: dot", [] { reduce_into(data.z.slice(0, 1), data.x * data.y, 0.0F); }, "cublasSdot",
            [] { data.peers.cublas_dot(); }, [](const auto& z) { return is_dot(z[0], data.host_x, data.host_y); }),
        race(
            data, "GPU, 2^28: inclusive scan", [] { inclusive_scan(data.x, data.z); }, "cub::DeviceScan::InclusiveSum",
            [] { data.peers.cub_inclusive_scan(); }, [](const auto& z) { return is_inclusive_scan(z, data.host_x); }),
    };
}

}  // namespace bench
