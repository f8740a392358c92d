#include "cuda_calls.hpp"
#include "peers.hpp"

#include <cub/cub.cuh>
#include <cuda/functional>
#include <thrust/execution_policy.h>
#include <thrust/tabulate.h>
#include <thrust/transform.h>

namespace bench::nvidia {
namespace {

struct Shared {
    Shared() {
        check(cudaMalloc(&scratch, bytes));
        check(cudaMalloc(&count, sizeof(int)));
        check(cublasCreate(&blas));
        check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    }

    void* scratch = nullptr;
    std::size_t bytes = std::size_t{1} << 30;
    int* count = nullptr;
    cublasHandle_t blas = nullptr;
};

Shared& shared() {
    static Shared made;
    return made;
}

__global__ void small_step(float* x, int size) {
    const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < size) x[i] = x[i] * 0.5F + 1;
}

}  // namespace

std::function<void()> graph_of_steps(float* x, int size, int steps) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed));
    for (int step = 0; step < steps; ++step) small_step<<<(size + 255) / 256, 256, 0, cudaStreamPerThread>>>(x, size);
    check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    check(cudaGraphDestroy(graph));
    return [owner = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
        check(cudaGraphLaunch(owner.get(), nullptr));
    };
}

std::shared_ptr<void> allocate(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    return {memory, cudaFree};
}

std::shared_ptr<void> allocate_pinned(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes));
    return {memory, cudaFreeHost};
}

void copy(void* to, const void* from, std::size_t bytes) { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault)); }
void set_all_bits(void* array, std::size_t bytes) { check(cudaMemset(array, 0xff, bytes)); }
void wait() { check(cudaDeviceSynchronize()); }

template <class T>
void fill(T* array, int size, std::uint64_t seed) {
    thrust::tabulate(thrust::device, array, array + size,
                     [=] __host__ __device__(int i) { return seed == 0 ? T(i) : element<T>(i, seed); });
}

// Told that the functor takes copies, Thrust may use its bulk-copy kernel.
template <class T>
void Streams<T>::axpy(const T* x, const T* y, T* z, int size) {
    thrust::transform(
        thrust::cuda::par_nosync, x, x + size, y, z,
        cuda::proclaim_copyable_arguments([] __host__ __device__(T a, T b) { return axpy_factor * a + b; }));
}

template <class T>
void Streams<T>::sum(const T* x, T* total, int size) {
    check(cub::DeviceReduce::Sum(shared().scratch, shared().bytes, x, total, size));
}

template <class T>
void Streams<T>::dot(const T* x, const T* y, T* total, int size) {
    if constexpr (sizeof(T) == sizeof(float)) check(cublasSdot(shared().blas, size, x, 1, y, 1, total));
    else check(cublasDdot(shared().blas, size, x, 1, y, 1, total));
}

template <class T>
void Streams<T>::scan(const T* x, T* z, int size) {
    check(cub::DeviceScan::InclusiveSum(shared().scratch, shared().bytes, x, z, size));
}

template <class T>
std::size_t Streams<T>::copy_lower_half(const T* x, T* z, int size) {
    check(cub::DeviceSelect::If(shared().scratch, shared().bytes, x, z, shared().count, size,
                                [] __host__ __device__(T value) { return value < T(0.5); }));
    int count = 0;
    check(cudaMemcpy(&count, shared().count, sizeof count, cudaMemcpyDeviceToHost));
    return count;
}

template <class T>
void Streams<T>::histogram(const T* x, std::uint32_t* counts, int size) {
    check(cub::DeviceHistogram::HistogramEven(shared().scratch, shared().bytes, x, counts, bins + 1, T(0), T(1), size));
}

template <class Key>
void sort(Key* keys, Key* other_keys, Key* values, Key* other_values, int size) {
    cub::DoubleBuffer both_keys(keys, other_keys), both_values(values, other_values);
    if (values == nullptr) check(cub::DeviceRadixSort::SortKeys(shared().scratch, shared().bytes, both_keys, size));
    else check(cub::DeviceRadixSort::SortPairs(shared().scratch, shared().bytes, both_keys, both_values, size));
}

void scan_affine(const Affine* x, Affine* z, int size) {
    check(cub::DeviceScan::InclusiveScan(
        shared().scratch, shared().bytes, x, z, [] __host__ __device__(Affine a, Affine b) { return composed(a, b); },
        size));
}

template struct Streams<float>;
template struct Streams<double>;
template void fill(float*, int, std::uint64_t);
template void fill(double*, int, std::uint64_t);
template void fill(std::uint32_t*, int, std::uint64_t);
template void fill(std::uint64_t*, int, std::uint64_t);
template void sort(std::uint32_t*, std::uint32_t*, std::uint32_t*, std::uint32_t*, int);
template void sort(std::uint64_t*, std::uint64_t*, std::uint64_t*, std::uint64_t*, int);

}  // namespace bench::nvidia
