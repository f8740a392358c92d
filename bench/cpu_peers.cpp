// Compiled with -O3 -march=native.
#include "cpu_peers.hpp"

#include <algorithm>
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

std::size_t standard_copy_odd(std::span<const std::uint32_t> x, std::uint32_t* out) {
    return static_cast<std::size_t>(std::copy_if(std::execution::par_unseq, x.begin(), x.end(), out,
                                                 [](std::uint32_t word) { return word % 2 != 0; }) -
                                    out);
}

std::size_t standard_min_element(std::span<const float> x) {
    return static_cast<std::size_t>(std::min_element(std::execution::par_unseq, x.begin(), x.end()) - x.begin());
}

void standard_stable_sort(std::span<KeyAndValue> pairs) {
    std::stable_sort(std::execution::par_unseq, pairs.begin(), pairs.end(),
                     [](KeyAndValue a, KeyAndValue b) { return a.key < b.key; });
}

}  // namespace bench::cpu
