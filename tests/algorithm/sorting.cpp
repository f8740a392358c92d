#include "tests/support/inputs.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <climits>
#include <cmath>

namespace kiln::test {
namespace {

struct Record {
    char tag;
    double weight;
    std::array<int, 3> links;

    friend bool operator==(const Record&, const Record&) = default;
};
KILN_STRUCT(Record, tag, weight, links);

constexpr auto by_tens = [](auto a, auto b) { return a / 10 > b / 10; };

template <class T, class Less>
Ints stable_order(const std::vector<T>& keys, Less less) {
    Ints order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, less, [&](int i) { return keys[static_cast<std::size_t>(i)]; });
    return order;
}

template <class T>
std::vector<T> in_order(const std::vector<T>& values, const Ints& order) {
    return tabulate(order.size(), [&](std::int64_t i) -> T {
        return values[static_cast<std::size_t>(order[static_cast<std::size_t>(i)])];
    });
}

template <class Less>
void check_sorts(const Case& c, Less less, const Plan& plan = {}) {
    const Ints order = stable_order(c.values, less), sorted = in_order(c.values, order);
    const auto alone = c.copy(), keys = c.copy(), places = c.output(order.size());
    stable_sort(alone.span, less, plan);
    CHECK_SAME(alone.span.to_vector(), sorted);
    places.span = iota<int>(order.size());
    stable_sort_by_key(keys.span, places.span, less, plan);
    CHECK_SAME(keys.span.to_vector(), sorted);
    CHECK_SAME(places.span.to_vector(), order);
}

TEST_CASE("numbers sort, alone and with payloads, at every size") {
    on_each_input(core_sizes, [](const Case& c) { check_sorts(c, std::less<>{}); });
}

TEST_CASE("any comparison sorts stably, at every size") {
    on_each_input(core_sizes, [](const Case& c) { check_sorts(c, by_tens); });
}

TEST_CASE("sorts take any plan") {
    for (const Plan& plan : odd_plans)
        on_each_input({3001}, [&](const Case& c) {
            check_sorts(c, std::greater<int>{}, plan);
            check_sorts(c, by_tens, plan);
        });
}

constexpr auto is_nan = [](auto value) { return std::isnan(cast<double>(value)); };

template <class T>
auto bits_of(const std::vector<T>& values) {
    return tabulate(values.size(), [&](std::int64_t i) {
        return std::bit_cast<detail::Unsigned<sizeof(T)>>(values[static_cast<std::size_t>(i)]);
    });
}

TEST_CASE_TEMPLATE("every kind of key sorts both ways, with NaNs last and the zeros equal", T, std::int8_t,
                   std::uint16_t, half, bfloat16, float, std::int64_t, std::uint64_t, double) {
    using Bits = detail::Unsigned<sizeof(T)>;
    const auto check = [](auto less, Device device) {
        std::mt19937_64 random(1);
        const auto keys = tabulate(device.route() == Route::evaluator ? 1100 : 150'001, [&](std::int64_t i) {
            constexpr std::array special{0.0, -0.0, HUGE_VAL, -HUGE_VAL, double{NAN}, -double{NAN}};
            if (i % 3 == 0) return cast<T>(special[random() % special.size()]);
            return std::bit_cast<T>(static_cast<Bits>(random()));
        });
        const Ints order = stable_order(keys, [&](T a, T b) { return is_nan(b) ? !is_nan(a) : less(a, b); });
        const auto expected = bits_of(in_order(keys, order));
        Buffer<T> stable(keys, device), unstable(keys, device);
        stable_sort(stable, less);
        CHECK_SAME(bits_of(stable.to_vector()), expected);

        sort(unstable, less);
        CHECK(is_sorted(unstable, less));
        CHECK(std::ranges::equal(unstable.to_vector(), in_order(keys, order),
                                 [](T a, T b) { return a == b || (is_nan(a) && is_nan(b)); }));
        auto kept = bits_of(unstable.to_vector()), given = expected;
        std::ranges::sort(kept);
        std::ranges::sort(given);
        CHECK_SAME(kept, given);
    };
    on_each_device([&](Device device) {
        check(std::less<>{}, device);
        check(std::greater<>{}, device);
    });
}

TEST_CASE("NaNs come last under a lambda too, and keep their payloads") {
    check_everywhere<float>({1, 2, 3, NAN, NAN}, [](Device device) {
        Buffer<float> keys({NAN, 3, NAN, 1, 2}, device);
        Buffer<int> places(iota<int>(5), device);
        sort_by_key(keys, places, [](auto a, auto b) { return a < b; });
        CHECK_SAME(places.to_vector(), {3, 4, 1, 0, 2});
        return keys.to_vector();
    });
}

