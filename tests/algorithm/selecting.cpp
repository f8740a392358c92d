#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

constexpr auto is_even = [](auto value) { return value % 2 == 0; };

void check_selections(const Case& c, const Plan& plan) {
    Ints even(c.values.size()), odd(c.values.size()), distinct(c.values.size());
    const auto ends = std::partition_copy(c.values.begin(), c.values.end(), even.begin(), odd.begin(), is_even);
    even = up_to(even, ends.first);
    odd = up_to(odd, ends.second);
    distinct = up_to(distinct, std::unique_copy(c.values.begin(), c.values.end(), distinct.begin()));

    const auto copied = c.output(even.size()), first = c.output(even.size()), second = c.output(odd.size()),
               heads = c.output(distinct.size());
    CHECK(copy_if(c.x, copied.span, is_even, plan) == even.size());
    CHECK_SAME(copied.span.to_vector(), even);
    CHECK(partition_copy(c.x, first.span, second.span, is_even, plan) == std::pair(even.size(), odd.size()));
    CHECK_SAME(first.span.to_vector(), even);
    CHECK_SAME(second.span.to_vector(), odd);
    CHECK(unique_copy(c.x, heads.span, plan) == distinct.size());
    CHECK_SAME(heads.span.to_vector(), distinct);
}

TEST_CASE("copy_if, partition_copy and unique_copy, at every size") {
    on_each_input(core_sizes, [](const Case& c) { check_selections(c, {}); }, test_devices_and_widths());
}

TEST_CASE("selections take any plan") {
    for (const Plan& plan : odd_plans) on_each_input({3001, 2560}, [&](const Case& c) { check_selections(c, plan); });
}

TEST_CASE("selections in place") {
    on_each_input(few_sizes, [](const Case& c) {
        const auto check = [&](const auto& ours, const auto& theirs, bool is_whole) {
            const auto x = c.copy();
            Ints expected = c.values;
            const std::size_t count = index_in(expected, theirs(expected.begin(), expected.end()));
            CHECK(ours(x.span) == count);
            CHECK_SAME(x.first(is_whole ? expected.size() : count),
                       is_whole ? expected : up_to(expected, expected.begin() + std::ptrdiff_t(count)));
        };
        const auto same_hundred = [](auto a, auto b) { return a / 100 == b / 100; };
        check([](auto x) { return remove_if(x, is_even); }, [](auto... r) { return std::remove_if(r..., is_even); },
              false);
        check([](auto x) { return remove(x, 4); }, [](auto... r) { return std::remove(r..., 4); }, false);
        check([&](auto x) { return unique(x, same_hundred); },
              [&](auto... r) { return std::unique(r..., same_hundred); }, false);
        check([](auto x) { return stable_partition(x, is_even); },
              [](auto... r) { return std::stable_partition(r..., is_even); }, true);
        check([](auto x) { return partition(x, is_even); },
              [](auto... r) { return std::stable_partition(r..., is_even); }, true);
    });
}

// The evaluator's race detector checks that no group overwrites what another has yet to read.
TEST_CASE("selections in place, across many groups, whether they drop nothing, little or much") {
    constexpr int size = 3001;
    for (const int period : {size + 1, 1500, 65, 2})
        for (const Plan& plan : odd_plans) {
            const Ints values = tabulate(size, [&](std::int64_t i) { return static_cast<int>(i - i / period); });
            const auto is_dropped = [&](auto value) { return value % period == period - 1; };
            Ints distinct = values, rest = values, shifted(values.size());
            distinct = up_to(distinct, std::unique(distinct.begin(), distinct.end()));
            rest = up_to(rest, std::remove_if(rest.begin(), rest.end(), is_dropped));
            shifted = tabulate(distinct.size(), [&](std::int64_t i) { return distinct[std::size_t(i)] + 1; });
            on_each_device([&](Device device) {
                Buffer<int> x(values, device), y(values, device), z(values, device), w(values, device),
                    dropped(size, device);
                CHECK_SAME(x.slice(0, unique(x, plan)).to_vector(), distinct);
                CHECK_SAME(y.slice(0, remove_if(y, is_dropped, plan)).to_vector(), rest);
                CHECK_SAME(z.slice(0, unique_copy(z + 1, z, plan)).to_vector(), shifted);
                CHECK_SAME(w.slice(0, partition_copy(w, dropped, w, is_dropped, plan).second).to_vector(), rest);
            });
        }
}

