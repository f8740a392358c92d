#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace bench {

/// NVIDIA's libraries on arrays of their own. No call waits or allocates, and each leaves its result in `z`.
class GpuPeers {
public:
    GpuPeers(const std::vector<float>& x, const std::vector<float>& y);
    GpuPeers(const GpuPeers&) = delete;
    GpuPeers& operator=(const GpuPeers&) = delete;
    ~GpuPeers();

    void thrust_axpy(float a);
    void cub_sum();
    void cublas_dot();
    void cub_inclusive_scan();
    /// Copies `x` to pinned memory of the host, and from there to `z`.
    void pinned_round_trip();

    void wait();
    void spoil_z();
    std::vector<float> read_z();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace bench