TEST_CASE("structs sort as keys and as payloads, and so do several arrays") {
    const auto keys = random_numbers<std::uint8_t>(2100, 0, 50);
    const auto records = tabulate(keys.size(), [&](std::int64_t i) {
        return Record{char(keys[std::size_t(i)]), 0.5 * double(i), {int(i), 1, -int(i)}};
    });
    const Ints order = stable_order(keys, std::less<>{});
    on_each_device([&](Device device) {
        Buffer<std::uint8_t> k(keys, device);
        Buffer<Record> payloads(records, device), whole(records, device);
        sort_by_key(k, payloads);
        CHECK(payloads.to_vector() == in_order(records, order));
        stable_sort(whole, [](const auto& a, const auto& b) { return a.tag < b.tag; });
        CHECK(whole.to_vector() == in_order(records, order));

        Buffer<int> places(iota<int>(keys.size()), device);
        Buffer<double> weights(iota<double>(keys.size()), device);
        k.write(keys);
        sort_by_key(k, tie(places, weights));
        CHECK_SAME(places.to_vector(), order);
        CHECK(equal(places, weights));
        k.write(keys);
        places = iota<int>(keys.size());
        sort(tie(k, places));
        CHECK_SAME(places.to_vector(), order);
    });
}

TEST_CASE("a comparison sees the arrays as they were, and one that is no order does no harm") {
    const Ints weights = random_numbers<int>(6000);
    on_each_device([&](Device device) {
        Buffer<int> places(iota<int>(weights.size()), device), w(weights, device);
        stable_sort_by_key(places, w, [&](auto a, auto b) { return w[a] < w[b]; });
        CHECK_SAME(places.to_vector(), stable_order(weights, std::less<>{}));
        const Guarded<int> x(weights, device, 1);
        sort(x.span, [](auto a, auto b) { return ((a * 31 + b) & 4) == 0; });
        CHECK(all_of(abs(x.span) <= 100));
    });
}

