// The n-body simulation in plain C++.
#pragma once

#include <cmath>
#include <cstddef>

namespace nbody {

constexpr float time_step = 0.001F, softening_squared = 0.00125F, damping = 0.9995F;

/// Moves body `i`. `Body` has the members x, y, z and w. Static, so that each file keeps the copy that its own flags
/// made.
template <class Body>
static void plain_step(std::size_t i, std::size_t count, const Body* bodies, Body* moved, Body* velocities) {
    const Body own = bodies[i];
    float ax = 0, ay = 0, az = 0;
    for (std::size_t j = 0; j < count; ++j) {
        const float x = bodies[j].x - own.x, y = bodies[j].y - own.y, z = bodies[j].z - own.z;
        const float inverse = 1 / std::sqrt(x * x + y * y + z * z + softening_squared);
        const float pull = bodies[j].w * inverse * inverse * inverse;
        ax += x * pull;
        ay += y * pull;
        az += z * pull;
    }
    Body& v = velocities[i];
    v = {(v.x + ax * time_step) * damping, (v.y + ay * time_step) * damping, (v.z + az * time_step) * damping, 0.0F};
    moved[i] = {own.x + v.x * time_step, own.y + v.y * time_step, own.z + v.z * time_step, own.w};
}

}  // namespace nbody
