#pragma once

#include "reference.hpp"

namespace reference {

/// The vorticity after so many steps, with transforms by their definition.
Doubles fluid(const Floats& start, std::size_t side, std::size_t steps, double time_step, double viscosity);
/// Of three channels. The levels are not rounded.
Doubles sharpened_and_turned(const std::vector<std::uint8_t>& bytes, std::size_t width, std::size_t height,
                             double angle);

}  // namespace reference
