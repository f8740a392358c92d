#include "tests/support/support.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/operators.hpp"

#include <numeric>

namespace kiln::test {
namespace {

/// Reduces the first `size` elements for each size.
template <ScalarType T, class Init, class Op>
void check_reduce(const std::vector<T>& input, const std::vector<std::size_t>& sizes, Init init, Op op,
                  const Plan& plan = {}, const std::vector<Device>& devices = test_devices()) {
    std::vector<Init> expected;
    for (const std::size_t size : sizes)
        expected.push_back(
            std::accumulate(input.begin(), input.begin() + static_cast<std::ptrdiff_t>(size), init,
                            [&](Init a, T b) { return static_cast<Init>(op(a, static_cast<Init>(b))); }));
    check_everywhere(
        expected,
        [&](Device device) {
            const Buffer<T> x(input, device);
            std::vector<Init> totals;
            for (const std::size_t size : sizes) totals.push_back(reduce(x.slice(0, size), init, op, plan));
            return totals;
        },
        devices);
}

TEST_CASE("a reduce uses init once and keeps the order, at every tile boundary") {
    const auto sizes = sizes_around_tiles(16);
    check_reduce(random_numbers<int>(sizes.back()), sizes, 7, std::plus<>{}, {}, test_devices_and_widths());
    check_reduce(random_functions(sizes.back()), sizes, std::uint64_t{3} << 32 | 5, compose, {},
                 test_devices_and_widths());
}

TEST_CASE("a reduce works for each element type, and assumes no identity") {
    const auto sizes = awkward_sizes({4096, 40'000});
    check_reduce(random_numbers<float>(sizes.back()), sizes, 0.5F, std::plus<float>{});
    check_reduce(random_numbers<double>(sizes.back(), -900, -5), sizes, -1000.0, maximum{});
    check_reduce(random_numbers<std::uint8_t>(sizes.back(), 0, 255), sizes, std::int64_t{0},
                 commutative([](auto a, auto b) { return a + b + 1; }));
    check_reduce(random_numbers<short>(sizes.back(), 5, 30'000), sizes, short{20'000}, minimum{});
    check_reduce(random_numbers<bool>(sizes.back(), 0, 500), sizes, true, std::logical_and<>{});
}

TEST_CASE("a reduce follows any plan") {
    for (const Plan& plan :
         {Plan{.group_size = 1, .items_per_work_item = 1}, Plan{.group_size = 12, .items_per_work_item = 3},
          Plan{.group_size = 96, .items_per_work_item = 6}, Plan{.group_size = 1024, .items_per_work_item = 2}}) {
        const auto sizes =
            awkward_sizes({plan.group_size * plan.items_per_work_item, 32 * plan.items_per_work_item, 33'000});
        check_reduce(random_functions(sizes.back()), sizes, std::uint64_t{1} << 32, compose, plan);
    }
}

TEST_CASE("an operator may keep only its right or its left operand") {
    on_each_device([](Device device) {
        const Buffer<int> x(iota<int>(100'003) + 1, device);
        CHECK(reduce(x, 9, [](auto, auto right) { return right; }) == 100'003);
        CHECK(reduce(x, 9, [](auto left, auto) { return left; }) == 9);
    });
}

TEST_CASE("the operator sees only neighbouring stretches, never padding") {
    on_each_device([](Device device) {
        Buffer<int> misuses(1, device);
        // A stretch is its first index and its end, 32 bits each.
        const auto join = [&](Index left, Index right) {
            if_((left & 0xffffffff) != right >> 32 || left == 0 || right == 0, [&] { atomic_add(misuses[0], 1); });
            return (left >> 32 << 32) | (right & 0xffffffff);
        };
        for (const std::size_t size : awkward_sizes({2048, 70'000})) {
            const auto stretches = ((iota<std::int64_t>(size) + 1) << 32) | (iota<std::int64_t>(size) + 2);
            Buffer<std::int64_t> out(size, device);
            CHECK(reduce(stretches, std::int64_t{1}, join) == static_cast<std::int64_t>(size) + 1);
            exclusive_scan(stretches, out, std::int64_t{1}, join);
            CHECK_SAME(out.to_vector(), tabulate(size, [](std::int64_t i) { return i + 1; }));
        }
        CHECK(misuses.get(0) == 0);
    });
}

TEST_CASE("the forms of reduce agree with the standard library's") {
    const auto xs = random_numbers<int>(5003, -100'000, 100'000), ys = random_numbers<int>(5003, -100'000, 100'000, 2);
    const auto init = [] { return std::int64_t{7}; };
    const auto square = [](auto x) { return cast<std::int64_t>(x) * x; };
    const auto gap = [](auto a, auto b) { return kiln::abs(a - b); };
    const std::vector<std::int64_t> expected{std::reduce(xs.begin(), xs.end()),
                                             std::reduce(xs.begin() + 1, xs.end(), std::int64_t{0}) * 10'000,
                                             std::transform_reduce(xs.begin(), xs.end(), init(), std::plus<>{}, square),
                                             std::inner_product(xs.begin(), xs.end(), ys.begin(), std::int64_t{0},
                                                                std::plus<>{}, std::multiplies<std::int64_t>{}),
                                             std::inner_product(xs.begin(), xs.end(), ys.begin(), 0, maximum{}, gap),
                                             std::inner_product(xs.begin(), xs.end(), ys.begin(), 0, maximum{}, gap),
                                             std::reduce(xs.begin(), xs.end(), 3 + ys[0])};
    check_everywhere(expected, [&](Device device) {
        const Buffer<int> x(xs, device), y(ys, device);
        return std::vector<std::int64_t>{reduce(x),
                                         sum(x.slice(1, 5002) * 10'000),
                                         transform_reduce(x, init, std::plus<>{}, square),
                                         dot(x, y),
                                         inner_product(x, y, 0, maximum{}, gap),
                                         transform_reduce(x, y, 0, maximum{}, gap),
                                         inner_product(x, repeat(1, 5003), [&] { return y[0] + 3; })};
    });
}

TEST_CASE("reduce_into leaves its result on the device, even among its input") {
    check_everywhere<float>({0.25F, 0.75F, 1, 7}, [](Device device) {
        Buffer<float> x({1, 3, 0, 0}, device), total(1, device);
        reduce_into(total, x, 0.0F);
        x = x / scalar(total);
        reduce_into(x.slice(2, 1), x, 0.0F, std::plus<>{});
        reduce_into(x.slice(3, 1), x.slice(0, 0), 7.0F);
        return x.to_vector();
    });
}

TEST_CASE("a floating sum has the same bits at each run") {
    on_each_device([](Device device) {
        const Buffer<float> x(250'000, 0.1F, device);
        const float first = sum(x);
        CHECK(first == doctest::Approx(25'000).epsilon(1e-5));
        for (int run = 1; run < 20; ++run) CHECK(sum(x) == first);
    });
}

TEST_CASE("a floating sum stays accurate when a long functor makes the tiles short") {
    const auto long_way_round = [](Value<float> a) {
        for (int k = 0; k < 600; ++k) a = -a;
        return a;
    };
    on_each_device([&](Device device) {
        const Buffer<float> x(40'000, 0.1F, device);
        CHECK(sum(map(long_way_round, x)) == doctest::Approx(4'000).epsilon(2e-5));
    });
}

TEST_CASE("an operator is known to commute only when it does") {
    const auto commutes = [](const auto& op) {
        const detail::Trace trace(detail::here());
        return is_known_to_commute(trace.builder().tree, detail::define_functor<short, short, short>(op));
    };
    CHECK(commutes([](auto a, auto b) { return b + a; }));
    CHECK(commutes(std::multiplies<int>{}));
    CHECK(commutes(maximum{}));
    CHECK(!commutes([](auto a, auto b) { return a - b; }));
    CHECK(!commutes([](auto a, auto) { return a + a; }));
    CHECK(!commutes([](auto a, auto b) { return cast<std::int8_t>(a) + b; }));
    CHECK(!commutes([](auto a, auto b) {
        b = 0;
        return a + b;
    }));
}

}  // namespace
}  // namespace kiln::test
