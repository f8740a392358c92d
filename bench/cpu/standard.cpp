// Compiled with -O3 -march=native.
#include "peers.hpp"

#include <algorithm>
#include <execution>
#include <numeric>

namespace bench::cpu {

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
