#include "tests/support/inputs.hpp"

#include <Random123/philox.h>

#include <cmath>
#include <random>

namespace kiln::test {
namespace {

using Words = std::vector<std::uint32_t>;

TEST_CASE("Philox gives Random123's known answers") {
    using Wide = std::uint64_t;
    const auto check = [](Wide seed, Wide stream, Wide block, uint4 expected) {
        CHECK(detail::philox<Wide>(seed, stream, block) == expected);
        on_each_device([&](Device device) {
            Buffer<uint4> out(1, device);
            parallel_for(1, [&](Index i) { out[i] = detail::philox<Value<Wide>>(seed, stream, block); });
            CHECK(out.get(0) == expected);
        });
    };
    check(0, 0, 0, {0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U});
    check(~Wide{0}, ~Wide{0}, ~Wide{0}, {0x408f276dU, 0x41c83b0eU, 0xa20bc7c6U, 0x6d5451fdU});
    check(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88,
          {0xd16cfe09U, 0x94fdccebU, 0x5001e420U, 0x24126ea1U});
}

TEST_CASE("an array, a stream in a kernel and one on the host give Random123's words") {
    constexpr std::uint64_t seed = 0x123456789abcdef, stream = 0xfedcba9876543210,
                            offset = (std::uint64_t{1} << 34) - 7;
    const Words expected = tabulate(101, [](std::int64_t i) -> std::uint32_t {
        const std::uint64_t word = offset + static_cast<std::uint64_t>(i), block = word / 4;
        const auto low = [](std::uint64_t wide) { return static_cast<std::uint32_t>(wide); };
        return philox4x32_R(10, {{low(block), low(block >> 32), low(stream), low(stream >> 32)}},
                            {{low(seed), low(seed >> 32)}})
            .v[word % 4];
    });
    HostRng on_host(seed, stream, offset);
    CHECK_SAME(tabulate(101, [&](std::int64_t) { return on_host.uniform<std::uint32_t>(); }), expected);
    check_everywhere(expected, [&](Device device) {
        return Buffer<std::uint32_t>(uniform<std::uint32_t>(101, seed, stream, offset), device).to_vector();
    });
    check_everywhere(expected, [&](Device device) {
        Buffer<std::uint32_t> out(101, device);
        parallel_for(10, [&](Index i) {
            Rng g(seed, stream, offset + 11 * i);
            for (const Index j : range(11 * i, min(11 * i + 11, 101))) out[j] = g.uniform<std::uint32_t>();
        });
        return out.to_vector();
    });
}

TEST_CASE_TEMPLATE("uniform and normal numbers are their stream's draws, and have the right moments", T, float,
                   double) {
    HostRng g(5, 9, 3 * sizeof(T) / 4), h = g;
    const auto uniforms = tabulate(200, [&](std::int64_t) { return g.uniform<T>(); }),
               normals = tabulate(200, [&](std::int64_t) { return h.normal<T>(); });
    on_each_device([&](Device device) {
        const Plan there{.queue = device.queue()};
        CHECK_SAME(eval(uniform<T>(200, 5, 9, 3), there).to_vector(), uniforms);
        CHECK(
            all_of(abs(normal<T>(200, 5, 9, 3) - Buffer<T>(normals, device)) < 64 * std::numeric_limits<T>::epsilon()));

        const std::size_t size = device.route() == Route::evaluator ? 4000 : 4'000'000;
        const double tolerance = 5 / std::sqrt(static_cast<double>(size));
        const auto mean = [&](const auto& x) { return reduce(x, 0.0, there) / static_cast<double>(size); };
        const Buffer<T> u = eval(uniform<T>(size, 1), there);
        Buffer<T> z(size, device);
        parallel_for(size, [&](Index path) { z[path] = Rng(1, path).normal<T>(); });
        CHECK(all_of(u >= 0 && u < 1));
        CHECK(std::abs(mean(u) - 0.5) < tolerance * std::sqrt(1.0 / 12));
        CHECK(std::abs(mean(z)) < tolerance);
        CHECK(std::abs(mean(z * z) - 1) < tolerance * std::sqrt(2.0));
        CHECK(std::abs(mean(z * z * z * z) - 3) < tolerance * std::sqrt(96.0));
    });
    for (const auto bits : {detail::Unsigned<sizeof(T)>(0), detail::Unsigned<sizeof(T)>(-1)}) {
        CHECK(detail::uniform_from<T>(bits) < 1);
        CHECK(std::isfinite(detail::normal_from<T>(bits)));
    }
}

TEST_CASE("normal floats differ from the host's only by rounding, from the centre to the farthest tail") {
    std::mt19937 random(1);
    auto bits = tabulate(20'000, [&](std::int64_t k) { return static_cast<std::uint32_t>(random()) >> (k % 32); });
    bits.back() = UINT32_MAX;
    on_each_device([&](Device device) {
        const auto draws =
            map([](const auto& word) { return detail::normal_from<float>(word); }, Buffer(bits, device)).to_vector();
        float largest = 0;
        for (std::size_t k = 0; k < bits.size(); ++k) {
            const float expected = detail::normal_from<float>(bits[k]);
            const float error = std::abs(draws[k] - expected) / std::max(std::abs(expected), 1e-30F);
            if (!(error <= largest)) largest = std::isnan(error) ? HUGE_VALF : error;
        }
        CHECK(largest < 8 * std::numeric_limits<float>::epsilon());
    });
}

}  // namespace
}  // namespace kiln::test
