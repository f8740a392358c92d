#include "peer.hpp"

#include <cblas.h>

#include <stdexcept>

namespace bench {
namespace {

/// A product with a vector takes the routine for that.
template <class T>
void multiply(const Multiplication& what, const T* a, const T* b, T* out, auto by_matrix, auto by_vector) {
    const int m = static_cast<int>(what.rows), k = static_cast<int>(what.depth), n = static_cast<int>(what.columns);
    const auto turn = [](bool is_transposed) { return is_transposed ? CblasTrans : CblasNoTrans; };
    const int a_pitch = what.is_a_transposed ? m : k, b_pitch = what.is_b_transposed ? k : n;
    if (n == 1)
        by_vector(CblasRowMajor, turn(what.is_a_transposed), m + k - a_pitch, a_pitch, 1, a, a_pitch, b, 1, 0, out, 1);
    else if (m == 1)
        by_vector(CblasRowMajor, turn(!what.is_b_transposed), k + n - b_pitch, b_pitch, 1, b, b_pitch, a, 1, 0, out, 1);
    else
        by_matrix(CblasRowMajor, turn(what.is_a_transposed), turn(what.is_b_transposed), m, n, k, 1, a, a_pitch, b,
                  b_pitch, 0, out, n);
}

template <class T>
std::function<void()> call_for(const Multiplication& what, const void* a, const void* b, void* out, auto by_matrix,
                               auto by_vector) {
    return [=] {
        for (std::size_t k = 0; k < what.batch; ++k)
            multiply(what, static_cast<const T*>(a) + k * what.rows * what.depth,
                     static_cast<const T*>(b) + k * what.depth * what.columns,
                     static_cast<T*>(out) + k * what.rows * what.columns, by_matrix, by_vector);
    };
}

}  // namespace

const char* peers_route() { return "host"; }

std::function<void()> peers_call(const Multiplication& what, const void* a, const void* b, void* out,
                                 CUstream_st* /*stream*/) {
    if (what.type == "float") return call_for<float>(what, a, b, out, cblas_sgemm, cblas_sgemv);
    if (what.type == "double") return call_for<double>(what, a, b, out, cblas_dgemm, cblas_dgemv);
    throw std::runtime_error("OpenBLAS has no " + what.type);
}

}  // namespace bench
