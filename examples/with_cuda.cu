// kiln between a kernel of the program's own, Thrust and cuBLAS: on one stream and in one array, with no copy and no
// wait.
#include <cublas_v2.h>
#include <thrust/execution_policy.h>
#include <thrust/transform.h>

#include <cmath>
#include <cstdio>
#include <stdexcept>

void smooth_and_accumulate(cudaStream_t stream, float* values, std::size_t size);

namespace {

template <class Status>
void check(Status status) {
    if (status != Status{}) throw std::runtime_error("a call of CUDA's has failed with " + std::to_string(status));
}

__global__ void write_parities(float* values, int size) {
    const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < size) values[i] = static_cast<float>(i % 2);
}

struct Doubled {
    __device__ float operator()(float value) const { return 2 * value; }
};

}  // namespace

int main() try {
    constexpr int size = 1 << 22;
    cudaStream_t stream = nullptr;
    cublasHandle_t blas = nullptr;
    float* values = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cublasCreate(&blas));
    check(cublasSetStream(blas, stream));
    check(cudaMalloc(&values, size * sizeof(float)));

    write_parities<<<size / 256, 256, 0, stream>>>(values, size);
    thrust::transform(thrust::cuda::par_nosync.on(stream), values, values + size, values, Doubled{});
    smooth_and_accumulate(stream, values, size);
    const float scale = 1.0F / size;
    check(cublasSscal(blas, size, &scale, values, 1));

    float last = 0;
    check(cudaMemcpyAsync(&last, values + size - 1, sizeof last, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    std::printf("The mean is %g, and should be 1.\n", last);
    return last == 1 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
