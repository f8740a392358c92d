#include "bench/race.hpp"
#include "classic_peers.hpp"
#include "device.hpp"
#include "examples/nbody_kernels.hpp"

#include <algorithm>

namespace bench {
namespace {

using namespace kiln;
using In = ClassicInputs;
using Floats = std::vector<float>;

constexpr std::size_t side = In::transposed_side, product_size = std::size_t{In::product_side} * In::product_side;

In make_inputs() {
    In in{random_floats(side * side, 1), random_floats(std::max<std::size_t>(product_size, In::unknowns), 2),
          random_floats(In::unknowns, 3), random_floats(In::unknowns, 4), random_floats(In::unknowns, 5)};
    for (float& element : in.diagonal) element += 2;
    // cuSPARSE wants these to be zero.
    for (std::size_t first = 0; first < In::unknowns; first += In::equations)
        in.lower[first] = in.upper[first + In::equations - 1] = 0;
    return in;
}

struct Data {
    Device gpu = nvidia_gpu();
    In in = make_inputs();
    Buffer<float> x = Buffer(in.x, gpu), y = Buffer(in.y, gpu), z = x.clone(), lower = Buffer(in.lower, gpu),
                  diagonal = Buffer(in.diagonal, gpu), upper = Buffer(in.upper, gpu);
    Buffer<float4> bodies = Buffer(std::span(reinterpret_cast<const float4*>(in.x.data()), In::bodies), gpu),
                   moved = bodies.clone(), velocities = bodies.clone();
    GpuClassicPeers peers{in};
};

bool is_transpose(const Floats& z, const Floats& x) {
    bool is_right = true;
#pragma omp parallel for reduction(&& : is_right)
    for (std::size_t i = 0; i < x.size(); ++i) is_right = is_right && z[i] == x[i % side * side + i / side];
    return is_right;
}

bool is_solution(const Floats& z, const In& in) {
    for (std::size_t i = 0; i < z.size(); ++i) {
        const double left = (i > 0 ? in.lower[i] * z[i - 1] : 0) + in.diagonal[i] * z[i] +
                            (i + 1 < z.size() ? in.upper[i] * z[i + 1] : 0);
        if (!(std::abs(left - in.y[i]) <= 1e-5)) return false;
    }
    return true;
}

/// The result is the first `count` elements of `z`.
Race race(Data& data, const char* work, double goal, const std::function<void()>& own, const char* peer_name,
          void (GpuClassicPeers::*peer)(), std::size_t count, const std::function<bool(const Floats&)>& is_right) {
    const auto check_own = [=, &data](const Runner& runner) {
        fill(data.z, 0.0F);
        if (runner.prepare) runner.prepare();
        runner.call();
        return is_right(data.z.slice(0, count).to_vector());
    };
    const auto check_peer = [=, &data](const Runner& runner) {
        data.peers.clear_z();
        if (runner.prepare) runner.prepare();
        runner.call();
        return is_right(data.peers.read_z(count));
    };
    return {work,
            goal,
            10,
            {"kiln", own, check_own, [&data] { data.gpu.wait(); }},
            {{peer_name, [=, &data] { (data.peers.*peer)(); }, check_peer, [&data] { data.peers.wait(); }}}};
}

std::vector<Race> races() {
    // Never destroyed: CUDA's runtime may be gone by then.
    static Data& data = *new Data;
    const Race transposing = race(
        data, "GPU: transpose, 16384^2", 0.97, [] { transpose(reshape(data.x, {side, side}), data.z); }, "cublasSgeam",
        &GpuClassicPeers::transpose, side * side, [](const Floats& z) { return is_transpose(z, data.in.x); });

    const auto multiply = [] {
        const auto matrix = [](Buffer<float>& all) {
            return reshape(all.slice(0, product_size), {In::product_side, In::product_side});
        };
        matmul(matrix(data.x), matrix(data.y), matrix(data.z));
    };
    const Race multiplying =
        race(data, "GPU: matmul, 4096^3", 0.9, multiply, "cublasSgemm", &GpuClassicPeers::multiply, product_size,
             [](const Floats& z) { return is_product(z, data.in.x, data.in.y, In::product_side); });

    const auto solve = [] {
        const auto batch = [](Buffer<float>& all) {
            return reshape(all.slice(0, In::unknowns), {In::systems, In::equations});
        };
        solve_tridiagonal(batch(data.lower), batch(data.diagonal), batch(data.upper), batch(data.z), batch(data.z));
    };
    Race solving = race(data, "GPU: 32768 tridiagonal systems of 512", 1.0, solve, "cusparseSgtsv2StridedBatch",
                        &GpuClassicPeers::solve, In::unknowns, [](const Floats& z) { return is_solution(z, data.in); });
    solving.kiln.prepare = [] { data.z.slice(0, data.y.size()) = data.y; };
    solving.peers.front().prepare = [] { data.peers.copy_y_to_z(); };

    const auto are_velocities = [](const Floats& z) { return is_nbody_step(z, std::span(data.in.x).first(z.size())); };
    Race stepping = race(
        data, "GPU: n-body step, 65536 bodies", 1.0,
        [step = nbody::with_traced_block(256)] { step(data.bodies, data.moved, data.velocities); },
        "the same kernel from nvcc", &GpuClassicPeers::nbody_step, 4 * std::size_t{In::bodies}, are_velocities);
    stepping.kiln.is_right = [=](const Runner& runner) {
        fill(data.velocities, float4(0));
        runner.call();
        Floats z;
        for (const float4& v : data.velocities.to_vector()) z.insert(z.end(), {v.x, v.y, v.z, v.w});
        return are_velocities(z);
    };
    return {transposing, multiplying, solving, stepping};
}

const Entry entry{{"gpu/classics", races}};

}  // namespace
}  // namespace bench
