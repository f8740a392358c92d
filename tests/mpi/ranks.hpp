// Each case runs on all ranks, and compares a spread array with a buffer that holds all of it on the same device.
#pragma once

#include "tests/support/support.hpp"

#include <kiln/mpi.hpp>

#include <numeric>

namespace kiln::test {

using Ints = std::vector<int>;

int own_rank(MPI_Comm communicator = MPI_COMM_WORLD);
int rank_count();

/// With empty ranks, with uneven blocks, and with several groups on each rank.
std::vector<std::size_t> spread_sizes();

/// `work` gets a function that makes an array from a vector, first a buffer and then a spread one. It returns a vector.
template <class Work>
void check_against_one_device(const Work& work, const mpi::Spread& spread = {}) {
    const auto expected = work([]<class T>(const std::vector<T>& values) { return Buffer<T>(values); });
    CHECK_SAME(work([&]<class T>(const std::vector<T>& values) { return mpi::Array<T>(values, spread); }), expected);
}

template <class Body>
void for_each_size(const Body& body) {
    for (const std::size_t size : spread_sizes()) {
        CAPTURE(size);
        body(size);
    }
}

/// Messages sent and collectives entered by this rank so far.
std::size_t communications();
/// `stats().launches`, when this rank last began to wait for its halos.
std::uint64_t launches_at_last_wait();

}  // namespace kiln::test
