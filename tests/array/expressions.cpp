#include "tests/support/support.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

TEST_CASE("an expression is one launch, at every size") {
    for (const std::size_t size : sizes_around_tiles(13)) {
        const auto xs = random_numbers<float>(size);
        const auto ys = random_numbers<std::uint8_t>(size, 0, 255, 2);
        const auto formula = [](const auto& x, const auto& y) {
            return select(x > y && y % 2 == 0, 2.0F * x + y, kiln::abs(x - 1) * kiln::max(x, 3));
        };
        std::vector<float> expected(size + 1, -1);
        std::ranges::transform(xs, ys, expected.begin(), [&](float x, std::uint8_t y) {
            return x > static_cast<float>(y) && y % 2 == 0 ? 2 * x + static_cast<float>(y)
                                                           : std::abs(x - 1) * std::max(x, 3.0F);
        });
        check_everywhere(
            expected,
            [&](Device device) {
                const Buffer<float> x(xs, device);
                const Buffer<std::uint8_t> y(ys, device);
                Buffer<float> z(size + 1, -1, device);
                const Stats before = stats();
                z.slice(0, size) = formula(x, y);
                CHECK(stats().launches - before.launches == (size == 0 ? 0 : 1));
                CHECK(stats().bytes_allocated == before.bytes_allocated);
                return z.to_vector();
            },
            test_devices_and_widths());
    }
}

TEST_CASE("transform takes slices at any offset, and any plan") {
    constexpr std::size_t size = 2500;
    const auto input = random_numbers<int>(size + 3);
    for (const Plan& plan :
         {Plan{}, Plan{.group_size = 12, .items_per_work_item = 6}, Plan{.group_size = 64, .items_per_work_item = 8}})
        for (const std::size_t offset : {0U, 1U, 2U}) {
            std::vector<std::int64_t> expected(size + 3);
            for (std::size_t i = 0; i < size; ++i) expected[i + 2] = std::int64_t{input[i + offset]} * input[i];
            check_everywhere(expected, [&](Device device) {
                const Buffer<int> x(input, device), y(input, device);
                Buffer<std::int64_t> out(size + 3, device);
                transform(x.slice(offset, size), y.slice(0, size), out.slice(2, size), std::multiplies<std::int64_t>{},
                          plan);
                return out.to_vector();
            });
        }
}

TEST_CASE("arrays made from indices fuse like the rest") {
    check_everywhere<int>({147, 56, 205, 14}, [](Device device) {
        const Buffer<int> table({1, 5, 14, 20}, device), indices({2, 1, 3, 0}, device), factor({10}, device);
        const Buffer<int> out = gather(table * scalar(factor), indices) + reversed(iota<int>(4) + 1) + repeat(3, 4);
        CHECK(out.device() == device);
        return out.to_vector();
    });
}

TEST_CASE("the result is as if every input was read first") {
    constexpr std::size_t size = 70'001;
    const auto input = random_numbers<int>(size, 2, 99);
    const auto check = [&](const auto& assignment, const auto& element) {
        check_everywhere(tabulate(size, [&](std::int64_t i) { return element(static_cast<std::size_t>(i)); }),
                         [&](Device device) {
                             Buffer<int> x(input, device);
                             assignment(x);
                             return x.to_vector();
                         });
    };
    check([](Buffer<int>& x) { x = x * x + x; }, [&](std::size_t i) { return input[i] * input[i] + input[i]; });
    check([](Buffer<int>& x) { x = reversed(x); }, [&](std::size_t i) { return input[size - 1 - i]; });
    check([](Buffer<int>& x) { x.slice(1, size - 1) = x.slice(0, size - 1) + 1; },
          [&](std::size_t i) { return i == 0 ? input[0] : input[i - 1] + 1; });
    check([](Buffer<int>& x) { x = x - scalar(x.slice(0, 1)); }, [&](std::size_t i) { return input[i] - input[0]; });
    check([](Buffer<int>& x) { transform(x, x, [&](auto v) { return x[v]; }); },
          [&](std::size_t i) { return input[static_cast<std::size_t>(input[i])]; });
}

TEST_CASE("an expression holds its operands alive") {
    check_everywhere<int>({6}, [](Device device) {
        const auto expression = [&] {
            const Buffer<int> a({1}, device), b({2}, device);
            return (a + b) * 2;
        }();
        const Buffer<int> reuses_the_memory({99}, device);
        return eval(expression).to_vector();
    });
}

TEST_CASE("a number or a scalar fills an array, and a plan's queue places one") {
    on_each_device([](Device device) {
        Buffer<double> x = eval(iota<double>(3), {.queue = device.queue()});
        CHECK(x.device() == device);
        x = scalar(x.slice(2, 1)) * 2;
        assign(x.slice(0, 1), 7);
        CHECK_SAME(x.to_vector(), {7, 4, 4});
    });
}

TEST_CASE("operands that do not fit are a LaunchError, and nothing is written") {
    on_each_device([](Device device) {
        Buffer<int> x({1, 2, 3}, device);
        const Buffer<int> longer(4, device), elsewhere(3, evaluator_device({.seed = 99}));
        CHECK_ERROR(LaunchError, "3 elements against 4", x = x + longer);
        CHECK_ERROR(LaunchError, "3 elements against 4", x = longer + 1);
        CHECK_ERROR(LaunchError, "3 elements against 4", x = gather(x + longer, x));
        CHECK_ERROR(LaunchError, "3 elements against 4", dot(x, longer));
        CHECK_ERROR(LaunchError, "3 elements against 4", inclusive_scan(longer, x));
        CHECK_ERROR(LaunchError, "1 elements against 3", reduce_into(x, longer, 0));
        CHECK_ERROR(LaunchError, "scalar", x = x * scalar(longer));
        CHECK_ERROR(LaunchError, "mixes two devices", x = elsewhere + 1);
        CHECK_ERROR(LaunchError, "mixes two devices", sum(elsewhere, {.queue = device.queue()}));
        CHECK_ERROR(LaunchError, "asks for groups of", sum(x, {.group_size = 1 << 20}));
        CHECK_ERROR(LaunchError, "the limit is 256", assign(x, x + 1, {.items_per_work_item = 257}));
        CHECK(dot(x, x) == 14);
    });
}

TEST_CASE("long chains of arithmetic, which a CPU runs two registers at a time, reach every element and no other") {
    const auto chain = [](auto value) {
        auto total = value;
        for (int k = 0; k < 24; ++k) total = total * 0.75F + value;
        return total;
    };
    constexpr Options strict{.math = Math::strict};
    for (const Device device : test_devices_and_widths()) {
        INFO("device: ", device.selector());
        for (const std::size_t size : {1U, 15U, 17U, 31U, 32U, 33U, 100U, 5000U}) {
            std::vector<float> expected(size + 40, -1), halvings = expected;
            for (std::size_t i = 0; i < size; ++i) {
                expected[i] = chain(float(i));
                halvings[i] = float(std::bit_width(i));
            }
            Buffer<float> x(expected.size(), -1, device);
            assign(x.slice(0, size), map(chain, iota<float>(size)), {.options = strict});
            CHECK_SAME(x.to_vector(), expected);
            parallel_for(size, [&](Index i) {
                Value<float> rest = cast<float>(i), count;
                while_([&] { return rest >= 1.0F; },
                       [&] {
                           rest *= 0.5F;
                           count += 1.0F;
                       });
                x[i] = count;
            });
            CHECK_SAME(x.to_vector(), halvings);
        }
    }
}

}  // namespace
}  // namespace kiln::test
