// # 2. Algorithms
//
// In an expression each element is computed alone. Sums, searches and sorts need the elements to meet, which is hard to
// do quickly on thousands of cores. kiln has them ready, under the names of the standard library. Each takes a whole
// array where that takes two iterators. Run this lesson with `scripts/demo 02_algorithms`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## Reductions
//
// A *reduction* combines all elements into one value, as `sum` and `max` do. Its input can be an expression, which
// fuses into it. So the distance below needs no array of differences.
//
// `reduce` takes a first value and an operator of your choice. The device combines many parts at once, and then their
// totals. So the operator must be *associative*: `(a op b) op c` must equal `a op (b op c)`.
void reductions() {
    const Buffer<int> x{1, 2, 3, 4}, y{4, 3, 2, 1};

    expect(sum(x) == 10 && max(x) == 4, "sum and max return one number");
    expect(sum(abs(x - y)) == 8, "a reduction takes an expression");
    expect(sum(x > y) == 2, "a sum of comparisons counts");

    const auto times = [](auto a, auto b) { return a * b; };
    expect(reduce(x, 1, times) == 24, "reduce takes any associative operator");
}

// ## Scans
//
// A *scan* gives the running totals. An inclusive one counts each element in its own total, and an exclusive one stops
// just before it. The exclusive scan of some lengths tells where each piece starts.
void scans() {
    const Buffer<int> lengths{3, 1, 4, 2};
    Buffer<int> ends(4), starts(4);

    inclusive_scan(lengths, ends);
    exclusive_scan(lengths, starts, 0);
    expect(ends.to_vector() == std::vector{3, 4, 8, 10}, "each piece ends at its running total");
    expect(starts.to_vector() == std::vector{0, 3, 4, 8}, "and starts where the one before ends");
}

// ## Selecting and sorting
//
// `copy_if` packs the chosen elements at the start of its output, and returns how many there are. `slice(offset, count)`
// gives a `Span`: a part of a buffer, which can stand wherever a buffer can.
void selecting_and_sorting() {
    const Buffer<int> readings{7, -1, 3, -1, 9, 4};
    Buffer<int> room(readings.size());

    const std::size_t count = copy_if(readings, room, [](auto r) { return r >= 0; });
    const Span<int> valid = room.slice(0, count);
    expect(valid.to_vector() == std::vector{7, 3, 9, 4}, "copy_if keeps the order");

    sort(valid);
    expect(valid.to_vector() == std::vector{3, 4, 7, 9}, "sort works in place");
    expect(find(valid, 7) == 2, "a search returns an index");
}

// ## Putting them together
//
// This estimates pi by throwing darts at a square, and counting those within a quarter circle. `uniform` is an
// expression of random numbers from 0 to 1, and each seed gives others. No dart is ever stored.
void darts() {
    const int n = 100'000;
    const auto x = uniform<float>(n, 1), y = uniform<float>(n, 2);

    const double pi = 4 * mean(x * x + y * y < 1);
    std::cout << "pi is about " << pi << '\n';
    expect(is_near(pi, 3.1416, 0.02), "the share of hits is a quarter of pi");
}

int main() { return run({reductions, scans, selecting_and_sorting, darts}); }

// ## Try it
//
// Find the median of a million random numbers, first with `sort` and then with `nth_element`.
//
// [Algorithms](../../docs/algorithms.md) lists them all. Next: [kernels](03_kernels.cpp).
