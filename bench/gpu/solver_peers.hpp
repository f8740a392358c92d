#pragma once

#include "examples/reference/laplacian.hpp"

#include <memory>

namespace bench {

/// Conjugate gradients by cuSPARSE and cuBLAS, with their scalars on the device.
class GpuSolverPeer {
public:
    /// With more than one iteration between two looks at the residual, those are a CUDA graph.
    GpuSolverPeer(const reference::Laplacian& matrix, const std::vector<float>& b, int iterations_per_look);
    GpuSolverPeer(const GpuSolverPeer&) = delete;
    GpuSolverPeer& operator=(const GpuSolverPeer&) = delete;
    ~GpuSolverPeer();

    void solve(float tolerance, std::size_t most_iterations);
    std::vector<float> solution() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace bench
