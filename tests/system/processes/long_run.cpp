// long_run launches COUNT | kernels COUNT | compile KIND OPERATIONS | crowded | scan
#include <kiln/kiln.hpp>

#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <map>

namespace {

using namespace kiln;

struct Megabytes {
    double mapped = 0, resident = 0;
};

Megabytes memory_now() {
    Megabytes pages;
    std::ifstream("/proc/self/statm") >> pages.mapped >> pages.resident;
    const double page = static_cast<double>(getpagesize()) / (1 << 20);
    return {pages.mapped * page, pages.resident * page};
}

/// Whether the peak of resident memory in the last half of the steps is near that in the first.
bool stays_flat(int steps, double allowed_megabytes, const std::function<void(int)>& step) {
    std::array<double, 2> peaks{};
    for (int k = 0; k < steps; ++k) {
        step(k);
        double& peak = peaks[k < steps / 2 ? 0 : 1];
        if (k % (steps / 100 + 1) == 0) peak = std::max(peak, memory_now().resident);
    }
    std::cout << default_device().selector() << ": " << peaks[0] << " MB in the first half of " << steps << " steps, "
              << peaks[1] << " in the second\n";
    return peaks[1] <= peaks[0] + allowed_megabytes;
}

// It never waits, and half of the launches go to a second queue.
bool many_launches(int count) {
    Buffer<int> x(64), y(64);
    const Plan second{.queue = Queue(default_device())};
    const bool is_flat = stays_flat(count / 2, 16, [&](int) {
        parallel_for(x.size(), [&](Index i) { x[i] += 1; });
        assign(y, y + 1, second);
    });
    return is_flat && x.get(63) == count / 2 && y.get(63) == count / 2;
}

bool many_kernels(int count) {
    Buffer<int> x(1);
    bool are_right = true;
    const bool is_flat = stays_flat(count, 1, [&](int k) {
        parallel_for(1, [&](Index i) {
            Value<int> value = 0;
            for (int bit = 20; bit >= 0; --bit) value = (k >> bit) % 2 != 0 ? value + value + 1 : value + value;
            x[i] = value;
        });
        are_right &= x.get(0) == k;
    });
    return is_flat && are_right && stats().compiles + stats().disk_hits == static_cast<std::uint64_t>(count);
}

void print_compile_time(const std::string& kind, int operations) {
    using Clock = std::chrono::steady_clock;
    constexpr int work_items = 64;
    Buffer<float> x(10'000, 1.0F), y(work_items * std::size_t(operations));
    using FourOperations = std::function<void(const Index&, Value<float>&, int)>;
    const std::map<std::string, FourOperations> kinds{
        {"arithmetic", [](auto&, auto& v, int k) { v = (v * v - float(k)) * 0.5F + v; }},
        {"memory", [&](auto& i, auto& v, int k) { y[i + k * work_items] = x[i + k] * v; }},
        {"branches", [](auto&, auto& v, int k) { if_(v > float(k), [&] { v = v * v + 1.0F; }); }},
        {"math", [](auto&, auto& v, int k) { v = sin(v + float(k)) * v + v; }}};
    const FourOperations& add_four_operations = kinds.at(kind);
    x = +x;
    const auto start = Clock::now();
    const Kernel kernel{[&] {
        const Index i = global_id();
        Value<float> v = x[i];
        for (int k = 0; k < operations / 4; ++k) add_four_operations(i, v, k);
        y[i] = v;
    }};
    const auto traced = Clock::now();
    launch(Range{work_items}, kernel);
    default_device().wait();
    // Without a GPU, this is kiln's half of the route ptx.
    if (default_device() == evaluator_device()) save_bundle("long_kernel.kiln", Route::ptx);
    using Milliseconds = std::chrono::duration<double, std::milli>;
    std::cout << default_device().selector() << ", " << kind << ", " << operations << " operations: traced in "
              << Milliseconds(traced - start).count() << " ms, compiled in "
              << Milliseconds(Clock::now() - traced).count() << " ms\n";
}

// Under a limit of 2 GB of addresses, the second buffer fits only once the first one's scratch copy is freed.
bool makes_room() {
    Buffer<std::uint8_t> x(std::size_t{300} << 20, 1);
    x = reversed(x);
    const auto room = static_cast<std::size_t>(2048 - memory_now().mapped) << 20;
    const Buffer<std::uint8_t> second(room + x.size() / 2, uninitialized);
    try {
        Buffer<std::uint8_t>(x.size(), uninitialized).clone();
    } catch (const OutOfMemory&) {
        return x.get(5) == 1;
    }
    return false;
}

}  // namespace

int main(int /*argc*/, char** argv) try {
    const std::string command = argv[1];
    if (command == "launches") return many_launches(std::stoi(argv[2])) ? 0 : 1;
    if (command == "kernels") return many_kernels(std::stoi(argv[2])) ? 0 : 1;
    if (command == "crowded") return makes_room() ? 0 : 1;
    if (command == "compile") print_compile_time(argv[2], std::stoi(argv[3]));
    if (command == "scan") {
        Buffer<int> x(1 << 24, 1);
        inclusive_scan(x, x);
        std::cout << x.get(x.size() - 1) << '\n';
    }
} catch (const std::exception& error) {
    std::cout << error.what() << '\n';
    return 1;
}
