// One step of the n-body simulation, with the bodies spread over ranks.
#pragma once

#include "nbody_kernels.hpp"

#include <kiln/mpi.hpp>

namespace nbody {

/// `Bodies` is a `Buffer` or an `mpi::Array`. `others` are on this rank's device.
template <BufferOrSpan Bodies>
void add_pull_of(const Span<const float4>& others, const Bodies& bodies, Bodies& velocities) {
    const auto count = static_cast<std::int64_t>(others.size());
    parallel_for(bodies.size(),
                 [&](Index i) {
                     const Value<float4> own = bodies[i];
                     Value<float3> acceleration;
                     for (const Index j : range(count)) acceleration += pull(others[j], own);
                     velocities[i] += make<float4>(acceleration.x, acceleration.y, acceleration.z, 0) * time_step;
                 },
                 {.math = Math::fast});
}

template <BufferOrSpan Bodies>
void move(Bodies& bodies, Bodies& velocities) {
    bodies += store(velocities, velocities * damping) * time_step;
}

/// Each rank's bodies visit every other rank, so none holds more than its own and one block.
inline void step_over_ranks(mpi::Array<float4>& bodies, mpi::Array<float4>& velocities) {
    for_each_block(bodies,
                   [&](const Span<const float4>& others, std::size_t) { add_pull_of(others, bodies, velocities); });
    nbody::move(bodies, velocities);
}

}  // namespace nbody
