// # 3. Kernels
//
// So far kiln has written the kernels. When no expression says what you want, write one yourself. Run this lesson with
// `scripts/demo 03_kernels`.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## A loop whose trips all run at once
//
// `parallel_for(n, body)` runs the body for each index from 0 to n - 1. Each of those runs is a *work-item*. They run in
// no fixed order, and thousands of them at the same time.
//
// Inside a kernel, `x[i]` is an element of a buffer. Capture with `[&]`, and give the index the type `Index`.
void first_kernel() {
    const Buffer<int> squares{0, 1, 4, 9, 16};
    Buffer<int> steps(4);

    parallel_for(steps.size(), [&](Index i) { steps[i] = squares[i + 1] - squares[i]; });
    expect(steps.to_vector() == std::vector{1, 3, 5, 7}, "each work-item writes one element");
}

// ## Variables, branches and loops
//
// A variable of a kernel is a `Value<T>`. It behaves as a `T` does, and each work-item has its own.
//
// Where a branch or a loop depends on a `Value`, C++'s own keywords do not compile. These take their place:
//
// | C++ | in a kernel |
// |---|---|
// | `if (c) { ... } else { ... }` | `if_(c, [&] { ... }).else_([&] { ... })` |
// | `while (c) { ... }` | `while_([&] { return c; }, [&] { ... })` |
// | `for (int j = 0; j < n; ++j)` | `for (Index j : range(n))` |
// | `c ? a : b` | `select(c, a, b)` |
// | `static_cast<float>(i)` | `cast<float>(i)` |
//
// Here each work-item counts the steps that Collatz's rule takes from its number down to 1.
void control_flow() {
    Buffer<int> counts(7);

    parallel_for(counts.size(), [&](Index i) {
        Value<int> number = i + 1, steps = 0;
        const auto step = [&] {
            if_(number % 2 == 0, [&] { number /= 2; }).else_([&] { number = 3 * number + 1; });
            ++steps;
        };
        while_([&] { return number != 1; }, step);
        counts[i] = steps;
    });
    expect(counts.to_vector() == std::vector{0, 1, 7, 2, 5, 8, 16}, "each takes its own path");
}

// ## Two work-items, one element
//
// If one work-item writes an element that another reads or writes, the result depends on which comes first. That is a
// *data race*, and it is the one thing that you must always avoid. `counts[k] += 1` would lose some of the votes below,
// since two work-items can read the same old count.
//
// An *atomic* operation reads and writes in one step that nothing can come between.
void atomics() {
    const Buffer<int> votes = iota<int>(3000) % 3;
    Buffer<int> counts(3);

    parallel_for(votes.size(), [&](Index i) { atomic_add(counts[votes[i]], 1); });
    expect(counts.to_vector() == std::vector{1000, 1000, 1000}, "no vote is lost");
}

// ## Structs and parameters
//
// A kernel can hold your own struct once `KILN_STRUCT` has listed its members. `float3` is a vector of three `float`s.
struct Ball {
    float3 position, velocity;
};
KILN_STRUCT(Ball, position, velocity);

// A `Kernel` is a kernel that you keep, with parameters in the place of captures. A `GlobalPointer` takes a buffer.
// `launch` is told how many work-items to run by a `Range`, and each of them asks for its index with `global_id()`.
void parameters() {
    const Kernel move{[](GlobalPointer<Ball> balls, Value<float> seconds) {
        auto& ball = balls[global_id()];
        ball.position += ball.velocity * seconds;
    }};
    Buffer<Ball> balls(100, Ball{.position = {0, 0, 0}, .velocity = {2, 0, -4}});

    launch(Range{balls.size()}, move, balls, 0.5f);
    launch(Range{balls.size()}, move, balls, 1.0f);
    expect(balls.get(99).position == float3{3, 0, -6}, "one kernel serves many launches");
}

int main() { return run({first_kernel, control_flow, atomics, parameters}); }

// ## Try it
//
// Write `if (number % 2 == 0)` in the place of the `if_`, and read what the compiler says. Then give `move` a `Buffer<int>`.
//
// [The language](../../docs/language.md) lists all that a kernel can do. Next: [tracing](04_tracing.cpp).
