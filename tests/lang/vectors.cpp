#include "tests/support/support.hpp"

#include <cmath>
#include <numeric>

namespace kiln::test {
namespace {

static_assert(sizeof(float3) == 16 && alignof(float3) == 16 && sizeof(uchar2) == 2 && alignof(double16) == 128);
static_assert(std::is_trivially_copyable_v<half8> && sizeof(half8) == 16);

TEST_CASE("vectors work on the host") {
    constexpr float3 a{1, 2, 3}, b{4, 5, 6};
    static_assert(a + 2 * b == float3{9, 12, 15} && dot(a, b) == 32 && cross(a, b) == float3{-3, 6, -3});
    static_assert(swizzle<2, 2, 0, 1>(a) == float4{3, 3, 1, 2} && sum(a) == 6 && min(b - a * a) == -3 && max(a) == 3);
    static_assert(any(a > 2) && !all(a > 2) && select(a > 1, a, b) == float3{4, 2, 3} && a != b);
    static_assert(uchar2{200, 1} + uchar2{100, 1} == int2{300, 2} && (int2{1, -8} << 1) % 5 == int2{2, -1});
    CHECK(length(float2{3, 4}) == 5);
    CHECK(normalize(float2{0, -4}) == float2{0, -1});
    CHECK(normalize(float2{0, 0}) == float2{0, 0});
    CHECK(sqrt(double2{4, 9}) == double2{2, 3});
    CHECK(saturate_cast<std::uint8_t>(int2{-5, 300}) == uchar2{0, 255});

    const float4x4 turn{{{{0, -1, 0, 5}, {1, 0, 0, 0}, {0, 0, 2, 0}, {0, 0, 0, 1}}}};
    CHECK(turn * float4{1, 2, 3, 1} == float4{3, 1, 6, 1});
    CHECK((turn * turn) * float4{1, 2, 3, 1} == float4{4, 3, 12, 1});
    CHECK(transposed(turn).rows[3] == float4{5, 0, 0, 1});
    CHECK(turn * float4x4::identity() == turn);
}

/// Runs one generic lambda on pairs of random vectors, traced and plain.
template <class V, class F>
void check_like_the_host(const F& f) {
    constexpr std::size_t size = 37;
    std::mt19937 random(V::size());
    const auto random_vector = [&](std::int64_t) {
        V v;
        for (std::size_t k = 0; k < V::size(); ++k) v[k] = cast<typename V::component_type>(1 + random() % 20);
        return v;
    };
    const auto as = tabulate(size, random_vector), bs = tabulate(size, random_vector);
    const auto expected = tabulate(
        size, [&](std::int64_t i) { return f(as[static_cast<std::size_t>(i)], bs[static_cast<std::size_t>(i)]); });
    on_each_device(
        [&](Device device) {
            const Buffer<V> a(as, device), b(bs, device);
            Buffer<typename decltype(expected)::value_type> out(size, device);
            parallel_for(size, [&](Index i) { out[i] = f(a[i], b[i]); }, {.math = Math::strict});
            CHECK(out.to_vector() == expected);
            CHECK(eval(map(f, a, b), {.options = {.math = Math::strict}}).to_vector() == expected);
        },
        test_devices_and_widths());
}

TEST_CASE_TEMPLATE("vectors of each size work in a kernel as on the host", V, short2, float3, uint4, half8, double16,
                   uchar16) {
    check_like_the_host<V>([](const auto& a, const auto& b) {
        auto result = select(a < b, a * b - 1, kiln::max(a, b) / b);
        result += kiln::min(a) + kiln::max(b);
        result[1] = select(a == b || any(a > 19), sum(b), dot(a, b));
        return result;
    });
}

TEST_CASE("geometry works in a kernel as on the host") {
    check_like_the_host<float3>(
        [](const auto& a, const auto& b) { return normalize(cross(a, b)) * length(swizzle<2, 0>(a)) + floor(-a / 3); });
    check_like_the_host<float4>([](const auto& a, const auto& b) {
        const auto m = make<float4x4>(make<std::array<float4, 4>>(a, b, a - b, float4{0, 0, 0, 1}));
        return (m * transposed(m)) * a + b * m;
    });
    check_like_the_host<int4>([](auto a, const auto& b) {
        a[cast<std::size_t>(b.x % 4)] = b[cast<std::size_t>(a.y % 4)];
        return cast<float4>(a << 2) * 0.5F;
    });
}

TEST_CASE("vectors fuse into expressions and reductions") {
    on_each_device([](Device device) {
        const Buffer<float4> x(5000, float4{1, 2, 3, 4}, device);
        CHECK(sum(x * 2.0F + float4{1, 0, 0, 0}) == float4{15'000, 20'000, 30'000, 40'000});
        CHECK(reduce(x - iota<float>(5000), float4(0), minimum{}) == float4{-4998, -4997, -4996, -4995});
        CHECK(sum(Buffer<uchar2>(300, uchar2{255, 1}, device)) == ulong2{76'500, 300});
    });
}

/// What the bits stand for, by the format's definition.
template <int ExponentBits>
double meaning_of(SmallFloat<ExponentBits> small) {
    constexpr int fraction_bits = 15 - ExponentBits, top = (1 << ExponentBits) - 1;
    const int field = small.bits >> fraction_bits & top, fraction = small.bits & ((1 << fraction_bits) - 1);
    double magnitude =
        std::ldexp(fraction + (field != 0 ? 1 << fraction_bits : 0), std::max(field, 1) - top / 2 - fraction_bits);
    if (field == top) magnitude = fraction == 0 ? HUGE_VAL : NAN;
    return (small.bits & 0x8000) != 0 ? -magnitude : magnitude;
}

template <class T>
T with_bits(std::int64_t bits) {
    T small;
    small.bits = static_cast<std::uint16_t>(bits);
    return small;
}

TEST_CASE_TEMPLATE("every 16-bit floating value converts to the float that it stands for", T, half, bfloat16) {
    const auto all = tabulate(1 << 16, with_bits<T>);
    const auto expected =
        tabulate(all.size(), [](std::int64_t i) { return static_cast<float>(meaning_of(with_bits<T>(i))); });
    CHECK_SAME(std::vector<float>(all.begin(), all.end()), expected);
    check_everywhere(expected, [&](Device device) { return eval(cast<float>(Buffer(all, device))).to_vector(); });
}

template <class T, std::floating_point From>
void check_rounding() {
    std::vector<From> inputs{std::numeric_limits<From>::infinity(), std::numeric_limits<From>::max()};
    const int infinity = T(HUGE_VALF).bits;
    std::vector<int> expected{infinity, infinity};
    for (int low = 0; low < infinity; low += low < 40 || low > infinity - 40 ? 1 : 23) {
        const double below = meaning_of(with_bits<T>(low));
        const double step =
            low + 1 < infinity ? meaning_of(with_bits<T>(low + 1)) - below : below - meaning_of(with_bits<T>(low - 1));
        const auto tie = static_cast<From>(below + step / 2);
        inputs.insert(inputs.end(), {std::nextafter(tie, From{0}), tie, std::nextafter(tie, inputs[0]), -tie});
        expected.insert(expected.end(), {low, low + low % 2, low + 1, 0x8000 + low + low % 2});
    }
    const auto rounded = [](auto x) { return cast<int>(cast<T>(x).bits); };
    CHECK_SAME(tabulate(inputs.size(), [&](std::int64_t i) { return rounded(inputs[static_cast<std::size_t>(i)]); }),
               expected);
    check_everywhere(expected, [&](Device device) { return eval(map(rounded, Buffer(inputs, device))).to_vector(); });
    CHECK(std::isnan(meaning_of(T(std::numeric_limits<From>::quiet_NaN()))));
}

TEST_CASE_TEMPLATE("a conversion to 16 bits rounds once, to nearest and ties to even", T, half, bfloat16) {
    check_rounding<T, float>();
    check_rounding<T, double>();
    CHECK(bfloat16((1 << 30) + (1 << 22) + 1) == 0x1.02p30F);
}

TEST_CASE_TEMPLATE("16-bit arithmetic rounds each step, and widens beside a float", T, half, bfloat16) {
    static_assert(std::same_as<decltype(T{} * T{} + 1), T> && std::same_as<decltype(T{} * 1.0F), float>);
    const float large = std::same_as<T, half> ? 2048 : 256;
    check_everywhere<float>({large, large + 1, 1.5, 4, 1, 3000}, [&](Device device) {
        Buffer<T> x({large, 1, 2.25}, device);
        Buffer<float> out(6, device);
        launch(
            Range{1},
            [&](Value<T> three) {
                out[0] = x[0] + x[1] + x[1];
                out[1] = x[0] + 1.0F;
                out[2] = sqrt(x[2]);
                x[1] += three;
                out[3] = x[1];
                out[4] = x[2] < three && x[2] != 2;
            },
            T(3));
        reduce_into(out.slice(5, 1), Buffer<T>(3000, T(1), device), 0.0F);
        return out.to_vector();
    });
}

}  // namespace
}  // namespace kiln::test
