#include "bench/gpu/cuda_calls.hpp"
#include "peer.hpp"

namespace bench {
namespace {

cublasHandle_t make_handle(cudaStream_t stream) {
    constexpr std::size_t recommended_for_hopper = std::size_t{32} << 20;
    cublasHandle_t handle = nullptr;
    void* workspace = nullptr;
    check(cublasCreate(&handle));
    check(cublasSetStream(handle, stream));
    check(cudaMalloc(&workspace, recommended_for_hopper));
    check(cublasSetWorkspace(handle, workspace, recommended_for_hopper));
    return handle;
}

/// Its matrices lie column by column, so it computes the transposed product.
template <class Total>
std::function<void()> call_for(cublasHandle_t handle, const Multiplication& what, cudaDataType type,
                               cublasComputeType_t sums, const void* a, const void* b, void* out) {
    const int m = static_cast<int>(what.rows), k = static_cast<int>(what.depth), n = static_cast<int>(what.columns),
              batch = static_cast<int>(what.batch), a_pitch = what.is_a_transposed ? m : k,
              b_pitch = what.is_b_transposed ? k : n;
    const cublasOperation_t of_a = what.is_a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                            of_b = what.is_b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    return [=] {
        const Total one = 1, zero = 0;
        check(batch == 1 ? cublasGemmEx(handle, of_b, of_a, n, m, k, &one, b, type, b_pitch, a, type, a_pitch, &zero,
                                        out, type, n, sums, CUBLAS_GEMM_DEFAULT)
                         : cublasGemmStridedBatchedEx(handle, of_b, of_a, n, m, k, &one, b, type, b_pitch, 1LL * k * n,
                                                      a, type, a_pitch, 1LL * m * k, &zero, out, type, n, 1LL * m * n,
                                                      batch, sums, CUBLAS_GEMM_DEFAULT));
    };
}

}  // namespace

const char* peers_route() { return "cuda"; }

std::function<void()> peers_call(const Multiplication& what, const void* a, const void* b, void* out,
                                 CUstream_st* stream) {
    static const cublasHandle_t handle = make_handle(stream);
    if (what.type == "double") return call_for<double>(handle, what, CUDA_R_64F, CUBLAS_COMPUTE_64F, a, b, out);
    const cudaDataType type = what.type == "float" ? CUDA_R_32F : what.type == "half" ? CUDA_R_16F : CUDA_R_16BF;
    return call_for<float>(handle, what, type, CUBLAS_COMPUTE_32F, a, b, out);
}

}  // namespace bench
