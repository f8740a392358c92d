#include "runtime/array/streams.hpp"
#include "tests/support/inputs.hpp"

#include <cmath>

namespace kiln::test {
namespace {

TEST_CASE("a tuple has a struct's layout, and works on the host and in buffers") {
    using Mixed = Tuple<char, double, Tuple<short, char>, char>;
    static_assert(sizeof(Mixed) == 24 && std::is_trivially_copyable_v<Mixed>);
    const Mixed plain{1, 2.5, {3, 4}, 5};
    CHECK((Tuple{1, 2.0} < Tuple{1, 3.0} && Tuple{2, 0} > Tuple{1, 9} && Tuple{1, 2} != Tuple{1, 3}));
    on_each_device([&](Device device) {
        Buffer<Mixed> x(3, plain, device);
        parallel_for(3, [&](Index i) {
            auto& [a, b, inner, last] = x[i];
            b += a + get<0>(inner) * get<1>(inner) + last;
            last = i;
        });
        CHECK((x.get(2) == Mixed{1, 20.5, {3, 4}, 2}));
    });
}

TEST_CASE("tie assigns several arrays in one kernel, from what they held before") {
    on_each_input(few_sizes, [](const Case& c) {
        const auto u = c.copy();
        Buffer<double> v(iota<double>(c.values.size()), c.device);
        const Stats before = stats();
        tie(u.span, v) = zip(u.span + v, u.span - v);
        CHECK(stats().launches - before.launches == (v.empty() ? 0 : 1));
        tie(u.span, v) = map(
            [](auto sum, auto difference) { return std::pair{(sum + difference) / 2, sum - difference}; }, u.span, v);
        CHECK_SAME(u.span.to_vector(), c.values);
        tie(v, u.span) = std::tuple{v / 2, reversed(u.span)};
        CHECK(equal(v, iota<int>(v.size())));
        CHECK(equal(u.span, reversed(c.x)));
    });
    Buffer<int> a(3, evaluator_device()), b(4, evaluator_device());
    CHECK_ERROR(LaunchError, "4 elements against 3", tie(a, b));
    CHECK_ERROR(LaunchError, "two outputs overlap", tie(a, a) = zip(a, a));
}

TEST_CASE("a tuple accumulator gives the minimum, maximum, mean and variance in one launch") {
    const auto values = random_numbers<float>(10'000);
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / 10'000;
    const double variance =
        std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 10'000 - mean * mean;
    on_each_device([&](Device device) {
        const Buffer<float> x(values, device);
        const auto combine = [](auto a, auto b) {
            return std::tuple{min(get<0>(a), get<0>(b)), max(get<1>(a), get<1>(b)), get<2>(a) + get<2>(b),
                              get<3>(a) + get<3>(b)};
        };
        const Stats before = stats();
        const auto [low, high, total, squares] =
            reduce(zip(x, x, x, x * x), std::tuple{INFINITY, -INFINITY, 0.0, 0.0}, combine);
        CHECK(stats().launches - before.launches <= (device.groups_can_cooperate() ? 1 : 2));
        CHECK((low == -100 && high == 100 && total / 10'000 == mean && squares / 10'000 - mean * mean == variance));

        Buffer<float> lows(4, device), highs(4, device);
        const Buffer<float> y({2, 1, 3, 0}, device);
        inclusive_scan(zip(y, y), tie(lows, highs),
                       [](auto a, auto b) { return std::pair{min(get<0>(a), get<0>(b)), max(get<1>(a), get<1>(b))}; });
        CHECK_SAME(lows.to_vector(), {2, 1, 1, 0});
        CHECK_SAME(highs.to_vector(), {2, 2, 3, 3});
    });
}

TEST_CASE("store writes as the values pass, once, whatever reads them") {
    on_each_input(few_sizes, [](const Case& c) {
        const std::size_t size = c.values.size();
        const std::int64_t total =
            std::accumulate(c.values.begin(), c.values.end(), std::int64_t{0}) + std::int64_t(size);
        const auto check = [&](const auto& use) {
            const auto r = c.copy();
            use(store(r.span, r.span + 1), r.span);
            CHECK(equal(r.span, c.x + 1));
        };
        const auto out = c.output(size);
        check([&](auto updated, auto r) { CHECK(sum(updated * 2 - r) == total + std::int64_t(size)); });
        check([&](auto updated, auto) { inclusive_scan(updated, out.span); });
        CHECK((size == 0 || out.span.get(size - 1) == total));
        check([&](auto updated, auto r) { out.span = updated - reversed(r); });
        CHECK(equal(out.span, c.x + 1 - reversed(c.x)));
        check([&](auto updated, auto) { unique_copy(updated, out.span); });
        check([&](auto updated, auto) { inclusive_scan(reshape(updated, {size, 1}), Axis{0}, out.span); });
        CHECK((size == 0 || out.span.get(size - 1) == total));
    });
}

TEST_CASE("an update and its norm are one kernel, and a store that cannot be is refused") {
    on_each_device([](Device device) {
        Buffer<float> r({3, 6}, device), norm(1, device);
        const Buffer<float> p({0, 1}, device);
        const auto step = [&] { reduce_into(norm, map([](auto v) { return v * v; }, store(r, r - 1.0F * p)), 0.0F); };
        step();
        const Stats before = stats();
        step();
        CHECK(stats().launches - before.launches == 1);
        CHECK(stats().bytes_allocated == before.bytes_allocated);
        CHECK(norm.get(0) == 25);
        CHECK_ERROR(TraceError, "store() needs", sum(reversed(store(r, p))));
        CHECK_ERROR(TraceError, "store() needs", find(store(r, p), 1));
        CHECK_ERROR(LaunchError, "two outputs overlap", r = store(r, p));
        CHECK_ERROR(LaunchError, "1 elements against 2", sum(store(norm, p)));
        CHECK_SAME(r.to_vector(), {3, 4});
    });
}

TEST_CASE("an operand used twice is loaded once") {
    const Buffer<int> x(8, evaluator_device()), y(8, evaluator_device());
    const auto expression = x * x + y - abs(x);
    const detail::Trace trace(detail::here());
    detail::Streams streams{8};
    detail::record::define([&] { expression.at(detail::Cursor(Index(), streams)); });
    CHECK(streams.read.size() == 2);
}

TEST_CASE("compound assignment") {
    const auto change = [](auto&& x, const auto& y) {
        (x += y * 2) -= 1;
        x *= y;
        x /= 3;
        x <<= y;
        x %= 1000;
        x ^= y;
        x |= 64;
        x &= ~2;
        x >>= 1;
    };
    Ints expected{10, 20, 30};
    for (int i = 0; i < 2; ++i) change(expected[static_cast<std::size_t>(i)], i + 3);
    check_everywhere(expected, [&](Device device) {
        Buffer<int> x({10, 20, 30}, device);
        change(x.slice(0, 2), iota<int>(2) + 3);
        x *= 1.0;
        return x.to_vector();
    });
}

}  // namespace
}  // namespace kiln::test
