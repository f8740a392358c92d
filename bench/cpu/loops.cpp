// The build compiles this with each compiler and width, at -O3 -march=native -ffast-math, into a library of its own.
#include "bench/formulas.hpp"
#include "examples/reference/nbody.hpp"
#include "peers.hpp"

#include <boost/preprocessor/stringize.hpp>

#include <algorithm>
#include <execution>
#include <numeric>
#include <utility>
#include <vector>

namespace bench::cpu {
namespace {

using std::execution::par_unseq;

float axpy(const Arrays& a, std::size_t first, std::size_t end) {
    const float *x = a.x, *y = a.y;
    float* z = a.z;
#pragma omp simd
    for (std::size_t i = first; i < end; ++i) z[i] = axpy_factor * x[i] + y[i];
    return 0;
}

float sum(const Arrays& a, std::size_t first, std::size_t end) { return std::accumulate(a.x + first, a.x + end, 0.0F); }

float dot(const Arrays& a, std::size_t first, std::size_t end) {
    return std::inner_product(a.x + first, a.x + end, a.y + first, 0.0F);
}

float stencil(const Arrays& a, std::size_t first, std::size_t end) {
    constexpr std::size_t last = stencil_width - 1;
    for (std::size_t start = first; start < end; start += stencil_width) {
        const float *row = a.x + start, *above = start > 0 ? row - stencil_width : row,
                    *below = start + stencil_width < a.size ? row + stencil_width : row;
        float* out = a.z + start;
        out[0] = 0.25F * (above[0] + below[0] + row[0] + row[1]);
#pragma omp simd
        for (std::size_t i = 1; i < last; ++i) out[i] = 0.25F * (above[i] + below[i] + row[i - 1] + row[i + 1]);
        out[last] = 0.25F * (above[last] + below[last] + row[last - 1] + row[last]);
    }
    return 0;
}

float options(const Arrays& a, std::size_t first, std::size_t end) {
#pragma omp simd
    for (std::size_t i = first; i < end; ++i) option::prices(a.x[i], a.y[i], a.t[i], a.z[i], a.w[i]);
    return 0;
}

/// For what has no standard algorithm of its own: `for_each` over stretches.
template <Loop* loop>
float by_rows(const Arrays& a) {
    std::vector<std::size_t> rows(a.size / stencil_width);
    std::iota(rows.begin(), rows.end(), 0);
    std::for_each(std::execution::par, rows.begin(), rows.end(),
                  [&](std::size_t row) { loop(a, row * stencil_width, (row + 1) * stencil_width); });
    return 0;
}

float standard_axpy(const Arrays& a) {
    std::transform(par_unseq, a.x, a.x + a.size, a.y, a.z, [](float x, float y) { return axpy_factor * x + y; });
    return 0;
}

float standard_sum(const Arrays& a) { return std::reduce(par_unseq, a.x, a.x + a.size); }
float standard_dot(const Arrays& a) { return std::transform_reduce(par_unseq, a.x, a.x + a.size, a.y, 0.0F); }

void mandelbrot_row(int row, int* counts) {
#pragma omp simd
    for (int column = 0; column < mandelbrot_side; ++column)
        counts[row * mandelbrot_side + column] = mandelbrot_count(column, row);
}

void conjugate_gradients(const reference::Laplacian& matrix, const float* b, float* x, float* spare) {
    const std::size_t size = matrix.offsets.size() - 1;
    const int *offsets = matrix.offsets.data(), *columns = matrix.columns.data();
    const float* entries = matrix.entries.data();
    float *r = spare, *p = r + size, *q = p + size;
    for (std::size_t i = 0; i < size; ++i) x[i] = 0, r[i] = p[i] = b[i];
    float norm = std::inner_product(b, b + size, b, 0.0F);
    const float small_enough = solver_tolerance * solver_tolerance * norm;
    for (std::size_t made = 0; made < most_iterations && norm > small_enough; ++made) {
        for (std::size_t row = 0; row < size; ++row) {
            float total = 0;
            for (int k = offsets[row]; k < offsets[row + 1]; ++k) total += entries[k] * p[columns[k]];
            q[row] = total;
        }
        const float step = norm / std::inner_product(p, p + size, q, 0.0F);
        float next_norm = 0;
#pragma omp simd reduction(+ : next_norm)
        for (std::size_t i = 0; i < size; ++i) {
            x[i] += step * p[i];
            r[i] -= step * q[i];
            next_norm += r[i] * r[i];
        }
        const float kept = next_norm / std::exchange(norm, next_norm);
#pragma omp simd
        for (std::size_t i = 0; i < size; ++i) p[i] = r[i] + kept * p[i];
    }
}

}  // namespace

const Compiled BENCH_COMPILED{BOOST_PP_STRINGIZE(BENCH_COMPILED), {axpy, standard_axpy}, {sum, standard_sum}, {dot, standard_dot}, {stencil, by_rows<stencil>},
    {options, by_rows<options>}, mandelbrot_row, nbody::plain_step<Body>, conjugate_gradients};

}  // namespace bench::cpu
