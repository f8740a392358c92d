// One step of the n-body simulation. A body is its position, and its mass in `w`.
#pragma once

#include "reference/nbody.hpp"

#include <kiln/kiln.hpp>

namespace nbody {

using namespace kiln;

/// The acceleration that `other` gives `own`.
inline Value<float3> pull(Value<float4> other, const Value<float4>& own) {
    const auto offset = swizzle<0, 1, 2>(other - own);
    const auto inverse = rsqrt(offset.x * offset.x + (offset.y * offset.y + (offset.z * offset.z + softening_squared)));
    return offset * (other.w * inverse * (inverse * inverse));
}

/// The group takes the bodies a block at a time through shared memory, and each work-item sums their pull on its own.
/// `block` is a multiple of 32, plain or traced.
void step_in_blocks(const GlobalSpan<const float4>& bodies, const GlobalPointer<float4>& moved,
                    const GlobalPointer<float4>& velocities, const SharedPointer<float4>& tile, const auto& block) {
    constexpr int unrolled = 32;
    const Index i = global_id(), last = bodies.size() - 1;
    const Value<float4> own = bodies[min(i, last)];
    Value<float3> acceleration;
    for (const Index first : range(0, bodies.size(), block)) {
        const Index j = first + local_id();
        tile[local_id()] = select(j <= last, bodies[min(j, last)], float4(0));
        barrier();
        for (const Index k : range(0, block, unrolled))
            for (int next = 0; next < unrolled; ++next) acceleration += pull(tile[k + next], own);
        barrier();
    }
    if_(i <= last, [&] {
        velocities[i] =
            (velocities[i] + make<float4>(acceleration.x, acceleration.y, acceleration.z, 0) * time_step) * damping;
        moved[i] = own + velocities[i] * time_step;
    });
}

using Step = std::function<void(const Buffer<float4>& bodies, Buffer<float4>& moved, Buffer<float4>& velocities)>;

inline Grid grid_for(std::size_t bodies, std::size_t block) {
    return {.groups = (bodies + block - 1) / block, .group = block};
}

inline Step with_traced_block(std::size_t block) {
    const Kernel kernel{
        [block](GlobalSpan<const float4> bodies, GlobalPointer<float4> moved, GlobalPointer<float4> velocities) {
            step_in_blocks(bodies, moved, velocities, shared<float4>(block), block);
        },
        {.math = Math::fast}};
    return [=](const auto& bodies, auto& moved, auto& velocities) {
        launch(grid_for(bodies.size(), block), kernel, bodies, moved, velocities);
    };
}

inline Step with_launched_block(std::size_t block) {
    static const Kernel kernel{
        [](GlobalSpan<const float4> bodies, GlobalPointer<float4> moved, GlobalPointer<float4> velocities,
           SharedPointer<float4> tile) { step_in_blocks(bodies, moved, velocities, tile, group_size()); },
        {.math = Math::fast}};
    return [=](const auto& bodies, auto& moved, auto& velocities) {
        launch(grid_for(bodies.size(), block), kernel, bodies, moved, velocities, shared_size<float4>(block));
    };
}

}  // namespace nbody
