#pragma once

#include "bench/solvers.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <span>

namespace bench::cpu {

/// The peers get huge pages, as kiln's own buffers do. Both sides then work on this same memory.
template <class T>
std::span<T> allocate(std::size_t count) {
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    void* memory = std::aligned_alloc(huge_page, count * sizeof(T));
    if (memory == nullptr) throw std::bad_alloc();
    madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
    return {static_cast<T*>(memory), count};
}

struct alignas(16) Body {
    float x, y, z, w;
};

struct Arrays {
    std::size_t size;
    const float *x, *y, *t;
    float *z, *w;
};

constexpr std::size_t stencil_width = 8192;

/// Works on the elements from `first` up to `end`, and returns their total if it has one.
using Loop = float(const Arrays& arrays, std::size_t first, std::size_t end);
/// The same by `std::execution::par_unseq`, on all elements.
using Algorithm = float(const Arrays& arrays);

struct Work {
    Loop* loop;
    Algorithm* algorithm;
};

/// loops.cpp, as one compiler has built it. The caller's OpenMP deals out the loops, since a process can have only one.
struct Compiled {
    const char* name;
    Work axpy, sum, dot, stencil, options;
    void (*mandelbrot_row)(int row, int* counts);
    void (*move_body)(std::size_t i, std::size_t count, const Body* bodies, Body* moved, Body* velocities);
    /// `spare` has room for three vectors.
    void (*conjugate_gradients)(const reference::Laplacian& matrix, const float* b, float* x, float* spare);
};

[[gnu::visibility("default")]] extern const Compiled by_gcc_256, by_gcc_512, by_clang_256, by_clang_512;
inline constexpr std::array all_compiled{&by_gcc_256, &by_gcc_512, &by_clang_256, &by_clang_512};

struct KeyAndValue {
    std::uint32_t key, value;
};

void standard_inclusive_scan(const float* x, float* z, std::size_t size);
std::size_t standard_copy_odd(std::span<const std::uint32_t> x, std::uint32_t* out);
std::size_t standard_min_element(std::span<const float> x);
void standard_stable_sort(std::span<KeyAndValue> pairs);

}  // namespace bench::cpu
