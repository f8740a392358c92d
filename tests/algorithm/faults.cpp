// Faults that users of similar libraries have reported, and their relatives. Those that need a huge array are in
// large_arrays.cpp, those of caches in caching.cpp and stored/, and those that need a process of their own in
// processes/.
#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

TEST_CASE("empty inputs, tile boundaries, identities, narrow inputs and order") {
    on_each_device([](Device device) {
        const Plan there{.queue = device.queue()};
        Buffer<int> none(0, device), out(65'537, device);
        CHECK(reduce(none, 7) == 7);
        CHECK(reduce(Buffer<int>({5}, device), 7) == 12);
        parallel_for(0, [&](Index) { out[0] = 1; });
        launch(Grid{.groups = {3, 0}, .group = 1}, [&] { out[0] = 1; });
        CHECK(out.get(0) == 0);

        exclusive_scan(repeat(1, out.size()), out, 10);
        CHECK_SAME(out.to_vector(), tabulate(out.size(), [](std::int64_t i) { return int(10 + i); }));

        Buffer<int> x(100'000, -5, device);
        inclusive_scan(x, x, maximum{});
        CHECK_SAME(x.to_vector(), Ints(x.size(), -5));
        exclusive_scan(repeat(1, x.size()), x, 3, std::multiplies<>{});
        CHECK_SAME(x.to_vector(), Ints(x.size(), 3));

        inclusive_scan(Buffer<std::uint8_t>(300, 1, device), x.slice(0, 300));
        CHECK(x.get(299) == 300);

        CHECK(reduce(iota<int>(100'003) + 1, 9, [](auto, auto right) { return right; }, there) == 100'003);
        CHECK(reduce(iota<int>(100'003) + 1, 9, [](auto left, auto) { return left; }, there) == 9);
    });
}

TEST_CASE("size thresholds and NaNs in sorts and searches") {
    on_each_device([](Device device) {
        for (const std::size_t size : {32U, 33U, 1000U, 4097U}) {
            const Ints rising = tabulate(size, [](std::int64_t i) { return int(i); });
            Buffer<int> x(Ints(rising.rbegin(), rising.rend()), device);
            sort(x);
            CHECK_SAME(x.to_vector(), rising);
        }
        CHECK(min_element(Buffer<float>({1, not_a_number, 5, 0.1F}, device)) == 3);
        Buffer<float> keys(1023, not_a_number, device), few({3, not_a_number, 1, 2}, device);
        CHECK(min_element(keys) == 0);
        sort(few);
        CHECK_SAME(few.to_vector(), {1, 2, 3, not_a_number});
        Buffer<int> payloads(iota<int>(keys.size()), device);
        sort_by_key(keys, payloads);
        CHECK_SAME(payloads.to_vector(), tabulate(keys.size(), [](std::int64_t i) { return int(i); }));
    });
}

TEST_CASE("overlaps, bools, dangling operands and a huge tree") {
    on_each_device([](Device device) {
        for (const std::size_t size : {4U, 1U << 20}) {
            Buffer<int> x(tabulate(size, [](std::int64_t i) { return int(i + 1); }), device);
            x.slice(1, size - 1) = x.slice(0, size - 1);
            CHECK_SAME(x.to_vector(), tabulate(size, [](std::int64_t i) { return std::max(int(i), 1); }));
        }

        const std::vector<bool> thirds = tabulate(10, [](std::int64_t i) { return i % 3 == 0; });
        CHECK(count(Buffer<bool>(thirds, device), true) == 4);
        CHECK(Buffer<bool>(iota<int>(10) % 3 == 0, device).to_vector() == thirds);

        const auto over_dead_buffers = [&] {
            const Buffer<int> a({1}, device), b({2}, device);
            return (a + b) * 2;
        }();
        Buffer<int> out(over_dead_buffers);
        CHECK(out.get(0) == 6);

        parallel_for(1, [&](Index i) {
            Value<int> total = out[i] - 6;
            for (int k = 0; k < 100'000; ++k) total = total + 1;
            out[i] = total;
        });
        CHECK(out.get(0) == 100'000);
    });
}

TEST_CASE("no functor meets a padding lane, in any algorithm") {
    const auto real = [](const auto& value) {
        check(value > 0, "this is no element");
        return +value;
    };
    const auto larger = [&](auto a, auto b) { return max(real(a), real(b)); };
    const auto less = [&](auto a, auto b) { return real(a) < real(b); };
    const auto same = [&](auto a, auto b) { return real(a) == real(b); };
    const Ints values = random_numbers<int>(std::size_t{7} * 67, 1, 9);
    on_each_device([&](Device device) {
        const Guarded<int> x(values, device, 1);
        Buffer<int> out(values.size(), device), keys(values.size(), device);
        CHECK_ERROR(KernelFault, "this is no element", reduce(out, 1, larger));
        inclusive_scan(x.span, out, larger);
        CHECK(out.get(values.size() - 1) == 9);
        for (const int axis : {0, 1}) inclusive_scan(reshape(x.span, {7, 67}), Axis{axis}, out, larger);
        segmented_reduce(x.span, Buffer<int>({0, 0, 3, 469}, device), out.slice(0, 3), 1, larger);
        CHECK(out.get(2) == 9);
        CHECK(reduce_by_key(x.span, x.span, keys, out, larger, same) > 0);
        CHECK(min_element(x.span, less) == index_in(values, std::ranges::min_element(values)));
        CHECK(copy_if(x.span, out, [&](auto value) { return real(value) > 0; }) == values.size());
        CHECK(find_if(x.span, [&](auto value) { return real(value) > 9; }) == values.size());
        sort(out, less);
        CHECK(std::ranges::is_sorted(out.to_vector()));
    });
}

struct Wide {
    std::array<int, 33> items;
    friend bool operator==(const Wide&, const Wide&) = default;
};

}  // namespace
}  // namespace kiln::test

KILN_STRUCT(kiln::test::Wide, items);

namespace kiln::test {
namespace {

TEST_CASE("elements of more than 128 bytes pass through each core") {
    constexpr std::size_t size = std::size_t{3} * 101;
    const auto combine = [](auto a, auto b) {
        b.items[32] += a.items[32];
        return b;
    };
    const auto less = [](auto a, auto b) { return a.items[7] < b.items[7]; };
    const auto is_odd = [](auto a) { return a.items[7] % 2 != 0; };
    const std::vector<Wide> values = tabulate(size, [](std::int64_t i) {
        Wide wide{};
        std::iota(wide.items.begin(), wide.items.end(), int(i * 37 % 50));
        return wide;
    });
    // As on a GPU's route `source`, where each work-item is a team.
    std::vector<Device> devices = test_devices();
    if (devices.front().route() == Route::evaluator) devices.push_back(evaluator_device({.subgroup_size = 1}));
    on_each_device(
        [&](Device device) {
            Buffer<Wide> x(values, device), out(size, values[1], device);
            CHECK(out.get(size - 1) == values[1]);
            std::vector<Wide> expected(size);
            std::inclusive_scan(values.begin(), values.end(), expected.begin(), combine);
            inclusive_scan(x, out, combine);
            CHECK(out.to_vector() == expected);
            CHECK(reduce(x, Wide{}, combine) == expected.back());
            segmented_reduce(x, Buffer<int>({0, 200}, device), out.slice(0, 1), Wide{}, combine);
            CHECK(out.get(0) == expected[199]);
            transpose(reshape(x, {3, 101}), out);
            CHECK(out.get(4) == values[102]);

            expected = up_to(expected, std::copy_if(values.begin(), values.end(), expected.begin(), is_odd));
            CHECK(out.slice(0, copy_if(x, out, is_odd)).to_vector() == expected);
            std::ranges::stable_sort(expected = values, less);
            stable_sort(x, less);
            CHECK(x.to_vector() == expected);
        },
        devices);
}

TEST_CASE("one array may be every operand of an algorithm, and its output") {
    const Ints values = random_numbers<int>(1500, 0, 3);
    on_each_device([&](Device device) {
        const auto after = [&](const auto& algorithm) {
            const Guarded<int> x(values, device, 3);
            algorithm(x.span);
            return x.span.to_vector();
        };
        const auto against_a_copy = [&](const auto& algorithm) {
            const Buffer<int> input(values, device);
            CHECK_SAME(after([&](auto x) { algorithm(x, x); }),
                       after([&](auto x) { algorithm(input.slice(0, input.size()), x); }));
        };
        against_a_copy([](auto in, auto out) { out = gather(in, in) * in; });
        against_a_copy([](auto in, auto out) { inclusive_scan_by_key(in, in, out); });
        against_a_copy([](auto in, auto out) { scatter_reduce(in, in, out); });
        against_a_copy([](auto in, auto out) { histogram(in, out); });
        against_a_copy([](auto in, auto out) { argsort(in, out); });
        against_a_copy([](auto in, auto out) { adjacent_difference(in, out); });
        against_a_copy([](auto in, auto out) { reduce_into(out.slice(0, 30), reshape(in, {50, 30}), Axis{0}, 0); });
        against_a_copy([](auto in, auto out) { top_k(in, out.slice(1, 5)); });
    });
}

TEST_CASE("an exception from a lambda passes through a trace, and leaves nothing behind") {
    struct Mine {};
    on_each_device([](Device device) {
        Buffer<int> x({3, 1, 2}, device);
        for (const bool throws : {true, false}) {
            const auto add = [&](auto a, auto b) {
                if (throws) throw Mine{};
                return a + b;
            };
            const Function<Value<int>(Value<int>)> twice{[&](Value<int> a) { return add(a, a); }};
            const auto run = [&](const auto& action) {
                if (throws) CHECK_THROWS_AS(action(), Mine);
                else action();
            };
            run([&] {
                parallel_for(3, [&](Index i) {
                    for (const Index j : range(2)) if_(j == 0, [&] { x[i] += 1; }).else_([&] { x[i] = twice(x[i]); });
                });
            });
            run([&] { sort(x, [&](auto a, auto b) { return add(a, 0) < b; }); });
            run([&] { device.queue().run([&] { inclusive_scan(x, x, add); }); });
            CHECK_SAME(x.to_vector(), throws ? Ints{3, 1, 2} : Ints{4, 10, 18});
        }
        const auto catches_inside_a_block = [&](Index i) {
            try {
                if_(i == 0, [] { throw Mine{}; });
            } catch (const Mine&) {
                x[i] = 0;
            }
        };
        CHECK_ERROR(TraceError, "Do not catch an exception", parallel_for(3, catches_inside_a_block));
        const Function<void()> throws{[] { throw Mine{}; }};
        const Function<Value<int>(Value<int>)> catches_inside_a_function{[&](Value<int> a) {
            try {
                throws();
            } catch (const Mine&) {
                a = 0;
            }
            return a;
        }};
        CHECK_ERROR(TraceError, "Do not catch an exception", sum(map(catches_inside_a_function, x)));
        CHECK_ERROR(TraceError, "Do not catch an exception",
                    parallel_for(3, [&](Index i) { x[i] = catches_inside_a_function(x[i]); }));
    });
}

}  // namespace
}  // namespace kiln::test
