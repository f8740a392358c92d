// Compiled with -O3 -march=native -ffast-math.
#include "cpu_peers.hpp"

namespace bench::cpu {

void openmp_mandelbrot(int* counts) {
#pragma omp parallel for schedule(dynamic)
    for (int row = 0; row < mandelbrot_side; ++row) {
#pragma omp simd
        for (int column = 0; column < mandelbrot_side; ++column)
            counts[row * mandelbrot_side + column] = mandelbrot_count(column, row);
    }
}

}  // namespace bench::cpu
