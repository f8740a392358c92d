// NVIDIA's libraries on CUDA's memory. No call allocates, and only one that returns a count waits.
#pragma once

#include "bench/formulas.hpp"

#include <cstddef>
#include <functional>
#include <memory>

namespace bench::nvidia {

std::shared_ptr<void> allocate(std::size_t bytes);
std::shared_ptr<void> allocate_pinned(std::size_t bytes);
/// In any direction. It does not wait if the host's side is pinned.
void copy(void* to, const void* from, std::size_t bytes);
void set_all_bits(void* array, std::size_t bytes);
void wait();

/// With `element<T>(i, seed)`, or for the seed 0 with `i`.
template <class T>
void fill(T* array, int size, std::uint64_t seed);

template <class T>
struct Streams {
    static void axpy(const T* x, const T* y, T* z, int size);
    static void sum(const T* x, T* total, int size);
    static void dot(const T* x, const T* y, T* total, int size);
    static void scan(const T* x, T* z, int size);
    static std::size_t copy_lower_half(const T* x, T* z, int size);
    static void histogram(const T* x, std::uint32_t* counts, int size);
};

/// Without `values` it sorts keys alone. The result ends in the first arrays, as the number of passes is even.
template <class Key>
void sort(Key* keys, Key* other_keys, Key* values, Key* other_values, int size);

/// Makes a graph of so many launches of `x = x / 2 + 1`, and gives what launches that.
std::function<void()> graph_of_steps(float* x, int size, int steps);

void scan_affine(const Affine* x, Affine* z, int size);

struct Moments {
    float low, high, sum, squares;
};

/// `spare` has room for five arrays.
struct Pipeline {
    void options_by_steps() const;
    void options_fused() const;
    /// Of `x * y + t`.
    Moments moments_by_steps() const;
    Moments moments_fused() const;
    float sum_of_lower_half_by_steps() const;
    float sum_of_lower_half_fused() const;

    int size;
    const float *x, *y, *t;
    float *calls, *puts, *spare;
};

}  // namespace bench::nvidia
