// Numbers at the ends of their types, of mixed signs, and in the caller's floating-point mode.
#include "tests/support/support.hpp"

#ifdef __aarch64__
#include <fpu_control.h>
#else
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cfenv>

namespace kiln::test {
namespace {

using Longs = std::vector<std::int64_t>;

TEST_CASE("a range ends where its counter would pass the end of its type") {
    constexpr std::int64_t top = INT64_MAX, bottom = INT64_MIN;
    const Longs first{top - 10, bottom + 10, bottom, top, 0, 5, 5, 0, 0},
        limit{top, bottom, top, bottom, top, 9, 5, 9, -9}, step{4, -4, top, bottom, top - 1, 0, 1, 3, 3};
    check_everywhere<std::int64_t>(
        {3, 3, 3, 2, 2, 0, 0, 3, 0},
        [&](Device device) {
            const Buffer a(first, device), b(limit, device), c(step, device);
            Buffer<std::int64_t> trips(a.size(), device);
            parallel_for(a.size(), [&](Index i) {
                for (const Index j : range(a[i], b[i], c[i])) {
                    if_(j != a[i] + trips[i] * c[i], [] { break_(); });
                    ++trips[i];
                    continue_();
                }
            });
            return trips.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("a plain return after other work leaves only the body that it stands in") {
    on_each_device([](Device device) {
        Buffer<int> x(2, device);
        parallel_for(2, [&](Index i) {
            if_(i == 1, [&] {
                x[i] = 10;
                return;  // NOLINT(readability-redundant-control-flow)
            });
            x[i] += 1;
        });
        CHECK_SAME(x.to_vector(), {1, 11});
    });
}

TEST_CASE("min, max, clamp and mul_hi are exact for mixed signs") {
    static_assert(kiln::min(-1, 5U) == -1 && kiln::max(-1, 5U) == 5 && kiln::min(UINT64_MAX, INT64_MAX) == INT64_MAX);
    static_assert(kiln::mul_hi(-2, 0xffffffffU) == -2 && kiln::mul_hi(UINT64_MAX, 3) == 2);
    check_everywhere<std::int64_t>({0, 0, -1, 4'000'000'000, -2, -6}, [](Device device) {
        Buffer<std::int64_t> out(6, device);
        parallel_for(1, [&](Index i) {
            const Value<int> minus_one = i - 1;
            out[0] = max(min(i - 1, out.size() - 1), 0);
            out[1] = clamp(minus_one, std::size_t{0}, out.size());
            out[2] = min(4'000'000'000U, minus_one);
            out[3] = max(minus_one, 4'000'000'000U);
            out[4] = mul_hi(2 * minus_one, 0xffffffffU);
            out[5] = dot(make<int2>(2 * minus_one, 0), uint2{3, 3});
        });
        return out.to_vector();
    });
}

TEST_CASE("accumulators and bounds keep the sign of the elements") {
    on_each_device([](Device device) {
        const Buffer<int> x({-2, 5, -10, 19}, device);
        Buffer<unsigned> counts(3, device);
        CHECK(dot(x.slice(0, 1), Buffer<unsigned>({3}, device)) == -6);
        CHECK(reduce(x, 0U, maximum{}) == 19);
        CHECK_SAME(eval(min(x, 3U)).to_vector(), {-2, 3, -10, 3});
        scatter_reduce(repeat(1, 4), x, counts, maximum{});
        CHECK(counts.get(1) == 19);
        histogram(x, counts, -10, std::size_t{20});
        CHECK_SAME(counts.to_vector(), {2, 1, 1});
        histogram(Buffer<std::uint64_t>({0, 15, UINT64_MAX - 5}, device), counts, -10, 20);
        CHECK_SAME(counts.to_vector(), {0, 1, 1});
        histogram(x, counts, 0, UINT64_MAX);
        CHECK_SAME(counts.to_vector(), {2, 0, 0});
        histogram(x, counts, UINT64_MAX - 9, UINT64_MAX);
        CHECK_SAME(counts.to_vector(), {0, 0, 0});
    });
}

TEST_CASE("a histogram is exact where its range times its bins passes 64 bits") {
    using Wide = detail::AnyInteger;
    constexpr std::int64_t hour = 3'600'000'000'000, start = 1'700'000'000'000'000'000;
    struct Bins {
        std::int64_t low, high, count;
    };
    for (const Bins bins : {Bins{start, start + 8760 * hour, 8760}, Bins{INT64_MIN, INT64_MAX, 1001}}) {
        const Wide width = Wide{bins.high} - bins.low;
        Longs values{bins.high};
        std::vector<unsigned> expected(static_cast<std::size_t>(bins.count));
        for (std::int64_t bin = 1; bin <= bins.count; ++bin)
            for (const int distance : {-2, -1, 0, 1}) {
                const Wide offset = std::min(width * bin / bins.count + distance, width - 1);
                values.push_back(static_cast<std::int64_t>(bins.low + offset));
                ++expected[static_cast<std::size_t>(offset * bins.count / width)];
            }
        check_everywhere(expected, [&](Device device) {
            Buffer<unsigned> counts(expected.size(), device);
            histogram(Buffer(values, device), counts, bins.low, bins.high);
            return counts.to_vector();
        });
    }
}

TEST_CASE("a slice with a negative step starts at the end") {
    on_each_device([](Device device) {
        const Buffer<int> x({10, 20, 30, 40}, device);
        CHECK_SAME(eval(x + sliced(x, Slice{.step = -1})).to_vector(), {50, 50, 50, 50});
        CHECK_SAME(eval(sliced(x, Slice{.count = 2, .step = -2})).to_vector(), {40, 20});
        CHECK_SAME(eval(sliced(x, Slice{.offset = 0, .step = -1})).to_vector(), {10});
        CHECK(sliced(x.slice(0, 0), Slice{.step = -1}).size() == 0);
    });
}

TEST_CASE("16-bit floats, vectors and Values have limits") {
    using Half = std::numeric_limits<half>;
    using Brain = std::numeric_limits<bfloat16>;
    CHECK_SAME(std::vector<float>{Half::max(), Half::lowest(), Half::min(), Half::denorm_min(), Half::epsilon(),
                                  Half::infinity()},
               {65504, -65504, 0x1p-14F, 0x1p-24F, 0x1p-10F, INFINITY});
    CHECK_SAME(
        std::vector<float>{Brain::max(), Brain::min(), Brain::denorm_min(), Brain::epsilon(), Brain::quiet_NaN()},
        {0x1.fep127F, 0x1p-126F, 0x1p-133F, 0x1p-7F, NAN});
    static_assert(Half::digits10 == 3 && Half::max_digits10 == 5 && Half::min_exponent10 == -4 &&
                  Half::max_exponent10 == 4 && Brain::digits == 8 && Brain::max_exponent10 == 38);
    static_assert(std::numeric_limits<Value<int>>::max() == INT_MAX && std::numeric_limits<int2>::min().y == INT_MIN);
    CHECK(!isnormal(Half::denorm_min()));
    CHECK(float{nextafter(half(1), half(2))} == 1 + 0x1p-10F);
    on_each_device([](Device device) {
        const Buffer<half> x({-7, -2.5F, -4}, device), tiny({0x1p-15F, 0x1p-14F}, device);
        CHECK(float{reduce(x, Half::lowest(), maximum{})} == -2.5F);
        CHECK_SAME(eval(isnormal(tiny)).to_vector(), {false, true});
        const auto others = [](auto v) {
            return nextafter(v, half(0)) + length(make<half2>(v * 0 + 300, v * 0 + 400)) * 0;
        };
        CHECK(float{eval(map(others, tiny)).get(0)} == 0x1p-15F - 0x1p-24F);
    });
}

namespace {

#ifdef __aarch64__
constexpr unsigned flush_subnormals = 1 << 24, round_upward = FE_UPWARD;
unsigned floating_point_mode() {
    fpu_control_t mode = 0;
    _FPU_GETCW(mode);
    return mode;
}
void set_floating_point_mode(unsigned mode) { _FPU_SETCW(mode); }
#else
constexpr unsigned flush_subnormals = 0x8040, round_upward = _MM_ROUND_UP;
unsigned floating_point_mode() {
    constexpr unsigned flags = _MM_EXCEPT_MASK;
    return _mm_getcsr() & ~flags;
}
void set_floating_point_mode(unsigned mode) { _mm_setcsr(mode); }
#endif

}  // namespace

TEST_CASE("a kernel ignores the caller's floating-point mode, and leaves it as it was") {
    on_each_device([](Device device) {
        const std::size_t size = device.route() == Route::evaluator ? 100 : 1 << 22;
        const unsigned usual = floating_point_mode();
        const Buffer<float> tiny(size, 0x1p-140F, device), twos(5, 2.0F, device);
        Buffer<float> out(size, device);
        for (const unsigned mode : {usual | flush_subnormals, usual | round_upward, usual}) {
            set_floating_point_mode(mode);
            parallel_for(size, [&](Index i) { out[i] = tiny[i] * 2 + (1 + tiny[i] - 1); }, {Math::strict});
            const unsigned after = floating_point_mode();
            set_floating_point_mode(usual);
            CHECK(after == mode);
            CHECK(std::ranges::count(out.to_vector(), 0x1p-139F) == size);
        }

        const auto invert = [&] { parallel_for(5, [&](Index i) { out[i] = 1.0F / twos[i]; }); };
        // Most of Arm's CPUs cannot trap.
        const int traps = feenableexcept(FE_DIVBYZERO | FE_INVALID) == -1 ? 0 : FE_DIVBYZERO | FE_INVALID;
        invert();
        CHECK(fedisableexcept(FE_ALL_EXCEPT) == traps);
        std::feclearexcept(FE_ALL_EXCEPT);
        invert();
        CHECK(std::fetestexcept(FE_DIVBYZERO) == 0);
        CHECK(out.get(4) == 0.5F);
    });
}

TEST_CASE("the quotient of an exact multiple is exact by default, and a strict atomic sum keeps subnormals") {
    constexpr std::int64_t side = 128;
    const auto divisors = tabulate(side * side, [](std::int64_t i) { return static_cast<float>(3 + 7 * (i % side)); });
    const auto quotients =
        tabulate(side * side, [](std::int64_t i) { return static_cast<float>(1 + 5 * int(i / side)); });
    on_each_device([&](Device device) {
        const Buffer<float> b(divisors, device), a = eval(b * Buffer(quotients, device));
        CHECK_SAME(eval(floor(a / b)).to_vector(), quotients);
        CHECK_SAME(eval(sqrt(eval(b * b))).to_vector(), divisors);
        Buffer<float> total(1, device);
        parallel_for(64, [&](Index) { atomic_add(total[0], 0x1p-140F); }, {Math::strict});
        CHECK(total.get(0) == 0x1p-134F);
    });
}

TEST_CASE("a select on integers guards the loads of its sides") {
    constexpr std::int64_t far = std::int64_t{1} << 40;
    check_everywhere<int>(
        {10, 41, -1, 30, 21, -1},
        [&](Device device) {
            const Buffer<int> x({10, 20, 30}, device);
            const Buffer<std::int64_t> places({0, 1, far, 2, 1, -far}, device);
            Buffer<int> out(places.size(), device);
            parallel_for(out.size(), [&](Index i) {
                const Index k = places[i];
                out[i] = select(k < 0, -1, select(k == 1, x[k] * select(i < 3, 2, 1) + 1, select(k < 3, x[k], -1)));
            });
            return out.to_vector();
        },
        test_devices_and_widths());
}

TEST_CASE("a gather reads nothing outside its source, and says so") {
    on_each_device([](Device device) {
        const Buffer<int> x({1, 2, 3}, device);
        for (const std::int64_t index : {std::int64_t{3}, std::int64_t{-1}, std::int64_t{1} << 40})
            CHECK_ERROR(KernelFault, "out of bounds", sum(gather(x, Buffer<std::int64_t>({0, index}, device))));
        CHECK_ERROR(LaunchError, "no elements", sum(gather(x.slice(0, 0), x)));
    });
}

}  // namespace
}  // namespace kiln::test
