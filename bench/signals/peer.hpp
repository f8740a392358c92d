// NVIDIA's libraries or FFTW, on kiln's own memory.
#pragma once

#include <complex>
#include <functional>
#include <vector>

struct CUstream_st;

namespace bench {

using Call = std::function<void()>;

struct Transform {
    bool is_double, is_real;
    int batch;
    std::vector<int> lengths;
};

/// A square matrix.
struct CompressedRows {
    std::size_t rows, entries;
    int *offsets, *columns;
    float* values;
};

const char* peers_route();
/// It may spoil both arrays while it plans.
Call transform_call(const Transform& what, void* in, void* out, CUstream_st* stream);
/// Of one member of a batch. Nothing where the peer has no `long double`.
std::vector<std::complex<long double>> exact_transform(const std::vector<int>& lengths,
                                                       std::vector<std::complex<long double>> points);
/// One for each of the peer's algorithms.
std::vector<Call> sparse_calls(const CompressedRows& matrix, float* x, float* out, CUstream_st* stream);

}  // namespace bench
