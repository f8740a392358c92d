// What the races of conjugate gradients share.
#pragma once

#include "examples/reference/laplacian.hpp"

#include <cstddef>
#include <span>

namespace bench {

inline constexpr float solver_tolerance = 1e-6F;
inline constexpr std::size_t most_iterations = 10'000;

/// With the residual that `float` allows.
bool is_solution(const reference::Laplacian& matrix, std::span<const float> x, std::span<const float> b);

/// Of both signs.
std::vector<float> right_side(std::size_t size);

}  // namespace bench
