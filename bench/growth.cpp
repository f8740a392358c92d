// Beyond the last cache, ten times the input may take twelve times the time, and ten times the memory.
#include "kernels.hpp"
#include "race.hpp"

#include <fmt/core.h>

namespace bench {
namespace {

using Keys = Span<std::uint32_t>;

struct Algorithm {
    const char* name;
    std::function<void(Keys x, Keys out)> call;
    std::function<bool(std::span<const std::uint32_t> out)> is_right;
    /// It works on `out`, which must start as `x`.
    bool is_in_place = false, compares = false;
};

std::vector<Algorithm> algorithms() {
    const auto key = input<std::uint32_t>(1);
    const auto is_odd = [](auto word) { return word % 2 != 0; };
    const auto is_scan = [=](std::span<const std::uint32_t> out) {
        return holds_for_all(out.size(), [&](std::size_t i) { return out[i] == (i > 0 ? out[i - 1] : 0) + key(i); });
    };
    const auto is_part = [=](std::span<const std::uint32_t> out) {
        return is_chosen_part(
            out.first(total_of<std::size_t>(out.size(), [&](std::size_t i) { return is_odd(key(i)); })), out.size(),
            key, is_odd);
    };
    const auto is_sorted = [=](std::span<const std::uint32_t> out) { return is_sorted_from(out, key); };
    return {{"map", [](Keys x, Keys out) { out = ~x; },
             [=](auto out) { return holds_for_all(out.size(), [&](std::size_t i) { return out[i] == ~key(i); }); }},
            {"sum", [](Keys x, Keys out) { reduce_into(out.slice(0, 1), x, 0U); },
             [=](auto out) { return out[0] == total_of<std::uint32_t>(out.size(), key); }},
            {"scan", [](Keys x, Keys out) { inclusive_scan(x, out); }, is_scan},
            {"copy_if", [=](Keys x, Keys out) { copy_if(x, out, is_odd); }, is_part},
            {"sort", [](Keys, Keys out) { sort(out); }, is_sorted, true, true}};
}

std::vector<Race> races_on(const char* label, Device device) {
    constexpr std::size_t small = 100'000'000, large = 10 * small;
    Buffer<std::uint32_t> all(elements<std::uint32_t>(large, 1), device), results(large, device);
    std::vector<Race> races;
    for (const Algorithm& algorithm : algorithms()) {
        const auto runner = [&](const char* name, std::size_t size) {
            const Keys x = all.slice(0, size), out = results.slice(0, size);
            const auto scratch_for = [=](std::size_t count) {
                out.slice(0, count) = x.slice(0, count);
                device.release_scratch();
                const std::uint64_t before = stats().bytes_allocated;
                algorithm.call(x.slice(0, count), out.slice(0, count));
                return stats().bytes_allocated - before;
            };
            const auto check = [=](const Runner&) {
                const std::uint64_t for_a_tenth = scratch_for(size / 10);
                return scratch_for(size) <= 10 * for_a_tenth && algorithm.is_right(map_to_host(out));
            };
            return Runner{name, [=] { algorithm.call(x, out); }, check, [=] { device.wait(); },
                          algorithm.is_in_place ? [=] { copy(x, out); } : Call()};
        };
        const bool is_n_log_n = algorithm.compares && !device.is_gpu();
        races.push_back({fmt::format("{}, 1e9 against twelve times 1e8: {}", label, algorithm.name),
                         1,
                         1,
                         runner("kiln, 1e9", large),
                         {runner("kiln, 1e8", small)},
                         is_n_log_n ? 12 * std::log(large) / std::log(small) : 12});
    }
    return races;
}

const Entry entry{{"cpu/growth", [] { return races_on("CPU", find_device("host")); }},
                  {"gpu/growth", [] { return races_on("GPU", find_device("cuda")); }}};

}  // namespace
}  // namespace bench
