#pragma once

#include <cstddef>

namespace bench::cpu {

struct alignas(16) Body {
    float x, y, z, w;
};

/// Moves body `i`.
using NbodyPeer = void(std::size_t i, std::size_t count, const Body* bodies, Body* moved, Body* velocities);

NbodyPeer nbody_by_gcc_256, nbody_by_gcc_512, nbody_by_clang_256, nbody_by_clang_512;

}  // namespace bench::cpu
