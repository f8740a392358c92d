#include "tests/support/inputs.hpp"

#include <numeric>

namespace shapes {

enum class Kind : std::uint8_t { dot, line, ring };

struct Padded {
    char first;
    double middle;
    char last;
    friend bool operator==(const Padded&, const Padded&) = default;
};
KILN_STRUCT(Padded, first, middle, last);

template <class T>
struct Interval {
    T low, high;
    friend bool operator==(const Interval&, const Interval&) = default;
};
template <class T>
KILN_STRUCT(Interval<T>, low, high);

template <class A, class B>
struct Tagged {
    A tag;
    B value;
    friend bool operator==(const Tagged&, const Tagged&) = default;
};
template <class A, class B>
KILN_STRUCT((Tagged<A, B>), tag, value);

struct Figure {
    Kind kind;
    std::array<Interval<short>, 3> sides;
    kiln::float3 centre;
    Padded extra;
    bool is_filled;
    friend bool operator==(const Figure&, const Figure&) = default;
};

}  // namespace shapes

KILN_STRUCT(shapes::Figure, kind, sides, centre, extra, is_filled);

namespace kiln::test {
namespace {

using namespace shapes;

Figure shape_number(std::int64_t i) {
    const auto n = static_cast<short>(i);
    return {static_cast<Kind>(i % 3), {{{n, 1}, {2, n}, {3, 4}}}, {i, 2 * i, 0.5}, {'a', 0.25 * n, 'z'}, i % 2 == 0};
}

TEST_CASE("a padded struct keeps the host's layout, by value and in a buffer") {
    static_assert(sizeof(Padded) == 24);
    check_everywhere<double>({6.5, 6.5, 15.5}, [](Device device) {
        Buffer<Padded> all(3, Padded{4, 5.5, 6}, device);
        Buffer<double> out(3, device);
        all.slice(1, 1).write(std::array{Padded{1, 2.5, 3}});
        launch(
            Range{3},
            [&](Value<Padded> given) {
                const auto [first, middle, last] = select(global_id() == 0, given, all[global_id()]);
                out[global_id()] = first + middle + last;
            },
            Padded{1, 2.5, 3});
        return out.to_vector();
    });
}

TEST_CASE("nested structs, arrays and enums behave as in C++, in memory and as variables") {
    const auto change = [](auto& shape, const auto& side) {
        auto copy = shape;
        copy.sides[side].low += 100;
        shape.sides[side].high = copy.sides[side].low;
        shape.sides[0] = make<Interval<short>>(copy.sides[2].low, copy.sides[side].high);
        shape.kind = select(shape.kind == Kind::ring, Kind::dot, cast<Kind>(cast<int>(shape.kind) + 1));
        std::swap(shape.centre.x, shape.centre.z);
        shape.extra = make<Padded>(shape.extra.last, shape.extra.middle * 2, 'q');
        shape.is_filled = !copy.is_filled;
    };
    const auto input = tabulate(37, shape_number);
    auto expected = input;
    for (std::size_t i = 0; i < expected.size(); ++i) change(expected[i], i % 3);

    const Function through_a_variable{[&](Value<Figure> shape, Index side) {
        change(shape, side);
        return shape;
    }};
    on_each_device(
        [&](Device device) {
            Buffer<Figure> in_place(input, device), copied(input, device), in_arrays(input, device);
            launch(Grid{.group = input.size()}, [&] {
                const Index i = global_id();
                change(in_place[i], i % 3);
                copied[i] = through_a_variable(copied[i], i % 3);
                const auto own = private_array<Figure>(2);
                const auto tile = shared<Figure>(input.size());
                own[i % 2] = in_arrays[i];
                change(own[i % 2], i % 3);
                tile[i] = own[i % 2];
                in_arrays[i] = tile[i];
            });
            CHECK(in_place.to_vector() == expected);
            CHECK(copied.to_vector() == expected);
            CHECK(in_arrays.to_vector() == expected);
        },
        test_devices_and_widths());
}

TEST_CASE("pairs, tuples and structured bindings of values work in a kernel") {
    check_everywhere(tabulate(20, [](std::int64_t i) { return i < 10 ? 100 * i + 9 : 900 + i; }), [](Device device) {
        Buffer<std::int64_t> out(20, device);
        parallel_for(out.size(), [&](Index i) {
            auto pair = std::pair(i, Index(9));
            if_(pair.second < pair.first, [&] { pair = std::pair(pair.second, pair.first); });
            auto [low, high] = pair;
            Value<std::array<std::int64_t, 2>> both{low, high};
            auto& [first, second] = both;
            std::tie(first, second) = std::tuple(first * 100, second);
            out[i] = both[0] + both[1];
        });
        return out.to_vector();
    });
}

using Affine = Tagged<std::uint8_t, Interval<std::uint64_t>>;

// x -> low * x + high, beside a count.
constexpr auto then = [](const auto& f, const auto& g) {
    return make<Affine>(f.tag + g.tag, make<Interval<std::uint64_t>>(f.value.low * g.value.low,
                                                                     f.value.high * g.value.low + g.value.high));
};

std::vector<Affine> random_affines(std::size_t size) {
    std::mt19937_64 random(size);
    return tabulate(size, [&](std::int64_t) { return Affine{1, {random() | 1, random()}}; });
}

TEST_CASE("a struct is an accumulator, with an operator that does not commute") {
    const Affine init{5, {3, 4}};
    for (const std::size_t size : awkward_sizes({512, 4096, 20'000})) {
        const auto input = random_affines(size);
        std::vector<Affine> scanned(size);
        std::exclusive_scan(input.begin(), input.end(), scanned.begin(), init, then);
        on_each_device([&](Device device) {
            Buffer<Affine> x(input, device);
            CHECK(reduce(x, init, then) == std::accumulate(input.begin(), input.end(), init, then));
            exclusive_scan(x, x, init, then);
            CHECK(x.to_vector() == scanned);
        });
    }
}

TEST_CASE("structs are made and taken apart within an expression") {
    const auto widen = [](auto a, auto b) { return make<Interval<float>>(min(a.low, b.low), max(a.high, b.high)); };
    on_each_device([&](Device device) {
        const Buffer<Figure> all(tabulate(1001, shape_number), device);
        const auto heights =
            map([](const auto& shape) { return make<Interval<float>>(shape.centre.y, shape.centre.y); }, reversed(all));
        CHECK(reduce(heights, Interval<float>{7, 7}, widen) == Interval<float>{0, 2000});
    });
}

TEST_CASE("collectives take any type") {
    constexpr std::size_t size = 64;
    const auto input = random_affines(size);
    std::vector<Affine> scanned(size);
    std::inclusive_scan(input.begin(), input.end(), scanned.begin(), then);
    on_each_device([&](Device device) {
        Buffer<Affine> x(input, device), totals(size, device), firsts(size, device);
        launch(Grid{.group = size}, [&] {
            const Index i = global_id();
            firsts[i] = subgroup_shuffle(x[i], 0);
            totals[i] = group_reduce(x[i], then);
            x[i] = group_inclusive_scan(x[i], then);
        });
        CHECK(x.to_vector() == scanned);
        CHECK(totals.to_vector() == std::vector(size, scanned.back()));
        CHECK(firsts.get(size - 1) == input[size - device.subgroup_size()]);
    });
}

TEST_CASE_TEMPLATE("small structs of one type move in packs, where their slice allows", T, std::uint8_t,
                   std::uint32_t) {
    using Pair = Interval<T>;
    constexpr std::size_t size = 9001;
    const auto compose = [](auto first, auto second) {
        first.low = first.low * second.high + second.low;
        first.high = first.high * second.high;
        return first;
    };
    const auto plainly_compose = [](Pair a, Pair b) { return Pair{T(a.low * b.high + b.low), T(a.high * b.high)}; };
    const std::vector<Pair> values = tabulate(size, [](std::int64_t i) { return Pair{T(i * 7), T(i * 22 + 1)}; });
    const Pair untouched{5, 6};
    on_each_device([&](Device device) {
        for (const auto& [from, to] : {std::pair(0U, 0U), {1, 0}, {8, 2}}) {
            Buffer<Pair> around_x(from + size, untouched, device), around_out(to + size + 1, untouched, device);
            const auto x = around_x.slice(from, size), out = around_out.slice(to, size);
            x.write(values);

            std::vector<Pair> expected(size);
            std::ranges::transform(values, values, expected.begin(), plainly_compose);
            out = map([&](auto pair) { return compose(pair, pair); }, x);
            CHECK(out.to_vector() == expected);
            std::inclusive_scan(values.begin(), values.end(), expected.begin(), plainly_compose);
            inclusive_scan(x, out, compose);
            CHECK(out.to_vector() == expected);
            CHECK(reduce(x, Pair{0, 1}, compose) == expected.back());
            expected.clear();
            std::ranges::copy_if(values, std::back_inserter(expected), [](Pair pair) { return pair.low % 3 == 0; });
            CHECK(out.slice(0, copy_if(x, out, [](auto pair) { return pair.low % 3 == 0; })).to_vector() == expected);
            CHECK(around_out.get(to + size) == untouched);
            if (to != 0) CHECK(around_out.get(to - 1) == untouched);
        }
    });
}

TEST_CASE("a large array with a traced index is right, and costs few operations") {
    using Table = std::array<std::array<int, 20>, 6>;
    const auto work = [](auto i, auto table, const auto& loop) {
        table[2][i % 20] = 5;
        loop([&](auto k) { table[(i + k) % 6][(7 * k + i) % 20] += table[k % 6][3] + k; });
        table[1][1] += table[4][i % 20];
        auto copy = table;
        copy[i % 6] = table[1];
        return copy[i % 6][1] + 3 * copy[5][(i + 1) % 20] + table[2][i % 20];
    };
    check_everywhere(
        tabulate(50,
                 [&](std::int64_t i) {
                     return work(static_cast<unsigned>(i), Table{}, [](const auto& body) {
                         for (std::uint16_t k = 0; k < 90; ++k) body(k);
                     });
                 }),
        [&](Device device) {
            Buffer<int> out(50, device);
            parallel_for(out.size(), [&](Index i) {
                out[i] = work(i, Value<Table>(), [](const auto& body) {
                    for (const Index k : range(90)) body(k);
                });
            });
            return out.to_vector();
        },
        test_devices_and_widths());

    const detail::Trace trace(detail::here());
    Value<std::array<float, 600>> large;
    large[global_id()] = 1;
    const detail::NodeId before = detail::record::size();
    large[global_id()] += 1;
    CHECK(detail::record::size() - before < 20);
}

}  // namespace
}  // namespace kiln::test
