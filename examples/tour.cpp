// A kernel, a fused reduce and a fused scan on the default device. KILN_DEVICE chooses another.
#include <kiln/kiln.hpp>

#include <chrono>
#include <cstdio>

using namespace kiln;

namespace {

/// In GB/s, once the first call has compiled the kernel.
double bandwidth(Device device, std::size_t bytes, const std::function<void()>& work) {
    constexpr int calls = 10;
    work();
    device.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    device.wait();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    return static_cast<double>(bytes) * calls / seconds.count() / 1e9;
}

bool show(const char* what, double result, double expected, double gigabytes_per_second) {
    std::printf("%-44s = %-12.0f %s %9.1f GB/s\n", what, result, result == expected ? "ok   " : "WRONG",
                gigabytes_per_second);
    return result == expected;
}

bool tour() {
    const Device device = default_device();
    std::printf("device: %s\n", device.selector().c_str());
    for (const Device other : devices())
        if (other != device) std::printf("  also: %s\n", other.selector().c_str());

    const std::size_t n = device.route() == Route::evaluator ? 1 << 14 : 1 << 24, bytes = n * sizeof(float);
    const auto count = static_cast<double>(n);
    std::printf("\n%zu floats: x = 0, 1, 2, 3, 0, 1... and y = 1\n", n);
    const Buffer<float> x = cast<float>(iota<int>(n) % 4), y(n, 1.0F);
    Buffer<float> z(n);

    double speed = bandwidth(device, 3 * bytes, [&] { parallel_for(n, [&](Index i) { z[i] = x[i] + y[i]; }); });
    bool is_right = show("vector add: the last of x + y", z.get(n - 1), 4, speed);

    float distance = 0;
    speed = bandwidth(device, 2 * bytes, [&] { distance = sum(abs(x - y)); });
    is_right &= show("fused reduce: sum(abs(x - y))", distance, count, speed);

    Buffer<int> counts(n);
    speed = bandwidth(device, 3 * bytes, [&] { inclusive_scan(x > y, counts); });
    is_right &= show("fused scan: the last running count of x > y", counts.get(n - 1), count / 2, speed);

    std::printf("\n%ju launches, %ju compilations\n", std::uintmax_t{stats().launches},
                std::uintmax_t{stats().compiles});
    return is_right;
}

}  // namespace

int main() try { return tour() ? 0 : 1; } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