TEST_CASE("a comparison that is no order loses no element") {
    for (const std::size_t size : {40U, 3000U, 30'000U})
        for (const int spoilt_from : {0, 1500, 10'000})
            on_each_device([&](Device device) {
                const Buffer<int> each(iota<int>(size), device);
                Buffer<int> keys(reversed(each), device), values(keys + 1, device);
                // Only keys that lie far apart are compared wrongly, so the first passes may be sound.
                sort_by_key(keys, values, [=](auto a, auto b) {
                    return select(abs(a - b) >= spoilt_from, ((a * 31 + b) & 4) == 0, a < b);
                });
                CHECK(all_of(values == keys + 1));
                sort(keys);
                CHECK(all_of(keys == each));
            });
}

TEST_CASE("argsort, nth_element, top_k and is_sorted") {
    on_each_input(few_sizes, [](const Case& c) {
        const std::size_t size = c.values.size();
        const Ints order = stable_order(c.values, std::greater<>{}), falling = in_order(c.values, order);
        const auto places = c.output(size), x = c.copy();
        argsort(-c.x, places.span);
        CHECK_SAME(places.span.to_vector(), order);
        CHECK(is_sorted(c.x) == std::ranges::is_sorted(c.values));
        CHECK(is_sorted_until(c.x, std::ranges::greater{}) ==
              index_in(c.values, std::ranges::is_sorted_until(c.values, std::greater<>{})));

        for (const std::size_t k : {std::min<std::size_t>(size, 5), size / 9, size}) {
            const auto top = c.output(k);
            top_k(c.x, top.span);
            CHECK_SAME(top.span.to_vector(), up_to(falling, falling.begin() + std::ptrdiff_t(k)));
        }
        nth_element(x.span, size / 3, std::greater<>{});
        const Ints parted = x.span.to_vector();
        for (std::size_t i = 0; i < size; ++i)
            if (i <= size / 3 ? parted[i] < falling[size / 3] : parted[i] > falling[size / 3])
                FAIL("misplaced element ", i);
        CHECK(is_permutation(x.span, c.x));
    });
}

TEST_CASE("merge is stable, and takes expressions") {
    on_each_input(core_sizes, [](const Case& c) {
        const std::size_t size = c.values.size(), middle = size % 2 == 0 ? size / 3 : size - size / 50;
        Ints values = c.values;
        std::stable_sort(values.begin(), values.begin() + std::ptrdiff_t(middle), by_tens);
        std::stable_sort(values.begin() + std::ptrdiff_t(middle), values.end(), by_tens);
        const Guarded<int> x(values, c.device, c.offset), out = c.output(size);
        std::inplace_merge(values.begin(), values.begin() + std::ptrdiff_t(middle), values.end(), by_tens);
        merge(x.span.slice(0, middle) + 0, x.span.slice(middle, size - middle), out.span, by_tens);
        CHECK_SAME(out.span.to_vector(), values);
        inplace_merge(x.span, middle, by_tens);
        CHECK_SAME(x.span.to_vector(), values);
    });
}

TEST_CASE("the set operations") {
    on_each_input(few_sizes, [](const Case& c) {
        Ints as = c.values, bs = random_numbers<int>(c.values.size() / 2 + 1, -300, 1200);
        std::ranges::sort(as, by_tens);
        std::ranges::sort(bs, by_tens);
        const Buffer<int> a(as, c.device), b(bs, c.device);
        const auto check = [&](const auto& ours, const auto& theirs) {
            Ints expected;
            theirs(as, bs, std::back_inserter(expected), by_tens);
            const auto out = c.output(expected.size());
            CHECK(ours(a, b, out.span, by_tens) == expected.size());
            CHECK_SAME(out.span.to_vector(), expected);
            CHECK(includes(a, out.span, by_tens) == std::ranges::includes(as, expected, by_tens));
        };
        check(set_union, std::ranges::set_union);
        check(set_intersection, std::ranges::set_intersection);
        check(set_difference, std::ranges::set_difference);
        check(set_symmetric_difference, std::ranges::set_symmetric_difference);
    });
}

TEST_CASE("a sort takes one copy of its data and at most 15% more, and a warm call allocates nothing") {
    on_each_device([](Device device) {
        if (device.route() == Route::evaluator) return;
        constexpr std::size_t size = 1 << 21;
        Buffer<std::uint32_t> keys(size, device), values(size, device);
        const auto check = [&](std::size_t bytes, const auto& run) {
            device.release_scratch();
            for (const bool is_warm : {false, true}) {
                keys = uniform<std::uint32_t>(size, 1);
                const Stats before = stats();
                run();
                const std::size_t taken = stats().bytes_allocated - before.bytes_allocated;
                CHECK((is_warm ? taken == 0 : taken <= bytes * 115 / 100));
                CHECK(is_sorted(keys));
            }
        };
        check(4 * size, [&] { sort(keys); });
        check(8 * size, [&] { sort_by_key(keys, values); });
        check(8 * size, [&] { sort_by_key(keys, values, [](auto a, auto b) { return a < b; }); });
    });
}

TEST_CASE("a sort on the host splits even and lopsided keys among any number of threads") {
    constexpr int size = 1'000'003;
    const Ints random = random_numbers<int>(size, INT_MIN, INT_MAX);
    const auto keys_from = [&](auto f) {
        return tabulate(size, [&](std::int64_t i) -> int { return f(int(i), random[std::size_t(i)]); });
    };
    const tbb::global_control enough_workers(tbb::global_control::max_allowed_parallelism, 7);
    for (const Ints& keys : {random, keys_from([](int i, int) { return i; }), keys_from([](int i, int) { return -i; }),
                             keys_from([](int, int any) { return any % 10 == 0 ? any : INT_MAX; }),
                             keys_from([](int, int any) { return any & 1; }),
                             keys_from([](int i, int) { return i == size - 1 ? 0 : 5; })}) {
        Ints sorted = keys;
        std::ranges::sort(sorted);
        for (const int threads : {1, 2, 3, 7}) {
            Buffer<int> x(keys, find_device("host"));
            tbb::task_arena(threads).execute([&] { sort(x); });
            CHECK_SAME(x.to_vector(), sorted);
        }
    }
}

TEST_CASE("arrays that do not fit a sort are a LaunchError, and stay as they were") {
    on_each_device([](Device device) {
        Buffer<int> x({3, 1, 2}, device), longer(4, device);
        Buffer<std::int8_t> narrow(200, device);
        CHECK_ERROR(LaunchError, "4 elements against 3", sort_by_key(x, longer));
        CHECK_ERROR(LaunchError, "the keys and the values overlap", sort_by_key(x, x));
        CHECK_ERROR(LaunchError, "cannot hold the index 199", argsort(narrow, narrow));
        CHECK_ERROR(LaunchError, "4 is beyond an array of 3", top_k(x, longer));
        CHECK_ERROR(LaunchError, "4 is beyond an array of 3", nth_element(x, 4));
        CHECK_ERROR(LaunchError, "4 elements against 6", merge(x, x, longer));
        CHECK_ERROR(LaunchError, "mixes two devices", sort_by_key(x, Buffer<int>(3, evaluator_device({.seed = 99}))));
        CHECK_SAME(x.to_vector(), {3, 1, 2});
    });
}

}  // namespace
}  // namespace kiln::test
