#pragma once

#include <sys/mman.h>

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

void openmp_axpy(float a, const float* x, const float* y, float* z, std::size_t size);
float openmp_sum(const float* x, std::size_t size);
float standard_sum(const float* x, std::size_t size);
void standard_inclusive_scan(const float* x, float* z, std::size_t size);

struct KeyAndValue {
    std::uint32_t key, value;
};

std::size_t standard_copy_odd(std::span<const std::uint32_t> x, std::uint32_t* out);
std::size_t standard_min_element(std::span<const float> x);
void standard_stable_sort(std::span<KeyAndValue> pairs);

constexpr int mandelbrot_side = 1024, mandelbrot_steps = 256;
/// The picture spans -2 to 1 across, and -1.5 to 1.5 down.
constexpr float mandelbrot_left = -2.0F, mandelbrot_top = -1.5F, mandelbrot_pixel = 3.0F / mandelbrot_side;

// Static, so that each file keeps the copy that its own flags made.
static inline int mandelbrot_count(int column, int row) {
    const float cx = mandelbrot_left + static_cast<float>(column) * mandelbrot_pixel;
    const float cy = mandelbrot_top + static_cast<float>(row) * mandelbrot_pixel;
    float x = 0, y = 0;
    int count = 0;
    for (; count < mandelbrot_steps && x * x + y * y <= 4.0F; ++count) {
        const float next_x = x * x - y * y + cx;
        y = 2.0F * x * y + cy;
        x = next_x;
    }
    return count;
}

void openmp_mandelbrot(int* counts);

}  // namespace bench::cpu
