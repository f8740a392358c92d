#include "speed.hpp"

#include <kiln/kiln.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>

namespace {

using namespace kiln;
using Call = std::function<void()>;

/// The least of a few, after one that compiles.
double seconds_of(Device device, const Call& work, const Call& prepare) {
    using Clock = std::chrono::steady_clock;
    // A call that needs nothing prepared is queued several times, so that its wait does not count.
    const int calls = prepare ? 1 : 4;
    std::vector<double> seconds;
    for (int run = 0; run < 4; ++run) {
        if (prepare) prepare();
        device.wait();
        const auto start = Clock::now();
        for (int call = 0; call < calls; ++call) work();
        device.wait();
        if (run > 0) seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count() / calls);
    }
    return std::ranges::min(seconds);
}

}  // namespace

void show_speed(Device device) {
    // Beyond the caches, and with room for the sort's copies.
    const std::size_t bytes = std::min(
        {std::size_t{device.is_gpu() ? 512U : 64U} << 20, device.max_buffer_bytes(), device.memory_bytes() / 8});
    const std::size_t size = bytes / sizeof(unsigned);
    const Buffer<unsigned> x(uniform<unsigned>(size, 1), device);
    Buffer<unsigned> y(size, device), z(size, device), counts(256, device);
    const auto rate_of = [&](double passes, const Call& work, const Call& prepare = {}) {
        return passes * static_cast<double>(bytes) / seconds_of(device, work, prepare);
    };
    const double copying = std::max(rate_of(2, [&] { y = x; }), rate_of(2, [&] { y = +x; }));
    fmt::print(
        "  {} elements of 4 bytes. A copy moves {:.1f} GB/s. Of that, for the bytes of its inputs and outputs:\n", size,
        copying / 1e9);
    const auto show = [&](const char* name, double passes, const Call& work, const Call& prepare = {}) {
        fmt::print("  {:<14}{:6.1f}%\n", name, 100 * rate_of(passes, work, prepare) / copying);
        std::fflush(stdout);
    };
    show("map", 3, [&] { z = 2U * x + y; });
    show("sum", 1, [&] { reduce_into(counts.slice(0, 1), x, 0U); });
    show("scan", 2, [&] { inclusive_scan(x, y); });
    show("copy_if", 1.5, [&] { copy_if(x, y, [](auto value) { return (value & 1U) == 0U; }); });
    show("histogram", 1, [&] { histogram(x >> 24U, counts); });
    show("sort", 2, [&] { sort(y); }, [&] { y = x; });
    show("sort of pairs", 4, [&] { sort_by_key(y, z); }, [&] { y = x; });
    device.release_scratch();
}
