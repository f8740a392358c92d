#include "cuda_calls.hpp"
#include "gpu_peers.hpp"

#include <cub/cub.cuh>
#include <cuda/functional>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/transform.h>

#include <algorithm>

namespace bench {
namespace {

struct Axpy {
    __device__ float operator()(float x, float y) const { return a * x + y; }
    float a;
};

}  // namespace

struct GpuPeers::State {
    thrust::device_vector<float> x_storage, y_storage, z_storage;
    const float *x = x_storage.data().get(), *y = y_storage.data().get();
    float* z = z_storage.data().get();
    int size = static_cast<int>(x_storage.size());
    thrust::device_vector<char> scratch;
    cublasHandle_t blas = nullptr;
    float* pinned = nullptr;
};

GpuPeers::GpuPeers(const std::vector<float>& x, const std::vector<float>& y)
    : state_(new State{x, y, thrust::device_vector<float>(x.size())}) {
    State& s = *state_;
    std::size_t for_sum = 0, for_scan = 0;
    check(cub::DeviceReduce::Sum(nullptr, for_sum, s.x, s.z, s.size));
    check(cub::DeviceScan::InclusiveSum(nullptr, for_scan, s.x, s.z, s.size));
    s.scratch.resize(std::max(for_sum, for_scan));
    check(cudaMallocHost(&s.pinned, x.size() * sizeof(float)));
    check(cublasCreate(&s.blas));
    check(cublasSetPointerMode(s.blas, CUBLAS_POINTER_MODE_DEVICE));
}

GpuPeers::~GpuPeers() {
    cublasDestroy(state_->blas);
    cudaFreeHost(state_->pinned);
}

// Told that the functor takes copies, Thrust may use its bulk-copy kernel.
void GpuPeers::thrust_axpy(float a) {
    const State& s = *state_;
    thrust::transform(thrust::cuda::par_nosync, s.x, s.x + s.size, s.y, s.z,
                      cuda::proclaim_copyable_arguments(Axpy{a}));
}

void GpuPeers::cub_sum() {
    State& s = *state_;
    std::size_t bytes = s.scratch.size();
    check(cub::DeviceReduce::Sum(s.scratch.data().get(), bytes, s.x, s.z, s.size));
}

void GpuPeers::cublas_dot() {
    const State& s = *state_;
    check(cublasSdot(s.blas, s.size, s.x, 1, s.y, 1, s.z));
}

void GpuPeers::cub_inclusive_scan() {
    State& s = *state_;
    std::size_t bytes = s.scratch.size();
    check(cub::DeviceScan::InclusiveSum(s.scratch.data().get(), bytes, s.x, s.z, s.size));
}

void GpuPeers::pinned_round_trip() {
    const State& s = *state_;
    check(cudaMemcpyAsync(s.pinned, s.x, s.size * sizeof(float), cudaMemcpyDeviceToHost));
    check(cudaMemcpyAsync(s.z, s.pinned, s.size * sizeof(float), cudaMemcpyHostToDevice));
}

void GpuPeers::wait() { check(cudaDeviceSynchronize()); }

void GpuPeers::spoil_z() { thrust::fill(state_->z_storage.begin(), state_->z_storage.end(), -1.0F); }

std::vector<float> GpuPeers::read_z() {
    std::vector<float> z(state_->z_storage.size());
    thrust::copy(state_->z_storage.begin(), state_->z_storage.end(), z.begin());
    return z;
}

}  // namespace bench
