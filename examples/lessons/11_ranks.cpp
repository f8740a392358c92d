// # 11. Several ranks
//
// When the data outgrows one device, spread it over several. kiln does that through MPI, the standard library of
// clusters. Its command `mpirun -n 2 program` starts a program twice, on one machine or on two. Each of those processes
// is a *rank*, and has a device of its own.
//
// `scripts/demo 11_ranks` installs MPI, and starts two ranks. Both print, so you see each line twice.
#include "lesson.hpp"

#include <kiln/mpi.hpp>

using namespace kiln;

// ## One array, a block on each rank
//
// An `mpi::Array` is a `Buffer` of which each rank holds one block. Its size and its indices are those of the whole.
//
// There is one rule: every rank makes the same calls, in the same order. An expression or a `parallel_for` then works on
// the rank's own block. A reduction also exchanges the ranks' totals, so that each gets the answer.
void blocks() {
    mpi::Array<int> x = iota<int>(1000), y(1000);
    std::cout << "this rank has " << mpi::local(x).size() << " from " << mpi::offset(x) << " on\n";

    y = 2 * x;
    parallel_for(y.size(), [&](Index i) { y[i] -= i; });
    expect(equal(x, y), "i is the index in the whole array");
    expect(sum(y) == 499'500, "every rank gets the sum of all blocks");

    sort(y, std::greater{});
    expect(y.get(0) == 999, "a sort moves elements between the ranks");
}

// ## Halos
//
// At the end of its block, a stencil needs elements that another rank has. A *halo* is room for copies of those. Say how
// far your stencil reaches, and kiln fills the halos before each kernel that needs them.
//
// With two ranks, this drop of ink starts in the first element of the second block.
void halos() {
    mpi::Array<float> ink(100, {.halo = 1}), next = ink.clone();
    ink.set(50, 16.0f);

    for (int step = 0; step < 2; ++step) {
        next = (shifted(ink, -1, 0.0f) + 2 * ink + shifted(ink, 1, 0.0f)) * 0.25f;
        std::swap(ink, next);
    }
    expect(ink.slice(48, 5).to_vector() == std::vector<float>{1, 4, 6, 4, 1}, "the ink crosses over");
}

// ## The same bits on any number of ranks
//
// A floating sum rounds at each addition, so its last bits depend on the order, and thus on the number of ranks. A
// `Plan` is an algorithm's optional last argument. With `reproducible` in it, the sum is exact and is rounded only once.
void same_bits() {
    const mpi::Array<float> spread = uniform<float>(10'000, 1);
    const Buffer<float> whole = uniform<float>(10'000, 1);

    const Plan exactly{.reproducible = true};
    expect(sum(spread, exactly) == sum(whole, exactly), "the ranks get the bits of one device");
}

// Your program starts and ends MPI itself. `mpi::device()` gives each rank on a machine a GPU of its own, as far as they
// go round.
int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    mpi::device();
    const int status = run({blocks, halos, same_bits});
    if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
}

// ## Try it
//
// Start it with three ranks: `mpirun --oversubscribe -n 3 build/default/examples/11_ranks`.
//
// [Several devices](../../docs/mpi.md) says what each call sends. That was the last lesson. The
// [examples](../../docs/examples.md) are whole programs, and [Installing](../../docs/installing.md) shows how to start
// one of your own.