TEST_CASE("where groups cooperate, a selection in place copies nothing") {
    on_each_device([](Device device) {
        if (!device.groups_can_cooperate()) return;
        Buffer<int> x(iota<int>(40000) / 2, device);
        device.release_scratch();
        CHECK(copy_if(x, x.clone().slice(0, x.size()), is_even) == 20000);
        const Stats before = stats();
        CHECK(unique(x) == 20000);
        CHECK(remove_if(x.slice(0, 20000), is_even) == 10000);
        CHECK(stats().launches - before.launches == 2);
        CHECK(stats().bytes_allocated == before.bytes_allocated);
        CHECK_SAME(x.slice(0, 10000).to_vector(), tabulate(10000, [](std::int64_t i) { return int(2 * i + 1); }));
    });
}

TEST_CASE("a selection fuses its input, takes a stencil, converts, and fills several arrays") {
    on_each_device([](Device device) {
        const Buffer<int> x({5, 0, 8, 1, 0, 4}, device);
        Buffer<double> values(6, device);
        Buffer<std::int8_t> places(6, device);
        const Stats before = stats();
        CHECK(copy_if(zip(x * 0.5, iota<int>(6)), x, tie(values, places), is_even) == 4);
        CHECK(stats().launches - before.launches == 1);
        CHECK_SAME(values.to_vector(), {0, 4, 0, 2, 0, 0});
        CHECK_SAME(places.to_vector(), {1, 2, 4, 5, 0, 0});
        CHECK(transform_if(x, values, [](auto v) { return 40 / v; }, [](auto v) { return v != 0; }) == 4);
        CHECK_SAME(values.to_vector(), {8, 5, 40, 10, 0, 0});
    });
}

TEST_CASE("elements of one byte and of many are selected") {
    const auto bytes = random_numbers<std::uint8_t>(9001, 0, 3);
    std::vector<std::uint8_t> expected(bytes.size());
    expected = up_to(expected, std::unique_copy(bytes.begin(), bytes.end(), expected.begin()));
    check_everywhere(expected, [&](Device device) {
        Buffer<std::uint8_t> x(bytes, device);
        return x.slice(0, unique(x)).to_vector();
    });
    on_each_device([](Device device) {
        Buffer<double16> wide(cast<double16>(iota<double>(700)), device);
        CHECK(remove_if(wide, [](auto v) { return cast<int>(v.sf) % 7 != 0; }) == 100);
        CHECK(wide.get(99) == double16(693));
    });
}

TEST_CASE("an output that is too small is a LaunchError, with nothing written past its end") {
    on_each_device([](Device device) {
        const Buffer<int> x(iota<int>(5000), device);
        const Guarded<int> small(Ints(1999), device, 1), large(Ints(5000), device), tiny({}, device);
        CHECK_ERROR(LaunchError, "2500 results, and the output has room for 1999", copy_if(x, small.span, is_even));
        CHECK(small.span.get(1998) == 3996);
        CHECK_ERROR(LaunchError, "room for 0", unique_copy(x, tiny.span));
        CHECK_ERROR(LaunchError, "room for 1999", partition_copy(x, large.span, small.span, is_even));
        CHECK_ERROR(LaunchError, "room for 1999", reduce_by_key(x, x, large.span, small.span));
        CHECK_ERROR(LaunchError, "room for 1999", set_union(x, x, small.span));
        CHECK_ERROR(LaunchError, "two outputs overlap", partition_copy(x, large.span, large.span, is_even));
    });
}

}  // namespace
}  // namespace kiln::test
