#include "tests/support/inputs.hpp"

#include <cmath>

namespace kiln::test {
namespace {

using Functions = std::vector<std::uint64_t>;
constexpr std::uint64_t first_function = std::uint64_t{3} << 32 | 5;

void check_runs(const Case& c, const Plan& plan) {
    const Functions functions = random_functions(c.values.size());
    const auto same_hundred = [](auto a, auto b) { return a / 100 == b / 100 && a % 2 == b % 2; };
    Ints heads;
    Functions totals, through, before;
    for (std::size_t i = 0; i < functions.size(); ++i) {
        const bool starts = i == 0 || !same_hundred(c.values[i - 1], c.values[i]);
        if (starts) heads.push_back(c.values[i]);
        before.push_back(starts ? first_function : compose(before.back(), functions[i - 1]));
        through.push_back(starts ? functions[i] : compose(through.back(), functions[i]));
        (starts ? totals.emplace_back() : totals.back()) = through.back();
    }
    const Guarded<std::uint64_t> values(functions, c.device, c.offset), out(Functions(totals.size()), c.device),
        scanned(functions, c.device);
    const auto keys = c.output(heads.size());
    CHECK(reduce_by_key(c.x, values.span, keys.span, out.span, compose, same_hundred, plan) == heads.size());
    CHECK_SAME(keys.span.to_vector(), heads);
    CHECK_SAME(out.span.to_vector(), totals);
    inclusive_scan_by_key(c.x, values.span, scanned.span, compose, same_hundred, plan);
    CHECK_SAME(scanned.span.to_vector(), through);
    exclusive_scan_by_key(c.x, values.span, values.span, first_function, compose, same_hundred, plan);
    CHECK_SAME(values.span.to_vector(), before);
}

TEST_CASE("runs of keys reduce and scan in order, at every size") {
    on_each_input(core_sizes, [](const Case& c) { check_runs(c, {}); }, test_devices_and_widths());
}

TEST_CASE("runs of keys take any plan") {
    for (const Plan& plan : odd_plans) on_each_input({2560, 3001}, [&](const Case& c) { check_runs(c, plan); });
}

TEST_CASE("run_length_encode, and reduce_by_key in place") {
    on_each_input(few_sizes, [](const Case& c) {
        Ints heads, lengths, sums;
        for (const int value : c.values) {
            if (heads.empty() || heads.back() != value) heads.push_back(value), lengths.push_back(0), sums.push_back(0);
            ++lengths.back();
            sums.back() += value;
        }
        const auto out = c.output(heads.size()), counts = c.output(heads.size()), keys = c.copy(), values = c.copy();
        CHECK(run_length_encode(c.x, out.span, counts.span) == heads.size());
        CHECK_SAME(out.span.to_vector(), heads);
        CHECK_SAME(counts.span.to_vector(), lengths);
        CHECK(reduce_by_key(keys.span, values.span, keys.span, values.span) == heads.size());
        CHECK_SAME(keys.first(heads.size()), heads);
        CHECK_SAME(values.first(heads.size()), sums);
    });
}

TEST_CASE("an operator never meets two runs, and totals widen to their output") {
    on_each_device([](Device device) {
        const Buffer<int> keys(iota<int>(900) / 300, device);
        Buffer<int> heads(3, device), out(900, device);
        const auto within_a_run = [](auto a, auto b) { return check(a == b, "one run"), a; };
        CHECK(reduce_by_key(keys, keys, heads, out, within_a_run) == 3);
        inclusive_scan_by_key(keys, keys, out, within_a_run);
        reduce_by_key(keys, repeat(std::uint8_t{200}, 900), heads, out);
        CHECK(out.get(2) == 60'000);
    });
}

TEST_CASE("histograms of few bins and of many") {
    on_each_input(few_sizes, [](const Case& c) {
        for (const int bins : {1, 256, 700, 20'000, 300'000}) {
            if (bins > 20'000 && c.device.route() == Route::evaluator) continue;
            Ints expected(static_cast<std::size_t>(bins)), even = expected;
            for (const int value : c.values) {
                if (value >= 0 && value < bins) ++expected[static_cast<std::size_t>(value)];
                if (value >= -900 && value < 7)
                    ++even[static_cast<std::size_t>(std::int64_t{value + 900} * bins / 907)];
            }
            const auto counts = c.output(expected.size());
            histogram(c.x, counts.span);
            CHECK_SAME(counts.span.to_vector(), expected);
            if (bins > 700) continue;
            histogram(c.x, counts.span, -900, 7);
            CHECK_SAME(counts.span.to_vector(), even);
        }
    });
}

TEST_CASE("a histogram of floats leaves out NaNs and its upper bound, and one of bytes reaches 255") {
    on_each_device([](Device device) {
        const Buffer<float> x({-1, 0, 0.24F, 0.25F, std::nextafter(1.0F, 0.0F), 1, NAN, INFINITY}, device);
        Buffer<std::uint64_t> counts(4, 9, device), bytes(256, device);
        histogram(x, counts, 0, 1);
        CHECK_SAME(counts.to_vector(), {2, 1, 0, 1});
        histogram(counts, counts);
        CHECK_SAME(counts.to_vector(), {1, 2, 1, 0});
        for (const Plan& plan : odd_plans) {
            histogram(Buffer<std::uint8_t>(iota<std::uint8_t>(256 * 9), device), bytes, plan);
            CHECK(all_of(bytes == 9U));
        }
        CHECK_ERROR(LaunchError, "the low one below", histogram(x, counts, 1, 1));
        CHECK_ERROR(LaunchError, "must be finite", histogram(x, counts, 0, INFINITY));
        CHECK_ERROR(LaunchError, "that their type can hold", histogram(cast<long>(x), counts, INT64_MIN, UINT64_MAX));
    });
}

TEST_CASE("scatter_reduce keeps the order, whether or not its operator has an atomic form") {
    on_each_input(few_sizes, [](const Case& c) {
        const auto check = [&]<class T>(const std::vector<T>& values, T start, const auto& op) {
            std::vector<T> expected(600, start);
            for (std::size_t i = 0; i < values.size(); ++i)
                if (const auto key = static_cast<std::size_t>(c.values[i]); key < expected.size())
                    expected[key] = static_cast<T>(op(expected[key], values[i]));
            const Guarded<T> out(std::vector<T>(600, start), c.device, c.offset);
            scatter_reduce(c.x, Buffer<T>(values, c.device), out.span, op);
            CHECK_SAME(out.span.to_vector(), expected);
        };
        const std::size_t size = c.values.size();
        check(random_functions(size), first_function, compose);
        check(random_numbers<float>(size), 0.5F, std::plus<>{});
        check(random_numbers<int>(size), -50, maximum{});
        check(random_numbers<std::uint64_t>(size), ~std::uint64_t{1}, minimum{});
        check(random_numbers<short>(size), short{3}, std::bit_xor<>{});
    });
}

/// Mostly short and empty segments, a long stretch of empty ones, and some that cover many tiles.
Ints uneven_offsets(std::size_t size, unsigned seed) {
    std::mt19937 random(seed);
    Ints offsets{static_cast<int>(seed % 2 * size / 10)};
    const int end = static_cast<int>(size - seed % 2 * size / 20);
    while (offsets.back() < end) {
        const int length = static_cast<int>(random() % (1U << std::min(std::countr_zero(random() | 1U << 30) * 2, 20)));
        offsets.insert(offsets.end(), offsets.size() == 20 ? 1500 : 1, std::min(offsets.back() + length, end));
    }
    offsets.insert(offsets.end(), seed % 3, end);
    return offsets;
}

TEST_CASE("segmented_reduce takes empty and very uneven segments") {
    const auto check = [](const Ints& offsets, std::size_t size, const Plan& plan) {
        const Functions functions = random_functions(size);
        const Functions expected = tabulate(offsets.size() - 1, [&](std::int64_t s) {
            return std::accumulate(functions.begin() + offsets[std::size_t(s)],
                                   functions.begin() + offsets[std::size_t(s) + 1], first_function, compose);
        });
        on_each_device(
            [&](Device device) {
                if (size > 50'000 && device.route() == Route::evaluator) return;
                const Guarded<std::uint64_t> x(functions, device, 1), out(Functions(expected.size()), device, 1);
                segmented_reduce(x.span, Buffer<int>(offsets, device), out.span, first_function, compose, plan);
                CHECK_SAME(out.span.to_vector(), expected);
            },
            test_devices_and_widths());
    };
    unsigned seed = 0;
    for (const std::size_t size : {0U, 1U, 255U, 256U, 257U, 4096U, 20'000U, 20'001U, 1'000'003U}) {
        CAPTURE(size);
        check(uneven_offsets(size, ++seed), size, {});
        check({0, static_cast<int>(size)}, size, {});
        check({0, 0, 0}, size, {});
    }
    check(tabulate(41, [](std::int64_t s) { return static_cast<int>(s) * 255; }), std::size_t{40} * 255, {});
    // Short segments, and then the same with a long one, in turns.
    for (const int longest : {5, 25, 24, 900, 5}) {
        const Ints offsets =
            tabulate(3001, [&](std::int64_t s) { return static_cast<int>(3 + 5 * s + (s > 2000 ? longest - 5 : 0)); });
        check(offsets, 16'000, {});
    }
    for (const Plan& plan : odd_plans) check(uneven_offsets(7001, ++seed), 7001, plan);
}

TEST_CASE("segmented_reduce computes each element once if that shows, outside its segments too") {
    on_each_device([](Device device) {
        const Buffer<int> offsets({1, 2, 3, 4, 5, 38}, device);
        Buffer<int> visits(40, device), copy(40, device), totals(5, device);
        const auto visit = [&](const Index& i) { return atomic_add(visits[i], 1) + 1; };
        segmented_reduce(map(visit, iota<int>(40)), offsets, totals, 0);
        segmented_reduce(store(copy, visits + 1), offsets, totals, 0);
        CHECK_SAME(copy.to_vector(), Ints(40, 2));
        CHECK_SAME(totals.to_vector(), {2, 2, 2, 2, 66});
    });
}

TEST_CASE("a sparse matrix times a vector is a fused segmented_reduce, and bad offsets are reported") {
    on_each_device([](Device device) {
        const Buffer<float> entries({1, 2, 3, 4}, device), x({10, 100, 1000}, device);
        const Buffer<int> columns({0, 2, 1, 2}, device);
        Buffer<float> y(3, device);
        segmented_reduce(entries * gather(x, columns), Buffer<long>({0, 2, 2, 4}, device), y, 0.0F);
        CHECK_SAME(y.to_vector(), {2010, 0, 4300});
        for (const Ints& offsets : {Ints{0, 3, 2, 4}, Ints{-1, 0, 1, 2}, Ints{0, 1, 2, 1 << 30}})
            CHECK_ERROR(KernelFault, "offsets rise", segmented_reduce(entries, Buffer<int>(offsets, device), y, 0.0F),
                        device.wait());
        CHECK_ERROR(LaunchError, "one element less than its offsets", segmented_reduce(entries, iota<int>(3), y, 0.0F));
    });
}

TEST_CASE("wide bins need no wide atomics") {
    on_each_device([](Device device) {
        for (const std::size_t count : {3U, 300'000U}) {
            Buffer<std::int64_t> bins(count, 9, device);
            histogram(iota<int>(1000) % 3, bins);
            scatter_reduce(iota<int>(4) % 2, repeat(std::int64_t{3} << 31, 4), bins);
            scatter_reduce(repeat(2, 2), -iota<std::int64_t>(2) << 40, bins, minimum{});
            CHECK_SAME(bins.slice(0, 3).to_vector(), {334 + (3L << 32), 333 + (3L << 32), -(1L << 40)});
        }
    });
}

}  // namespace
}  // namespace kiln::test
