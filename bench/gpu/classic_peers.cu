// Compiled with --use_fast_math.
#include "classic_peers.hpp"
#include "cuda_calls.hpp"
#include "examples/reference/nbody.hpp"

#include <thrust/device_vector.h>

namespace bench {
namespace {

using In = ClassicInputs;
constexpr float one = 1, zero = 0;
constexpr int block = 256;

__global__ void __launch_bounds__(block)
    step_in_blocks(const float4* bodies, int count, float4* moved, float4* velocities) {
    using namespace nbody;
    __shared__ float4 tile[block];
    const int i = blockIdx.x * block + threadIdx.x;
    const float4 own = bodies[min(i, count - 1)];
    float ax = 0, ay = 0, az = 0;
    for (int first = 0; first < count; first += block) {
        const int j = first + threadIdx.x;
        tile[threadIdx.x] = j < count ? bodies[j] : float4{};
        __syncthreads();
#pragma unroll 32
        for (int k = 0; k < block; ++k) {
            const float4 other = tile[k];
            const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            const float inverse = rsqrtf(x * x + (y * y + (z * z + softening_squared)));
            const float pull = other.w * inverse * (inverse * inverse);
            ax += x * pull;
            ay += y * pull;
            az += z * pull;
        }
        __syncthreads();
    }
    if (i >= count) return;
    float4 v = velocities[i];
    v = {(v.x + ax * time_step) * damping, (v.y + ay * time_step) * damping, (v.z + az * time_step) * damping, 0};
    velocities[i] = v;
    moved[i] = {own.x + v.x * time_step, own.y + v.y * time_step, own.z + v.z * time_step, own.w};
}

}  // namespace

struct GpuClassicPeers::State {
    thrust::device_vector<float> x, y, lower, diagonal, upper;
    thrust::device_vector<float> z = x;
    thrust::device_vector<float4> moved = thrust::device_vector<float4>(In::bodies);
    thrust::device_vector<char> scratch;
    cublasHandle_t blas = nullptr;
    cusparseHandle_t sparse = nullptr;
};

GpuClassicPeers::GpuClassicPeers(const ClassicInputs& in)
    : state_(new State{in.x, in.y, in.lower, in.diagonal, in.upper}) {
    State& s = *state_;
    // Its default math mode does not use TF32.
    check(cublasCreate(&s.blas));
    check(cusparseCreate(&s.sparse));
    std::size_t bytes = 0;
    check(cusparseSgtsv2StridedBatch_bufferSizeExt(s.sparse, In::equations, raw(s.lower), raw(s.diagonal), raw(s.upper),
                                                   raw(s.z), In::systems, In::equations, &bytes));
    s.scratch.resize(bytes);
}

GpuClassicPeers::~GpuClassicPeers() {
    cusparseDestroy(state_->sparse);
    cublasDestroy(state_->blas);
}

void GpuClassicPeers::transpose() {
    State& s = *state_;
    constexpr int n = In::transposed_side;
    check(cublasSgeam(s.blas, CUBLAS_OP_T, CUBLAS_OP_N, n, n, &one, raw(s.x), n, &zero, raw(s.z), n, raw(s.z), n));
}

// cuBLAS counts by columns, so the factors change places.
void GpuClassicPeers::multiply() {
    State& s = *state_;
    constexpr int n = In::product_side;
    check(cublasSgemm(s.blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, raw(s.y), n, raw(s.x), n, &zero, raw(s.z), n));
}

void GpuClassicPeers::solve() {
    State& s = *state_;
    check(cusparseSgtsv2StridedBatch(s.sparse, In::equations, raw(s.lower), raw(s.diagonal), raw(s.upper), raw(s.z),
                                     In::systems, In::equations, raw(s.scratch)));
}

void GpuClassicPeers::nbody_step() {
    State& s = *state_;
    step_in_blocks<<<In::bodies / block, block>>>(reinterpret_cast<float4*>(raw(s.x)), In::bodies, raw(s.moved),
                                                  reinterpret_cast<float4*>(raw(s.z)));
    check(cudaGetLastError());
}

void GpuClassicPeers::wait() { check(cudaDeviceSynchronize()); }

void GpuClassicPeers::clear_z() { thrust::fill(state_->z.begin(), state_->z.end(), 0.0F); }

void GpuClassicPeers::copy_y_to_z() { thrust::copy(state_->y.begin(), state_->y.end(), state_->z.begin()); }

std::vector<float> GpuClassicPeers::read_z(std::size_t count) {
    std::vector<float> z(count);
    thrust::copy_n(state_->z.begin(), count, z.begin());
    return z;
}

}  // namespace bench
