#include "tests/support/inputs.hpp"

#include <map>

namespace kiln::test {
namespace {

namespace ranges = std::ranges;

constexpr auto is_odd = [](auto value) { return value % 2 != 0; };

TEST_CASE("algorithms that change an array in place") {
    on_each_input(few_sizes, [](const Case& c) {
        const auto check = [&](const auto& ours, const auto& theirs) {
            const auto x = c.copy();
            Ints expected = c.values;
            ours(x.span);
            theirs(expected);
            CHECK_SAME(x.span.to_vector(), expected);
        };
        const std::size_t size = c.values.size(), third = size / 3;
        check([](auto x) { fill(x, 7); }, [](Ints& v) { ranges::fill(v, 7); });
        check([](auto x) { generate(x, [] { return 9; }); }, [](Ints& v) { ranges::fill(v, 9); });
        check([](auto x) { generate(x, [](Index i) { return i + 5; }); },
              [](Ints& v) { std::iota(v.begin(), v.end(), 5); });
        const auto triple = [](auto& value) { value *= 3; };
        check([&](auto x) { for_each(x, triple); }, [&](Ints& v) { ranges::for_each(v, triple); });
        check([](auto x) { replace(x, 4, -4); }, [](Ints& v) { ranges::replace(v, 4, -4); });
        check([](auto x) { replace_if(x, is_odd, 0); }, [](Ints& v) { ranges::replace_if(v, is_odd, 0); });
        check([](auto x) { reverse(x); }, [](Ints& v) { ranges::reverse(v); });
        check([&](auto x) { CHECK(rotate(x, third) == size - third); },
              [&](Ints& v) { ranges::rotate(v, v.begin() + std::ptrdiff_t(third)); });
        check([](auto x) { adjacent_difference(x, x); },
              [](Ints& v) { std::adjacent_difference(v.begin(), v.end(), v.begin()); });
        check([&](auto x) { swap_ranges(x.slice(0, third), x.slice(third, third)); },
              [&](Ints& v) {
                  std::swap_ranges(v.begin(), v.begin() + std::ptrdiff_t(third), v.begin() + std::ptrdiff_t(third));
              });
        check([&](auto x) { copy(x.slice(third, size - third), x.slice(0, size - third)); },
              [&](Ints& v) { std::shift_left(v.begin(), v.end(), std::ptrdiff_t(third)); });
        check([&](auto x) { scatter(x, reversed(iota<long>(size)), x); }, [](Ints& v) { ranges::reverse(v); });
        bool ours = false, theirs = true;
        check([&](auto x) { ours = next_permutation(x); },
              [&](Ints& v) { theirs = ranges::next_permutation(v).found; });
        CHECK(ours == theirs);
        check([&](auto x) { ours = prev_permutation(x); },
              [&](Ints& v) { theirs = ranges::prev_permutation(v).found; });
        CHECK(ours == theirs);
    });
}

TEST_CASE("algorithms that copy") {
    on_each_input(few_sizes, [](const Case& c) {
        const Ints& v = c.values;
        const auto check = [&](const auto& ours, const auto& theirs) {
            const auto out = c.output(v.size());
            Ints expected(v.size(), -1);
            ours(out.span);
            theirs(expected.begin());
            CHECK_SAME(out.span.to_vector(), expected);
        };
        check([&](auto out) { copy(cast<long>(c.x), out); }, [&](auto out) { ranges::copy(v, out); });
        check([&](auto out) { replace_copy(c.x, out, 4, 0); }, [&](auto out) { ranges::replace_copy(v, out, 4, 0); });
        check([&](auto out) { reverse_copy(c.x, out); }, [&](auto out) { ranges::reverse_copy(v, out); });
        check([&](auto out) { rotate_copy(c.x, v.size(), out); },
              [&](auto out) { ranges::rotate_copy(v, v.end(), out); });
        check([&](auto out) { scatter_if(c.x, reversed(iota<int>(v.size())), c.x, out, is_odd); },
              [&](auto out) { ranges::replace_copy_if(v.rbegin(), v.rend(), out, std::not_fn(is_odd), -1); });
        Buffer<int> total(1, c.device);
        for_each(c.x * 2, [&](auto value) { atomic_add(total[0], value); });
        CHECK(total.get(0) == 2 * std::accumulate(v.begin(), v.end(), 0));
    });
}

TEST_CASE("a scatter beyond its output writes nothing there, and says so") {
    on_each_device([](Device device) {
        const Guarded<int> out({0, 0}, device, 1);
        const Buffer<int> indices({-1, 1, 2}, device);
        CHECK_ERROR(KernelFault, "index is within its output", scatter(indices + 10, indices, out.span), device.wait());
        CHECK_SAME(out.span.to_vector(), {0, 11});
        scatter_if(indices, indices, indices == 1, out.span);
        CHECK_SAME(out.span.to_vector(), {0, 1});
        CHECK_ERROR(LaunchError, "3 is beyond an array of 2", rotate(out.span, 3));
    });
}

TEST_CASE("a shuffle is a permutation, the same on every device, and each order is as likely") {
    std::optional<Ints> first;
    on_each_device([&](Device device) {
        Buffer<int> x(iota<int>(1500), device);
        shuffle(x, 7);
        CHECK(is_permutation(x, iota<int>(1500)));
        CHECK(count(x == iota<int>(1500), true) < 10);
        CHECK_SAME(x.to_vector(), first.value_or(x.to_vector()));
        first = x.to_vector();
    });
    std::map<Ints, int> seen;
    for (std::uint64_t seed = 0; seed < 6000; ++seed) {
        Buffer<int> x({0, 1, 2}, find_device("host"));
        shuffle(x, seed);
        ++seen[x.to_vector()];
    }
    CHECK(seen.size() == 6);
    for (const auto& order : seen) CHECK(std::abs(order.second - 1000) < 120);
}

}  // namespace
}  // namespace kiln::test
