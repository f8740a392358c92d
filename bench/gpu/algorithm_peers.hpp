#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace bench {

struct AlgorithmInputs {
    static constexpr int side = 16384, bins = 256;

    std::vector<std::uint32_t> run_keys;
    std::vector<std::uint8_t> bytes;
    std::vector<float> reals;
    /// A square matrix, whose entries are `reals`. It multiplies the first of them.
    std::vector<int> row_offsets, columns;
};

/// Each function reads so many elements from the GPU.
struct AlgorithmOutputs {
    std::function<std::vector<std::uint32_t>(std::size_t)> keys;
    std::function<std::vector<float>(std::size_t)> totals;
    std::size_t count;
};

/// NVIDIA's libraries on arrays of their own. No call allocates. One that has a count waits for it, as kiln's does.
class GpuAlgorithmPeers {
public:
    explicit GpuAlgorithmPeers(const AlgorithmInputs& inputs);
    GpuAlgorithmPeers(const GpuAlgorithmPeers&) = delete;
    GpuAlgorithmPeers& operator=(const GpuAlgorithmPeers&) = delete;
    ~GpuAlgorithmPeers();

    void reduce_by_key();
    void histogram();
    void row_sums();
    /// With the first or the second of cuSPARSE's algorithms.
    void sparse_product(int algorithm);

    void wait();
    /// Spoils the outputs.
    void restore();
    AlgorithmOutputs read();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace bench
