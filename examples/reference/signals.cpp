#include "signals.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <valarray>

namespace reference {
namespace {

using Complex = std::complex<double>;
using Field = std::valarray<Complex>;

// Each round transforms the rows, and makes them columns.
Field transformed(Field points, std::size_t side, bool is_inverse) {
    Field roots(side);
    for (std::size_t k = 0; k < side; ++k)
        roots[k] = std::polar(is_inverse ? 1 / double(side) : 1,
                              (is_inverse ? 2 : -2) * std::numbers::pi * double(k) / double(side));
    for (int round = 0; round < 2; ++round) {
        Field next(points.size());
        for (std::size_t i = 0; i < next.size(); ++i)
            for (std::size_t j = 0; j < side; ++j) next[i] += points[i % side * side + j] * roots[i / side * j % side];
        points = next;
    }
    return points;
}

}  // namespace

Doubles fluid(const Floats& start, std::size_t side, std::size_t steps, double time_step, double viscosity) {
    Field state(start.size()), by_x = state, by_y = state, to_stream = state, kept_step = state, decay = state;
    const auto wave = [&](std::size_t k) { return double(k) - (2 * k > side ? double(side) : 0); };
    for (std::size_t i = 0; i < state.size(); ++i) {
        const double kx = wave(i % side), ky = wave(i / side), square = kx * kx + ky * ky;
        state[i] = start[i];
        by_x[i] = {0, kx};
        by_y[i] = {0, ky};
        to_stream[i] = 1 / std::max(square, 1.0);
        kept_step[i] = i > 0 && 3 * std::max(std::abs(kx), std::abs(ky)) < double(side) ? time_step : 0;
        decay[i] = std::exp(-viscosity * time_step * square);
    }
    const auto values = [&](const Field& spectrum) { return transformed(spectrum, side, true); };
    const auto change = [&](const Field& own) -> Field {
        const Field stream = own * to_stream;
        return kept_step *
               transformed(values(by_x * stream) * values(by_y * own) - values(by_y * stream) * values(by_x * own),
                           side, false);
    };
    state = transformed(state, side, false);
    for (std::size_t step = 0; step < steps; ++step)
        state = Field((state + change(state + change(state) / Complex(2))) * decay);
    Doubles vorticity;
    for (const Complex& each : values(state)) vorticity.push_back(each.real());
    return vorticity;
}

Doubles sharpened_and_turned(const std::vector<std::uint8_t>& bytes, std::size_t width, std::size_t height,
                             double angle) {
    const double right = double(width - 1), bottom = double(height - 1);
    Doubles levels;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        const auto level = [&](double x, double y) -> double {
            return bytes[(std::size_t(std::clamp(y, 0.0, bottom)) * width + std::size_t(std::clamp(x, 0.0, right))) *
                             3 +
                         i % 3];
        };
        const std::size_t row = i / 3 / width, column = i / 3 % width;
        const Complex middle(right / 2, bottom / 2),
            place = middle + (Complex(double(column), double(row)) - middle) * std::polar(1.0, angle);
        double total = 0;
        for (const double y : {std::floor(place.imag()), std::floor(place.imag()) + 1})
            for (const double x : {std::floor(place.real()), std::floor(place.real()) + 1})
                if (x >= 0 && x <= right && y >= 0 && y <= bottom)
                    total += (1 - std::abs(x - place.real())) * (1 - std::abs(y - place.imag())) *
                             (5 * level(x, y) - level(x - 1, y) - level(x + 1, y) - level(x, y - 1) - level(x, y + 1));
        levels.push_back(std::clamp(total, 0.0, 255.0));
    }
    return levels;
}

}  // namespace reference
