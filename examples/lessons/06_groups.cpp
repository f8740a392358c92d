// # 6. Groups
//
// The work-items of `parallel_for` cannot talk to each other. Those of a *group* can. A group is up to about a thousand
// work-items that run together on one of the device's cores. Run this lesson with `scripts/demo 06_groups`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## A grid of groups
//
// To have groups, launch with a `Grid`, which says how many there are and how large each is. A work-item's `group_id()`
// tells which group it is in, and its `local_id()` where it is within that.
void positions() {
    Buffer<int> places(6);

    launch(Grid{.groups = 2, .group = 3}, [&] { places[global_id()] = 10 * group_id() + local_id(); });
    expect(places.to_vector() == std::vector{0, 1, 2, 10, 11, 12}, "there are two groups of three");
}

// ## Shared memory and barriers
//
// `shared<T>(n)` gives each group a small array, which all its work-items can read and write. On a GPU this *shared
// memory* is far quicker than a buffer. It lasts until the group ends.
//
// Work-items do not run in step. Before one reads what another has written, both must call `barrier()`, which waits until
// the whole group has reached it. So every work-item must reach it: never put one in a branch that only some take.
void sharing() {
    const Buffer<int> x = iota<int>(8);
    Buffer<int> y(8);

    launch(Grid{.groups = 2, .group = 4}, [&] {
        const auto board = shared<int>(4);
        board[local_id()] = x[global_id()];
        barrier();
        y[global_id()] = board[3 - local_id()];
    });
    expect(y.to_vector() == std::vector{3, 2, 1, 0, 7, 6, 5, 4}, "each group reverses its part");
}

// ## A sum by hand
//
// This is the heart of a reduction. The lower half of a group adds the upper half to its own numbers, and then half of
// those do the same, until one number is left. Groups cannot wait for each other, so each adds its total to the result
// atomically.
//
// 1,000 elements do not fill 16 groups of 64. The work-items that are left over must still reach the barriers, so they
// take part with a zero.
void summing() {
    const int n = 1000, size = 64;
    const Buffer<int> x = iota<int>(n);
    Buffer<int> total(1);

    launch(Grid{.groups = (n + size - 1) / size, .group = size}, [&] {
        const auto parts = shared<int>(size);
        const Index i = global_id(), own = local_id();
        parts[own] = select(i < n, x[i], 0);
        for (int half = size / 2; half > 0; half /= 2) {
            barrier();
            if_(own < half, [&] { parts[own] += parts[own + half]; });
        }
        if_(own == 0, [&] { atomic_add(total[0], parts[0]); });
    });
    expect(total.get(0) == sum(x), "the groups' totals add up to the sum");
}

// ## The same, ready made
//
// `group_reduce` does that for you, and gives each work-item the result. It is quicker too, because it uses *subgroups*.
// A subgroup is the work-items that really do run in step, 32 on an NVIDIA GPU, and they can pass numbers to each other
// without memory.
void ready_made() {
    const Buffer<int> x = iota<int>(128);
    Buffer<int> below_largest(128);

    launch(Grid{.groups = 2, .group = 64}, [&] {
        const Value<int> own = x[global_id()];
        below_largest[global_id()] = group_reduce(own, maximum{}) - own;
    });
    expect(below_largest.get(0) == 63 && below_largest.get(127) == 0, "each group has its maximum");
}

int main() { return run({positions, sharing, summing, ready_made}); }

// ## Try it
//
// Take the barrier out of `sharing`, and run it. It may well still pass, which is why the next lesson matters.
//
// [The language](../../docs/language.md#position-and-groups) has all that groups can do. Next:
// [the checker](07_checker.cpp).
