#include "solvers.hpp"

#include "answers.hpp"

namespace bench {

bool is_solution(const reference::Laplacian& matrix, std::span<const float> x, std::span<const float> b) {
    const auto squared_residual = [&](std::size_t row) {
        double rest = b[row];
        for (auto k = static_cast<std::size_t>(matrix.offsets[row]);
             k < static_cast<std::size_t>(matrix.offsets[row + 1]); ++k)
            rest -= double{matrix.entries[k]} * x[static_cast<std::size_t>(matrix.columns[k])];
        return rest * rest;
    };
    return total_of(b.size(), squared_residual) <=
           1e-7 * total_of(b.size(), [&](std::size_t row) { return b[row] * b[row]; });
}

std::vector<float> right_side(std::size_t size) {
    std::vector<float> b = random_floats(size, 1);
    for (float& each : b) each -= 0.5F;
    return b;
}

}  // namespace bench
