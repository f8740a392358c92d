#pragma once

#include <memory>
#include <vector>

namespace bench {

/// Every race takes its input from the start of `x`, and its second factor or right side from `y`.
struct ClassicInputs {
    static constexpr int transposed_side = 16384, product_side = 4096, systems = 32768, equations = 512, bodies = 65536;
    static constexpr int unknowns = systems * equations;

    std::vector<float> x, y, lower, diagonal, upper;
};

/// NVIDIA's libraries and compiler on arrays of their own. No call waits or allocates, and each leaves its result in
/// `z`.
class GpuClassicPeers {
public:
    explicit GpuClassicPeers(const ClassicInputs& inputs);
    GpuClassicPeers(const GpuClassicPeers&) = delete;
    GpuClassicPeers& operator=(const GpuClassicPeers&) = delete;
    ~GpuClassicPeers();

    void transpose();
    void multiply();
    /// `z` holds the right sides beforehand.
    void solve();
    /// `z` holds the velocities.
    void nbody_step();

    void wait();
    void clear_z();
    void copy_y_to_z();
    std::vector<float> read_z(std::size_t count);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace bench
