#include "bench/gpu/cuda_calls.hpp"
#include "peer.hpp"

#include <cufft.h>
#include <cusparse.h>

#include <memory>

namespace bench {

static void check(cufftResult status) {
    if (status != CUFFT_SUCCESS) throw std::runtime_error("cuFFT has failed with the status " + std::to_string(status));
}

const char* peers_route() { return "cuda"; }

Call transform_call(const Transform& what, void* in, void* out, CUstream_st* stream) {
    const std::shared_ptr<cufftHandle> plan(new cufftHandle, [](cufftHandle* own) {
        cufftDestroy(*own);
        delete own;
    });
    std::vector<int> lengths = what.lengths;
    const cufftType type =
        what.is_real ? (what.is_double ? CUFFT_D2Z : CUFFT_R2C) : (what.is_double ? CUFFT_Z2Z : CUFFT_C2C);
    check(cufftPlanMany(plan.get(), static_cast<int>(lengths.size()), lengths.data(), nullptr, 1, 0, nullptr, 1, 0,
                        type, what.batch));
    check(cufftSetStream(*plan, stream));
    return [=] {
        const auto single = static_cast<cufftComplex*>(out);
        const auto wide = static_cast<cufftDoubleComplex*>(out);
        check(type == CUFFT_C2C   ? cufftExecC2C(*plan, static_cast<cufftComplex*>(in), single, CUFFT_FORWARD)
              : type == CUFFT_R2C ? cufftExecR2C(*plan, static_cast<float*>(in), single)
              : type == CUFFT_Z2Z ? cufftExecZ2Z(*plan, static_cast<cufftDoubleComplex*>(in), wide, CUFFT_FORWARD)
                                  : cufftExecD2Z(*plan, static_cast<double*>(in), wide));
    };
}

std::vector<std::complex<long double>> exact_transform(const std::vector<int>& /*lengths*/,
                                                       std::vector<std::complex<long double>> /*points*/) {
    return {};
}

std::vector<Call> sparse_calls(const CompressedRows& matrix, float* x, float* out, CUstream_st* stream) {
    static constexpr float one = 1, zero = 0;
    const auto rows = static_cast<std::int64_t>(matrix.rows);
    cusparseHandle_t handle = nullptr;
    cusparseDnVecDescr_t from = nullptr, to = nullptr;
    check(cusparseCreate(&handle));
    check(cusparseSetStream(handle, stream));
    check(cusparseCreateDnVec(&from, rows, x, CUDA_R_32F));
    check(cusparseCreateDnVec(&to, rows, out, CUDA_R_32F));
    std::vector<Call> calls;
    for (const cusparseSpMVAlg_t algorithm : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
        cusparseSpMatDescr_t own = nullptr;
        check(cusparseCreateCsr(&own, rows, rows, static_cast<std::int64_t>(matrix.entries), matrix.offsets,
                                matrix.columns, matrix.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
        const auto with_product = [=](auto function, auto last) {
            check(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, own, from, &zero, to, CUDA_R_32F, algorithm,
                           last));
        };
        std::size_t bytes = 0;
        void* scratch = nullptr;
        with_product(cusparseSpMV_bufferSize, &bytes);
        check(cudaMalloc(&scratch, bytes));
        with_product(cusparseSpMV_preprocess, scratch);
        calls.emplace_back([=] { with_product(cusparseSpMV, scratch); });
    }
    return calls;
}

}  // namespace bench
