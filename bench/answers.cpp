#include "answers.hpp"

#include "examples/reference/nbody.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

namespace bench {

std::vector<float> random_floats(std::size_t size, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<float> values(size);
    std::ranges::generate(values, [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; });
    return values;
}

Words random_words(std::size_t size, unsigned seed) {
    Words words(size);
    std::ranges::generate(words,
                          [random = std::mt19937(seed)]() mutable { return static_cast<std::uint32_t>(random()); });
    return words;
}

bool is_product(std::span<const float> c, std::span<const float> a, std::span<const float> b, std::size_t side) {
    constexpr std::size_t stride = 251;
    for (std::size_t i = 0; i < c.size(); i += stride) {
        double exact = 0;
        for (std::size_t k = 0; k < side; ++k) exact += double{a[i / side * side + k]} * b[k * side + i % side];
        if (!(std::abs(c[i] - exact) <= 1e-5 * exact)) return false;
    }
    return true;
}

bool is_nbody_step(std::span<const float> velocities, std::span<const float> bodies) {
    constexpr std::size_t stride = 4 * std::size_t{61};
    for (std::size_t i = 0; i < bodies.size(); i += stride) {
        std::array<double, 3> exact{};
        double scale = 0;
        for (std::size_t j = 0; j < bodies.size(); j += 4) {
            const std::array<double, 3> offset{bodies[j] - bodies[i], bodies[j + 1] - bodies[i + 1],
                                               bodies[j + 2] - bodies[i + 2]};
            const double squared =
                std::inner_product(offset.begin(), offset.end(), offset.begin(), double{nbody::softening_squared});
            const double pull = bodies[j + 3] * std::pow(squared, -1.5) * nbody::time_step * nbody::damping;
            for (std::size_t k = 0; k < 3; ++k) exact[k] += offset[k] * pull;
            scale += std::sqrt(squared) * pull;
        }
        for (std::size_t k = 0; k < 3; ++k)
            if (!(std::abs(velocities[i + k] - exact[k]) <= 1e-4 * scale)) return false;
    }
    return true;
}

}  // namespace bench
