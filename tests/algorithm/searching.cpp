#include "tests/support/inputs.hpp"

#include <cmath>

namespace kiln::test {
namespace {

namespace ranges = std::ranges;

constexpr auto is_large = [](auto value) { return value > 995; };
constexpr auto is_small = [](auto value) { return value < 500; };

TEST_CASE("counting and finding") {
    on_each_input(few_sizes, [](const Case& c) {
        const Ints& v = c.values;
        CHECK(count(c.x, 4) == static_cast<std::size_t>(ranges::count(v, 4)));
        CHECK(count_if(c.x, is_small) == static_cast<std::size_t>(ranges::count_if(v, is_small)));
        CHECK(find(c.x, 4) == index_in(v, ranges::find(v, 4)));
        CHECK(find_if(c.x, is_large) == index_in(v, ranges::find_if(v, is_large)));
        CHECK(find_if_not(c.x, is_small) == index_in(v, ranges::find_if_not(v, is_small)));
        CHECK(all_of(c.x, is_small) == ranges::all_of(v, is_small));
        CHECK(any_of(c.x, is_large) == ranges::any_of(v, is_large));
        CHECK(none_of(c.x, is_large) == ranges::none_of(v, is_large));
        CHECK(adjacent_find(c.x) == index_in(v, ranges::adjacent_find(v)));
        CHECK(is_partitioned(c.x, is_small) == ranges::is_partitioned(v, is_small));
        for (const int length : {0, 1, 40})
            CHECK(search_n(c.x, static_cast<std::size_t>(length), 4) ==
                  index_in(v, std::search_n(v.begin(), v.end(), length, 4)));
    });
}

TEST_CASE("a search finds the first place in each of its parts, and stops early") {
    on_each_device([](Device device) {
        if (device.route() == Route::evaluator) return;
        const Plan there{.queue = device.queue()};
        for (const std::size_t place : {65'535U, 65'536U, 589'823U, 589'824U, 1U << 24, (1U << 24) + 5})
            CHECK(
                find_if(iota<std::uint64_t>(std::size_t{1} << 50), [&](auto i) { return i >= place; }, there) == place);
    });
}

TEST_CASE("comparing two arrays, and searching one for the other") {
    on_each_input(few_sizes, [](const Case& c) {
        const Ints& v = c.values;
        const auto size = std::ssize(v);
        Ints changed = v;
        if (size > 0) ++changed[v.size() * 9 / 10];
        for (const Ints& other : {v, changed, Ints(v.begin(), v.begin() + size / 2),
                                  Ints(v.begin() + size * 2 / 3, v.begin() + std::min(size, size * 2 / 3 + 3))}) {
            const Buffer<int> y(other, c.device);
            CHECK(equal(c.x, y) == (v == other));
            CHECK(mismatch(c.x, y) == index_in(v, ranges::mismatch(v, other).in1));
            CHECK(lexicographical_compare(c.x, y) == (v < other));
            CHECK(lexicographical_compare(y, c.x) == (other < v));
            CHECK(is_permutation(reversed(c.x), y) == (v == other));
            // The standard library takes quadratic time for a long pattern.
            if (other.size() <= 20) {
                CHECK(search(c.x, y) == index_in(v, std::search(v.begin(), v.end(), other.begin(), other.end())));
                CHECK(find_end(c.x, y) == index_in(v, std::find_end(v.begin(), v.end(), other.begin(), other.end())));
            } else if (other.size() == v.size()) {
                CHECK(search(c.x, y) == (v == other ? 0 : v.size()));
                CHECK(find_end(c.x, y) == (v == other ? 0 : v.size()));
            }
        }
    });
}

TEST_CASE("the extremes are the first of equals") {
    on_each_input(core_sizes, [](const Case& c) {
        const Ints& v = c.values;
        const auto by_size = [](auto a, auto b) { return kiln::abs(a) < kiln::abs(b); };
        CHECK(min_element(c.x) == index_in(v, ranges::min_element(v)));
        CHECK(max_element(c.x, by_size) == index_in(v, ranges::max_element(v, by_size)));
        CHECK(minmax_element(c.x) ==
              std::pair(index_in(v, ranges::min_element(v)), index_in(v, ranges::max_element(v))));
    });
}

TEST_CASE("the extremes pass over NaNs, and the zeros are equal") {
    on_each_device([](Device device) {
        using Both = std::pair<std::size_t, std::size_t>;
        const auto extremes = [&](std::initializer_list<float> values) {
            return minmax_element(Buffer<float>(values, device));
        };
        CHECK(extremes({1, NAN, 5, 0.1F}) == Both{3, 2});
        CHECK(extremes({NAN, NAN, NAN}) == Both{0, 0});
        CHECK(extremes({NAN, INFINITY, -NAN}) == Both{1, 1});
        CHECK(extremes({NAN, 0.0F, -0.0F, 0.0F}) == Both{1, 1});
        const Buffer<float> x(select(iota<int>(5000) % 7 == 6, iota<float>(5000), NAN), device);
        CHECK(min_element(x) == 6);
        CHECK(max_element(cast<half>(x / 5000 - 1)) == 4997);
        CHECK(min_element(x, [](auto a, auto b) { return (a != a) & (b == b); }) == 0);
        CHECK_SAME(eval(min_element(reshape(x.slice(0, 15), {3, 5}), Axis{1})).to_vector(), {0, 1, 3});
    });
}

TEST_CASE("binary searches, for one value and for an array") {
    on_each_input(few_sizes, [](const Case& c) {
        Ints v = c.values;
        ranges::sort(v);
        const Guarded<int> x(v, c.device, c.offset);
        const Ints wanted = random_numbers<int>(300, -1100, 1100);
        const auto check = [&](const auto& ours, const auto& theirs) {
            const auto out = c.output(wanted.size());
            ours(x.span, Buffer<int>(wanted, c.device), out.span);
            CHECK_SAME(out.span.to_vector(),
                       tabulate(wanted.size(), [&](std::int64_t i) { return int(theirs(wanted[std::size_t(i)])); }));
            CHECK(ours(x.span, 4) == theirs(4));
        };
        check(lower_bound, [&](int value) { return index_in(v, ranges::lower_bound(v, value)); });
        check(upper_bound, [&](int value) { return index_in(v, ranges::upper_bound(v, value)); });
        check(binary_search, [&](int value) { return ranges::binary_search(v, value); });
        CHECK(equal_range(-x.span, -4, std::greater<>{}) ==
              std::pair(index_in(v, ranges::lower_bound(v, 4)), index_in(v, ranges::upper_bound(v, 4))));
        CHECK(partition_point(x.span, is_small) == index_in(v, ranges::partition_point(v, is_small)));
    });
    on_each_device([](Device device) {
        const Buffer<float> x({1, 2, NAN, NAN}, device);
        CHECK(equal_range(x, NAN) == std::pair<std::size_t, std::size_t>(2, 4));
        CHECK(upper_bound(x, 7) == 2);
        CHECK(lower_bound(x, 1.5) == 1);
    });
}

}  // namespace
}  // namespace kiln::test
