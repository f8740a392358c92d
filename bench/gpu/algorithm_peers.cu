#include "algorithm_peers.hpp"
#include "cuda_calls.hpp"

#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/sequence.h>

#include <array>

namespace bench {
namespace {

template <class T>
auto reader_of(const thrust::device_vector<T>& vector) {
    return [&vector](std::size_t count) {
        std::vector<T> copy(count);
        check(cudaMemcpy(copy.data(), vector.data().get(), count * sizeof(T), cudaMemcpyDeviceToHost));
        return copy;
    };
}

constexpr float one = 1, zero = 0;
constexpr std::array sparse_algorithms{CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2};

}  // namespace

struct GpuAlgorithmPeers::State {
    /// `call(scratch, bytes)` is a function of CUB's. The scratch grows only at the first, untimed call.
    template <class Call>
    void with_scratch(const Call& call) {
        std::size_t bytes = 0;
        check(call(nullptr, bytes));
        if (scratch.size() < bytes) scratch.resize(bytes);
        check(call(raw(scratch), bytes));
    }

    void wait_for_count() { check(cudaMemcpy(&count, raw(device_count), sizeof count, cudaMemcpyDeviceToHost)); }

    struct Product {
        cusparseSpMatDescr_t matrix;
        thrust::device_vector<char> scratch;
    };

    thrust::device_vector<std::uint32_t> run_keys;
    thrust::device_vector<std::uint8_t> bytes;
    thrust::device_vector<float> reals;
    thrust::device_vector<int> row_offsets, columns;
    int size = static_cast<int>(run_keys.size());
    thrust::device_vector<std::uint32_t> keys = run_keys;
    thrust::device_vector<float> totals = reals;
    thrust::device_vector<int> device_count = thrust::device_vector<int>(1),
                               square_offsets = thrust::device_vector<int>(AlgorithmInputs::side + 1);
    thrust::device_vector<char> scratch;
    int count = 0;
    cusparseHandle_t sparse = nullptr;
    cusparseDnVecDescr_t x = nullptr, y = nullptr;
    std::array<Product, sparse_algorithms.size()> products;
};

GpuAlgorithmPeers::GpuAlgorithmPeers(const AlgorithmInputs& in)
    : state_(new State{in.run_keys, in.bytes, in.reals, in.row_offsets, in.columns}) {
    State& s = *state_;
    thrust::sequence(s.square_offsets.begin(), s.square_offsets.end(), 0, AlgorithmInputs::side);
    const auto rows = static_cast<std::int64_t>(in.row_offsets.size() - 1);
    check(cusparseCreate(&s.sparse));
    check(cusparseCreateDnVec(&s.x, rows, raw(s.reals), CUDA_R_32F));
    check(cusparseCreateDnVec(&s.y, rows, raw(s.totals), CUDA_R_32F));
    for (std::size_t k = 0; k < s.products.size(); ++k) {
        State::Product& product = s.products[k];
        check(cusparseCreateCsr(&product.matrix, rows, rows, s.size, raw(s.row_offsets), raw(s.columns), raw(s.reals),
                                CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
        std::size_t bytes = 0;
        check(cusparseSpMV_bufferSize(s.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, product.matrix, s.x, &zero, s.y,
                                      CUDA_R_32F, sparse_algorithms[k], &bytes));
        product.scratch.resize(bytes);
        check(cusparseSpMV_preprocess(s.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, product.matrix, s.x, &zero, s.y,
                                      CUDA_R_32F, sparse_algorithms[k], raw(product.scratch)));
    }
}

GpuAlgorithmPeers::~GpuAlgorithmPeers() {
    for (const State::Product& product : state_->products) cusparseDestroySpMat(product.matrix);
    cusparseDestroyDnVec(state_->x);
    cusparseDestroyDnVec(state_->y);
    cusparseDestroy(state_->sparse);
}

void GpuAlgorithmPeers::reduce_by_key() {
    State& s = *state_;
    s.with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, raw(s.run_keys), raw(s.keys), raw(s.reals), raw(s.totals),
                                              raw(s.device_count), cuda::std::plus<>{}, s.size);
    });
    s.wait_for_count();
}

void GpuAlgorithmPeers::histogram() {
    State& s = *state_;
    constexpr int bins = AlgorithmInputs::bins;
    s.with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, raw(s.bytes), raw(s.keys), bins + 1, 0, bins,
                                                   s.size);
    });
}

void GpuAlgorithmPeers::row_sums() {
    State& s = *state_;
    s.with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceSegmentedReduce::Sum(scratch, bytes, raw(s.reals), raw(s.totals), AlgorithmInputs::side,
                                               raw(s.square_offsets), raw(s.square_offsets) + 1);
    });
}

void GpuAlgorithmPeers::sparse_product(int algorithm) {
    State& s = *state_;
    State::Product& product = s.products[algorithm];
    check(cusparseSpMV(s.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, product.matrix, s.x, &zero, s.y, CUDA_R_32F,
                       sparse_algorithms[algorithm], raw(product.scratch)));
}

void GpuAlgorithmPeers::wait() { check(cudaDeviceSynchronize()); }

void GpuAlgorithmPeers::restore() {
    State& s = *state_;
    thrust::fill(s.keys.begin(), s.keys.end(), 0U);
    thrust::fill(s.totals.begin(), s.totals.end(), -1.0F);
    s.count = 0;
}

AlgorithmOutputs GpuAlgorithmPeers::read() {
    const State& s = *state_;
    return {reader_of(s.keys), reader_of(s.totals), static_cast<std::size_t>(s.count)};
}

}  // namespace bench
