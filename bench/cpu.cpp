#include "cpu_peers.hpp"
#include "race.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>
#include <iostream>

namespace bench {
namespace {

using namespace kiln;
using namespace cpu;

constexpr std::size_t size = std::size_t{1} << 25, pixels = std::size_t{mandelbrot_side} * mandelbrot_side;

struct Data {
    Data() {
        std::ranges::copy(random_floats(size, 1), x.begin());
        std::ranges::copy(random_floats(size, 2), y.begin());
        // Whole numbers with a total below 2^24: a peer that adds them one by one in `float` is then right too.
        std::ranges::transform(x, steps.begin(), [](float value) { return value < 0.25F ? 1.0F : 0.0F; });
    }

    Device host = find_device("host");
    std::span<float> x = allocate<float>(size), y = allocate<float>(size), z = allocate<float>(size),
                     steps = allocate<float>(size);
    std::span<int> counts = allocate<int>(pixels);
    Span<float> kiln_x = borrow(x, host), kiln_y = borrow(y, host), kiln_z = borrow(z, host),
                kiln_steps = borrow(steps, host);
    Span<int> kiln_counts = borrow(counts, host);
    float total = 0;
};

void mandelbrot(const Span<int>& counts) {
    parallel_for(Range{mandelbrot_side, mandelbrot_side}, [&](Index column, Index row) {
        const auto cx = mandelbrot_left + cast<float>(cast<int>(column)) * mandelbrot_pixel;
        const auto cy = mandelbrot_top + cast<float>(row) * mandelbrot_pixel;
        Value<float> x = 0, y = 0;
        Value<int> count = 0;
        while_([&] { return count < mandelbrot_steps && x * x + y * y <= 4.0F; },
               [&] {
                   const auto next_x = x * x - y * y + cx;
                   y = 2.0F * x * y + cy;
                   x = next_x;
                   ++count;
               });
        counts[row * mandelbrot_side + column] = count;
    });
}

// At the set's edge a fused multiply and add changes a count, so one pixel in 200 may differ.
bool is_mandelbrot(std::span<const int> counts) {
    std::size_t different = 0, pixel = 0;
    for (int row = 0; row < mandelbrot_side; ++row)
        for (int column = 0; column < mandelbrot_side; ++column)
            if (counts[pixel++] != mandelbrot_count(column, row)) ++different;
    return different <= pixels / 200;
}

}  // namespace

std::vector<Race> cpu_races() {
    static Data data;
    std::cout << "CPU: " << data.host.selector() << '\n';
    const auto checked_by = [](auto is_right) {
        return [is_right](const Runner& runner) {
            std::ranges::fill(data.z, -1.0F);
            std::ranges::fill(data.counts, -1);
            data.total = -1;
            runner.call();
            return is_right();
        };
    };
    const auto axpy = checked_by([] { return is_axpy(data.z, data.x, data.y); });
    const auto total = checked_by([] { return is_sum(data.total, data.steps); });
    const auto scan = checked_by([] { return is_inclusive_scan(data.z, data.steps); });
    const auto picture = checked_by([] { return is_mandelbrot(data.counts); });
    return {
        {"CPU, 2^25: z = a * x + y",
         0.95,
         1,
         {"kiln", [] { data.kiln_z = axpy_factor * data.kiln_x + data.kiln_y; }, axpy},
         {{"OpenMP", [] { openmp_axpy(axpy_factor, data.x.data(), data.y.data(), data.z.data(), size); }, axpy}}},
        {"CPU, 2^25: sum",
         0.95,
         1,
         {"kiln", [] { data.total = sum(data.kiln_steps); }, total},
         {{"OpenMP", [] { data.total = openmp_sum(data.steps.data(), size); }, total},
          {"std::reduce(par_unseq)", [] { data.total = standard_sum(data.steps.data(), size); }, total}}},
        {"CPU, 2^25: inclusive scan",
         1.5,
         1,
         {"kiln", [] { inclusive_scan(data.kiln_steps, data.kiln_z); }, scan},
         {{"std::inclusive_scan(par_unseq)", [] { standard_inclusive_scan(data.steps.data(), data.z.data(), size); },
           scan}}},
        {"CPU: Mandelbrot, 1024^2, 256 steps",
         4,
         1,
         {"kiln", [] { mandelbrot(data.kiln_counts); }, picture},
         {{"OpenMP, -ffast-math", [] { openmp_mandelbrot(data.counts.data()); }, picture}}},
    };
}

}  // namespace bench
