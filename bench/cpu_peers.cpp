// Compiled with -O3 -march=native.
#include "cpu_peers.hpp"

#include <execution>
#include <numeric>

namespace bench::cpu {

void openmp_axpy(float a, const float* x, const float* y, float* z, std::size_t size) {
#pragma omp parallel for simd schedule(static)
    for (std::size_t i = 0; i < size; ++i) z[i] = a * x[i] + y[i];
}

float openmp_sum(const float* x, std::size_t size) {
    float total = 0;
#pragma omp parallel for simd schedule(static) reduction(+ : total)
    for (std::size_t i = 0; i < size; ++i) total += x[i];
    return total;
}

float standard_sum(const float* x, std::size_t size) { return std::reduce(std::execution::par_unseq, x, x + size); }

void standard_inclusive_scan(const float* x, float* z, std::size_t size) {
    std::inclusive_scan(std::execution::par_unseq, x, x + size, z);
}

}  // namespace bench::cpu
