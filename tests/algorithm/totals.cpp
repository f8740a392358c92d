// Floating totals on data that makes a plain loop drift or stick.
#include "tests/support/support.hpp"

#include <cmath>

namespace kiln::test {
namespace {

constexpr double tolerance = 1e-5;

struct Data {
    template <class I>
    auto at(const I& index) const {
        return select(index == 0, first, select((index & 1) == 0, even, odd));
    }

    auto elements(std::size_t size) const {
        return map([data = *this](const Index& index) { return data.at(index); }, iota<std::int64_t>(size));
    }

    /// Against the sum of the first `count` magnitudes.
    double error_of(double total, std::size_t count) const {
        const std::size_t evens = (count - 1) / 2, odds = count / 2;
        const auto sum_of = [&](double a, double b, double c) {
            return a + b * static_cast<double>(evens) + c * static_cast<double>(odds);
        };
        return std::abs(total - sum_of(first, even, odd)) / sum_of(std::abs(first), std::abs(even), std::abs(odd));
    }

    const char* name;
    float first, even, odd;
};

constexpr std::array unfriendly{Data{"one number", 0.1F, 0.1F, 0.1F}, Data{"a large first element", 4e7F, 1, 1},
                                Data{"a huge first element", 4e11F, 1, 1},
                                Data{"alternating signs", 0.3F, 0.3F, -0.1F}};

/// `body(device, data, size)`.
template <class Body>
void on_unfriendly_data(unsigned bits, const Body& body) {
    on_each_device([&](Device device) {
        const bool is_slow = device.route() == Route::evaluator;
        for (const Data& data : std::span(unfriendly).first(is_slow ? 1 : unfriendly.size())) {
            INFO(std::string(data.name));
            body(device, data, (std::size_t{1} << (is_slow ? 15 : bits)) + 6);
        }
    });
}

void check_prefixes(const Data& data, Span<const float> out) {
    double worst = 0;
    for (std::size_t count = out.size(); count > 0; count = count / 8 * 7)
        worst = std::max(worst, data.error_of(out.get(count - 1), count));
    CHECK(worst < tolerance);
}

constexpr auto own_plus = [](auto a, auto b) {
    auto total = a;
    total += b;
    return total;
};

/// Gives its argument, in so many operations that an algorithm's tiles are short.
constexpr auto long_way = [](Value<float> x) {
    auto bits = bit_cast<unsigned>(x);
    for (unsigned k = 0; k < 300; ++k) bits ^= k / 2;
    return bit_cast<float>(bits);
};

TEST_CASE("sums and scans") {
    on_unfriendly_data(26, [](Device device, const Data& data, std::size_t size) {
        Buffer<float> x(data.elements(size), device), out(size, uninitialized, device);
        CHECK(data.error_of(sum(x), size) < tolerance);
        CHECK(data.error_of(reduce(x, 0.0F, own_plus), size) < tolerance);
        for (const Plan& plan : {Plan{}, Plan{.deterministic = true}}) {
            inclusive_scan(x, out, plan);
            check_prefixes(data, out);
        }
        exclusive_scan(x, out, 0.0F, own_plus);
        check_prefixes(data, out.slice(1, size - 1));
    });
}

TEST_CASE("with a long functor") {
    on_unfriendly_data(23, [](Device device, const Data& data, std::size_t size) {
        Buffer<float> x(data.elements(size), device), out(size, uninitialized, device);
        CHECK(data.error_of(sum(map(long_way, x)), size) < tolerance);
        CHECK(data.error_of(eval(sum(reshape(map(long_way, x), {1, size}), Axis{1})).get(0), size) < tolerance);
        inclusive_scan(map(long_way, x), out);
        check_prefixes(data, out);
    });
}

TEST_CASE("along an axis") {
    on_unfriendly_data(24, [](Device device, const Data& data, std::size_t size) {
        Buffer<float> x(data.elements(size), device), out(2 * size, uninitialized, device);
        const auto rows = broadcast_to(x, {2, size});
        CHECK(data.error_of(eval(sum(rows, Axis{1})).get(1), size) < tolerance);
        CHECK(data.error_of(eval(sum(transposed(rows), Axis{0})).get(1), size) < tolerance);
        inclusive_scan(rows, Axis{1}, out);
        check_prefixes(data, out.slice(size, size));
        inclusive_scan(transposed(rows), Axis{0}, out);
        check_prefixes(data, eval(sliced(reshape(out, {size, 2}), Slice{}, 1)));
    });
}

TEST_CASE("by key and by segment") {
    on_unfriendly_data(25, [](Device device, const Data& data, std::size_t size) {
        Buffer<float> x(data.elements(size), device), out(size, uninitialized, device);
        Buffer<int> key(1, device);
        const auto keys = repeat(7, size);
        inclusive_scan_by_key(keys, x, out);
        check_prefixes(data, out);
        for (const Plan& plan : {Plan{}, Plan{.deterministic = true}}) {
            CHECK(reduce_by_key(keys, x, key, out, plan) == 1);
            CHECK(data.error_of(out.get(0), size) < tolerance);
        }
        segmented_reduce(x, Buffer<std::size_t>({0, size}, device), out.slice(0, 1), 0.0F);
        CHECK(data.error_of(out.get(0), size) < tolerance);
        for (const std::size_t count : {10U, 1'000'000U}) {
            Buffer<float> bins(device.route() == Route::evaluator ? std::min<std::size_t>(count, 9999) : count, device);
            scatter_reduce(keys, x, bins);
            CHECK(data.error_of(bins.get(7), size) < tolerance);
        }
    });
}

TEST_CASE("a scatter_reduce keeps what its bins held, and few values need no pass over many bins") {
    on_each_device([](Device device) {
        for (const std::size_t count : {4U, 1U << 20}) {
            Buffer<float> bins(count, -0.0F, device);
            bins.slice(1, 1).write(std::array{10.0F});
            scatter_reduce(Buffer<int>({1, 2, 1}, device), Buffer<float>({1, 2, 3}, device), bins);
            CHECK_SAME(bins.slice(0, 4).to_vector(), {-0.0F, 14, 2, -0.0F});
        }
    });
}

TEST_CASE("several totals at once, and within a group") {
    on_unfriendly_data(24, [](Device device, const Data& data, std::size_t size) {
        Buffer<float> x(data.elements(size), device), out(size, uninitialized, device), twice = out.clone();
        inclusive_scan(zip(x, x + x), tie(out, twice),
                       [](auto a, auto b) { return std::pair{get<0>(a) + get<0>(b), get<1>(a) + get<1>(b)}; });
        check_prefixes(data, out);
        check_prefixes(data, eval(twice / 2));
        const std::size_t group = std::min<std::size_t>(device.max_group_size(), 1024);
        launch(Grid{.group = group}, [&] { out[local_id()] = group_inclusive_scan(x[local_id()]); });
        check_prefixes(data, out.slice(0, group));
    });
}

TEST_CASE("a user's compensated sum keeps its extra digits") {
    const auto add_pairs = [](auto a, auto b) {
        const auto high = a.x + b.x, part = high - a.x;
        return make<float2>(high, ((a.x - (high - part)) + (b.x - part)) + (a.y + b.y));
    };
    on_each_device([&](Device device) {
        const std::size_t size = device.route() == Route::evaluator ? 40'001 : 1'000'001;
        Buffer<float2> x(size, float2{0.1F, 0}, device);
        inclusive_scan(x, x, add_pairs, {.options = {Math::strict}});
        const float2 total = x.get(size - 1);
        CHECK(std::abs((double{total.x} + total.y) / (static_cast<double>(size) * 0.1F) - 1) < 1e-10);
    });
}

TEST_CASE_TEMPLATE("16-bit floats are added in float", T, half, bfloat16) {
    on_each_device([](Device device) {
        const std::size_t size = device.route() == Route::evaluator ? 1 << 13 : 1 << 17;
        const T term = 0x1.8p-10F, zero = 0;
        const auto expected = static_cast<float>(size) * term;
        Buffer<T> x(size, term, device), out(size, device), one(1, device);
        Buffer<int> key(1, device);
        const auto keys = repeat(0, size);
        const auto check_last = [&](Buffer<T>& result) { CHECK(float{result.get(result.size() - 1)} == expected); };
        CHECK(float{reduce(x)} == expected);
        CHECK(float{reduce(x, zero, std::plus<T>{})} == expected);
        inclusive_scan(x, out), check_last(out);
        CHECK(float{out.get(4000)} == float{T(4001 * float{term})});
        exclusive_scan(x, out, term, own_plus), check_last(out);
        inclusive_scan(reshape(x, {size, 1}), Axis{0}, out), check_last(out);
        exclusive_scan_by_key(keys, x, out, term), check_last(out);
        reduce_by_key(keys, x, key, one), check_last(one);
        segmented_reduce(x, Buffer<std::size_t>({0, size}, device), one, zero), check_last(one);
        fill(one, zero), scatter_reduce(keys, x, one), check_last(one);
        launch(Grid{.group = 256}, [&] { out[local_id()] = group_reduce(x[local_id()]); });
        CHECK(float{out.get(0)} == 256 * float{term});
    });
}

TEST_CASE("a matrix product's long sums do not drift") {
    for (const Data& data : unfriendly)
        on_each_device([&](Device device) {
            // The smallest such product would take the evaluator minutes.
            if (device.route() == Route::evaluator) return;
            constexpr std::size_t side = 96, depth = (std::size_t{1} << 18) + 6;
            INFO(std::string(data.name));
            Buffer<float> out(side * side, device);
            matmul(broadcast_to(data.elements(depth), {side, depth}),
                   reshape(repeat(1.0F, depth * side), {depth, side}), out);
            CHECK(data.error_of(out.get(0), depth) < tolerance);
            CHECK(all_of(out == out.get(0)));
        });
}

TEST_CASE("an operator that is plainly not associative is refused") {
    const Buffer<int> x({1, 2, 3}, evaluator_device());
    CHECK_ERROR(TraceError, "not associative", reduce(x, 0, std::minus<>{}));
    CHECK_ERROR(TraceError, "not associative", reduce(x, 0, [](auto total, auto v) { return total + v * v; }));
}

}  // namespace
}  // namespace kiln::test
