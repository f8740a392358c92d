// The blocks of docs/mpi.md are only compiled, since the first needs a cluster's memory.
#include "mpi_1.inc"

auto hits_of(const auto& x, const auto& y) {
#include "mpi_2.inc"
    return hits;
}

auto hits() { return hits_of(uniform<float>(100, 1), uniform<float>(100, 2)); }

void stencil(std::size_t width, std::size_t height) {
#include "mpi_3.inc"
}
