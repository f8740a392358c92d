// The build compiles this with each compiler, and gives the function that one's name.
#include "nbody_peer.hpp"

#include "examples/reference/nbody.hpp"

namespace bench::cpu {

void nbody_peer(std::size_t i, std::size_t count, const Body* bodies, Body* moved, Body* velocities) {
    nbody::plain_step(i, count, bodies, moved, velocities);
}

}  // namespace bench::cpu
