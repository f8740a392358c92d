#include "cuda_calls.hpp"
#include "solver_peers.hpp"

namespace bench {
namespace {

struct Scalars {
    float one = 1, zero = 0, norm, next_norm, curvature, step, step_back, kept;
};

__global__ void find_step(Scalars* s) {
    s->step = s->curvature > 0 ? s->norm / s->curvature : 0;
    s->step_back = -s->step;
}

__global__ void find_kept(Scalars* s) {
    s->kept = s->norm > 0 ? s->next_norm / s->norm : 0;
    s->norm = s->next_norm;
}

}  // namespace

struct GpuSolverPeer::State {
    void iterate() {
        check(cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &s->one, matrix, from, &s->zero, to, CUDA_R_32F,
                           algorithm, raw(scratch)));
        check(cublasSdot(dense, size, raw(p), 1, raw(q), 1, &s->curvature));
        find_step<<<1, 1, 0, stream>>>(s);
        check(cublasSaxpy(dense, size, &s->step, raw(p), 1, raw(x), 1));
        check(cublasSaxpy(dense, size, &s->step_back, raw(q), 1, raw(r), 1));
        check(cublasSdot(dense, size, raw(r), 1, raw(r), 1, &s->next_norm));
        find_kept<<<1, 1, 0, stream>>>(s);
        // One call for p = kept * p + r.
        check(cublasSgeam(dense, CUBLAS_OP_N, CUBLAS_OP_N, size, 1, &s->kept, raw(p), size, &s->one, raw(r), size,
                          raw(p), size));
    }

    float read_norm() {
        float norm = 0;
        check(cudaMemcpyAsync(&norm, &s->norm, sizeof norm, cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
        return norm;
    }

    static constexpr cusparseSpMVAlg_t algorithm = CUSPARSE_SPMV_CSR_ALG1;

    int iterations_per_look;
    thrust::device_vector<int> offsets, columns;
    thrust::device_vector<float> entries, b, x = b, r = b, p = b, q = b;
    int size = static_cast<int>(b.size());
    thrust::device_vector<Scalars> scalars = std::vector<Scalars>(1);
    Scalars* s = raw(scalars);
    thrust::device_vector<char> scratch, workspace = thrust::device_vector<char>(32 << 20);
    cudaStream_t stream = cudaStreamPerThread;
    cusparseHandle_t sparse = nullptr;
    cublasHandle_t dense = nullptr;
    cusparseSpMatDescr_t matrix = nullptr;
    cusparseDnVecDescr_t from = nullptr, to = nullptr;
    cudaGraphExec_t graph = nullptr;
};

GpuSolverPeer::GpuSolverPeer(const reference::Laplacian& matrix, const std::vector<float>& b, int iterations_per_look)
    : state_(new State{iterations_per_look, matrix.offsets, matrix.columns, matrix.entries, b}) {
    State& s = *state_;
    check(cusparseCreate(&s.sparse));
    check(cusparseSetStream(s.sparse, s.stream));
    check(cusparseSetPointerMode(s.sparse, CUSPARSE_POINTER_MODE_DEVICE));
    check(cublasCreate(&s.dense));
    check(cublasSetStream(s.dense, s.stream));
    check(cublasSetWorkspace(s.dense, raw(s.workspace), s.workspace.size()));
    check(cublasSetPointerMode(s.dense, CUBLAS_POINTER_MODE_DEVICE));
    check(cusparseCreateDnVec(&s.from, s.size, raw(s.p), CUDA_R_32F));
    check(cusparseCreateDnVec(&s.to, s.size, raw(s.q), CUDA_R_32F));
    check(cusparseCreateCsr(&s.matrix, s.size, s.size, static_cast<std::int64_t>(s.entries.size()), raw(s.offsets),
                            raw(s.columns), raw(s.entries), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    const auto with_product = [&](auto function, auto last) {
        check(function(s.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &s.s->one, s.matrix, s.from, &s.s->zero, s.to,
                       CUDA_R_32F, State::algorithm, last));
    };
    std::size_t bytes = 0;
    with_product(cusparseSpMV_bufferSize, &bytes);
    s.scratch.resize(bytes);
    with_product(cusparseSpMV_preprocess, raw(s.scratch));
    s.iterate();
    if (iterations_per_look == 1) return;
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(s.stream, cudaStreamCaptureModeRelaxed));
    for (int k = 0; k < iterations_per_look; ++k) s.iterate();
    check(cudaStreamEndCapture(s.stream, &graph));
    check(cudaGraphInstantiate(&s.graph, graph));
    check(cudaGraphDestroy(graph));
}

GpuSolverPeer::~GpuSolverPeer() {
    if (state_->graph != nullptr) cudaGraphExecDestroy(state_->graph);
    cusparseDestroySpMat(state_->matrix);
    cusparseDestroyDnVec(state_->from);
    cusparseDestroyDnVec(state_->to);
    cusparseDestroy(state_->sparse);
    cublasDestroy(state_->dense);
}

void GpuSolverPeer::solve(float tolerance, std::size_t most_iterations) {
    State& s = *state_;
    check(cudaMemsetAsync(raw(s.x), 0, s.x.size() * sizeof(float), s.stream));
    for (float* copy : {raw(s.r), raw(s.p)}) check(cublasScopy(s.dense, s.size, raw(s.b), 1, copy, 1));
    check(cublasSdot(s.dense, s.size, raw(s.b), 1, raw(s.b), 1, &s.s->norm));
    const float small_enough = tolerance * tolerance * s.read_norm();
    for (std::size_t made = 0; made < most_iterations; made += s.iterations_per_look) {
        if (s.graph != nullptr) check(cudaGraphLaunch(s.graph, s.stream));
        else s.iterate();
        if (s.read_norm() <= small_enough) break;
    }
}

std::vector<float> GpuSolverPeer::solution() const {
    std::vector<float> x(state_->x.size());
    thrust::copy(state_->x.begin(), state_->x.end(), x.begin());
    return x;
}

}  // namespace bench
