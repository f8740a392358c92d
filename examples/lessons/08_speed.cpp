// # 8. Measuring speed
//
// It is easy to time a kernel wrongly, and hard to know whether a time is good. This lesson deals with both. Run it with
// `scripts/demo 08_speed`. It checks its results, but leaves the times for you to judge.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>
#include <chrono>

using namespace kiln;

// ## A fair stopwatch
//
// 1. Call the work once before you start the clock, since the first call compiles.
// 2. Wait for the device before you stop it. On a GPU a launch only puts the kernel in a *queue*, and returns at once.
// 3. Take the median of several rounds, since any one may be disturbed.
double seconds_for(const auto& work) {
    work();
    default_device().wait();

    std::vector<double> rounds(7);
    for (double& seconds : rounds) {
        const auto start = std::chrono::steady_clock::now();
        work();
        default_device().wait();
        seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(rounds);
    return rounds[rounds.size() / 2];
}

// ## Count the bytes
//
// Most kernels spend their time waiting for memory. So divide the bytes that yours must read and write by its time, and
// compare that *bandwidth* with a plain copy's. If the two are close, no cleverness in the kernel can help. Only moving
// fewer bytes can.
//
// That is what fusion does. Written as three steps, the formula below moves seven arrays. As one expression it moves
// three. The arrays must be larger than the device's caches for this to show.
void bandwidth() {
    const bool is_interpreted = default_device().route() == Route::evaluator;
    const std::size_t n = is_interpreted ? 1000 : 30'000'000;
    const Buffer<float> x(n, 3.0f), y(n, 1.0f);
    Buffer<float> copied(n), stepwise(n), fused(n);

    const auto show = [&](const char* name, double arrays, double seconds) {
        const double bytes = arrays * static_cast<double>(n * sizeof(float));
        std::cout << name << ": " << seconds * 1e3 << " ms, " << bytes / seconds / 1e9 << " GB/s\n";
    };
    const auto in_steps = [&] {
        stepwise = x - y;
        stepwise = stepwise * stepwise;
        stepwise = stepwise + 1;
    };
    show("a copy", 2, seconds_for([&] { copied = x; }));
    show("three steps", 7, seconds_for(in_steps));
    show("one expression", 3, seconds_for([&] { fused = (x - y) * (x - y) + 1; }));
    expect(all_of(fused == 5) && equal(fused, stepwise), "both ways give the same result");
}

// ## Count the launches
//
// A launch on a GPU costs a few microseconds, however little it does. So does each wait, and `sum`, `get` and
// `to_vector` all wait. On small arrays those costs are all that there is.
//
// A `Recording` makes a series of calls ready once. A GPU then takes the whole series as one piece of work. Inside it,
// use `reduce_into`, which leaves its result in a buffer, and `scalar`, which reads that on the device.
void small_steps() {
    Buffer<float> x = iota<float>(100), y = x.clone(), largest(1);

    const auto waiting = [&] {
        for (int k = 0; k < 20; ++k) x = (x + 1) / max(x);
    };
    const Recording step{[&] {
        reduce_into(largest, y, 0.0f, maximum{});
        y = (y + 1) / scalar(largest);
    }};
    std::cout << "with waits: " << seconds_for(waiting) * 1e6 << " microseconds\n";
    std::cout << "recorded: " << seconds_for([&] { launch(step, 20); }) * 1e6 << " microseconds\n";
    expect(max(abs(x - y)) < 1e-5f, "the recording does what the calls do");
}

int main() { return run({bandwidth, small_steps}); }

// ## Try it
//
// `KILN_PROFILE=profile.json scripts/demo 08_speed` writes the time of each compilation, launch and copy. Open that file
// in a browser at `chrome://tracing`, or in Perfetto, and find the first calls.
//
// [Performance](../../docs/performance.md) has kiln's own figures. Next: [tiles](09_tiles.cpp).
