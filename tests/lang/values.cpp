// A Value<T> behaves as a T does: the same generic lambda runs traced and as plain C++.
#include "tests/support/support.hpp"

#include <climits>
#include <cmath>

namespace kiln::test {
namespace {

template <ScalarType T>
std::vector<T> edge_values() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values{Limits::lowest(), Limits::max()};
    for (const int small : {0, 1, -1, 2, -7, 31, 33, 100}) values.push_back(static_cast<T>(small));
    if constexpr (std::floating_point<T>)
        values.insert(values.end(),
                      {T(-0.0), T(0.5), T(-2.5), T(1) / 3, T(255.9), T(2147483648.0), T(-3e9), T(1e19),
                       Limits::denorm_min(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
    return values;
}

template <KernelNumber T>
auto bits_of(const T& value) {
    using Plain = detail::Plain<T>;
    if constexpr (std::floating_point<Plain>)
        return select(kiln::isnan(value), std::uint64_t{1},
                      cast<std::uint64_t>(kiln::bit_cast<detail::Unsigned<sizeof(Plain)>>(value)));
    else return cast<std::uint64_t>(value);
}

/// `f` returns a tuple. It runs on every pair of edge values.
template <ScalarType A, ScalarType B, class F>
void check_like_plain_cpp(const F& f) {
    using PlainResults = decltype(f(A{}, B{}));
    constexpr std::size_t count = std::tuple_size_v<PlainResults>;
    std::vector<A> as;
    std::vector<B> bs;
    std::vector<std::uint64_t> expected;
    for (const A a : edge_values<A>())
        for (const B b : edge_values<B>()) {
            as.push_back(a);
            bs.push_back(b);
            std::apply([&](auto... result) { (expected.push_back(bits_of(result)), ...); }, f(a, b));
        }
    check_everywhere(
        expected,
        [&](Device device) {
            const Buffer<A> a(as, device);
            const Buffer<B> b(bs, device);
            Buffer<std::uint64_t> out(expected.size(), device);
            parallel_for(a.size(),
                         [&](Index i) {
                             std::apply(
                                 [&](const auto&... result) {
                                     static_assert(
                                         std::same_as<std::tuple<detail::Plain<decltype(result)>...>, PlainResults>);
                                     std::size_t k = 0;
                                     ((out[i * count + k++] = bits_of(result)), ...);
                                 },
                                 f(a[i], b[i]));
                         },
                         {.math = Math::strict});
            return out.to_vector();
        },
        test_devices_and_widths());
}

// C++'s implicit conversions are what is under test.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wsign-compare"
// NOLINTBEGIN(bugprone-narrowing-conversions, bugprone-signed-char-misuse)
constexpr auto comparisons = [](auto a, auto b) {
    return std::tuple(a == b, a != b, a<b, a <= b, a> b, a >= b, !a, a && b, a || b, select(a < b, a, b),
                      kiln::min(a, b), kiln::max(a, b));
};

// The masks keep plain C++ clear of signed overflow.
constexpr auto integer_operations = [](auto a, auto b) {
    const auto x = a % 1000;
    const auto divisor = (b & 0xff) + 2;
    auto updated = a;
    updated /= 2;
    updated ^= b & 0x3f;
    ++updated;
    const auto before = updated--;
    return std::tuple_cat(std::tuple(x + b / 2, x - b / 2, x * (b % 1000), a / divisor, a % divisor, a & b, a | b,
                                     a ^ b, ~a, -x, +a, (a & 0xf) << (b & 7), a >> (b & 7), kiln::abs(a), updated,
                                     before),
                          comparisons(a, b));
};

constexpr auto floating_operations = [](auto a, auto b) {
    return std::tuple_cat(std::tuple(a + b, a - b, a * b, a / b, -a, 2 * a + b, kiln::abs(a), kiln::sqrt(a),
                                     kiln::fma(a, b, a), kiln::floor(a), kiln::ceil(a), kiln::trunc(a), kiln::round(a),
                                     kiln::copysign(a, -kiln::max(a, 0)), kiln::isnan(a), kiln::isinf(a),
                                     kiln::isfinite(a), kiln::clamp(a, -1, 50)),
                          comparisons(a, b));
};
// NOLINTEND(bugprone-narrowing-conversions, bugprone-signed-char-misuse)

TEST_CASE("integer operators promote and convert as in C++") {
    check_like_plain_cpp<int, int>(integer_operations);
    check_like_plain_cpp<int, unsigned>(integer_operations);
    check_like_plain_cpp<std::int8_t, std::uint16_t>(integer_operations);
    check_like_plain_cpp<std::uint8_t, std::int64_t>(integer_operations);
    check_like_plain_cpp<std::uint64_t, short>(integer_operations);
    check_like_plain_cpp<bool, bool>(
        [](auto a, auto b) { return std::tuple_cat(std::tuple(a + b, a & b), comparisons(a, b)); });
}

TEST_CASE("floating operators round as IEEE 754 says under Math::strict") {
    check_like_plain_cpp<float, float>(floating_operations);
    check_like_plain_cpp<double, float>(floating_operations);
    check_like_plain_cpp<float, std::int64_t>(floating_operations);
}
#pragma GCC diagnostic pop

TEST_CASE_TEMPLATE("conversions saturate, and NaN gives 0", T, float, double, std::int64_t, std::uint64_t, std::int8_t,
                   unsigned, bool) {
    check_like_plain_cpp<T, bool>([](auto a, auto) {
        return std::tuple(cast<bool>(a), cast<std::int8_t>(a), cast<std::uint8_t>(a), cast<short>(a),
                          cast<std::uint16_t>(a), cast<int>(a), cast<unsigned>(a), cast<std::int64_t>(a),
                          cast<std::uint64_t>(a), cast<float>(a), cast<double>(a));
    });
    CHECK(cast<int>(3e9F) == INT_MAX);
    CHECK(cast<unsigned>(-1.5) == 0);
    CHECK(cast<std::int64_t>(std::nan("")) == 0);
}

TEST_CASE_TEMPLATE("bits are counted within the type's own width", T, std::uint8_t, unsigned, std::uint64_t) {
    check_like_plain_cpp<T, bool>(
        [](auto a, auto) { return std::tuple(kiln::popcount(a), kiln::countl_zero(a), kiln::countr_zero(a)); });
}

TEST_CASE("what C++ leaves undefined has one result on every route") {
    check_everywhere<int>({-1, -3, -1, 2, INT_MIN, 0, INT_MIN, INT_MIN, INT_MIN, INT_MIN}, [](Device device) {
        const Buffer<int> in({-5, 31, -7, 2, 1, 33, INT_MIN, -1, INT_MAX}, device);
        Buffer<int> out(10, device);
        parallel_for(1, [&](Index i) {
            const auto x = in.pointer() + i;
            int k = 0;
            for (const Value<int>& result : {x[0] >> x[1], x[2] / x[3], x[2] % x[3], x[4] << x[5], x[6] / x[7],
                                             x[6] % x[7], x[8] + x[4], -x[6], abs(x[6]), Value<int>(INT_MIN) / -1})
                out[k++] = result;
        });
        return out.to_vector();
    });
}

TEST_CASE("an integer divided by zero gives 0, which the evaluator reports") {
    on_each_device([](Device device) {
        const Buffer<int> x({7, -7, 9}, device), y({0, 0, 2}, device);
        const auto divide = [&] {
            return eval(x / y + 100 * (x % y) + cast<int>(cast<std::uint64_t>(x) / cast<std::uint64_t>(y))).to_vector();
        };
        if (device.route() == Route::evaluator) CHECK_ERROR(KernelFault, "division by zero", divide());
        else CHECK_SAME(divide(), {0, 0, 108});
    });
}

TEST_CASE("literals keep their bits") {
    const float just_above_one = std::nextafter(1.0F, 2.0F), infinity = std::numeric_limits<float>::infinity();
    on_each_device([&](Device device) {
        Buffer<float> reals(3, device);
        Buffer<std::int64_t> wide(1, device);
        parallel_for(1, [&](Index) {
            reals[0] = just_above_one;
            reals[1] = infinity;
            reals[2] = -0.0F;
            wide[0] = INT64_MIN;
        });
        CHECK_SAME(reals.to_vector(), {just_above_one, infinity, -0.0F});
        CHECK(wide.get(0) == INT64_MIN);
    });
}

TEST_CASE("copies copy and references refer") {
    check_everywhere<int>({2, 1, 30, 3, 4, 7, 6, 5}, [](Device device) {
        Buffer<int> data({1, 2, 3, 4, 5, 6, 7, 8}, device);
        launch(
            Range{1},
            [](GlobalPointer<int> p) {
                std::swap(p[0], p[1]);
                auto copy = p[2];
                auto& reference = p[2];
                reference *= 10;
                p[3] = copy++;
                p[4] = copy;

                auto moving = p + 5;
                auto& first = *moving;
                moving += 2;
                --moving;
                std::swap(first, *moving);
                Value<int> a = 5, b = 9;
                std::swap(a, b);
                *(moving - (-1)) = b;
            },
            data);
        return data.to_vector();
    });
}

}  // namespace
}  // namespace kiln::test
