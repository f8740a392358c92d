#include "tests/support/support.hpp"

#include <cmath>
#include <numbers>

namespace kiln::test {
namespace {

using Exact = long double;

template <std::floating_point T>
std::vector<T> special_values() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values{Limits::quiet_NaN()};
    for (const T x : {T(0), T(0.5), T(1), T(2), T(2.5), T(3), T(88.9), T(710), Limits::denorm_min(), Limits::min(),
                      Limits::max(), Limits::infinity()})
        values.insert(values.end(), {x, -x});
    return values;
}

/// The special values, numbers of every magnitude, and many within the range where the function is lively.
template <std::floating_point T>
std::vector<T> samples(double lively, unsigned seed) {
    std::mt19937_64 random(seed);
    std::uniform_real_distribution<double> within(-lively, lively);
    std::vector<T> values;
    const auto special = special_values<T>();
    for (const T a : special)
        for (const T b : special) values.push_back(seed == 1 ? a : b);
    for (int k = 0; k < 1000; ++k)
        values.insert(values.end(), {detail::from_bits<T>(random()), static_cast<T>(within(random))});
    return values;
}

template <class T, std::size_t Count>
std::vector<T> flattened(const std::vector<std::array<T, Count>>& rows) {
    std::vector<T> flat;
    for (const auto& row : rows) flat.insert(flat.end(), row.begin(), row.end());
    return flat;
}

/// In units in the last place of `scale`. An overflow counts as the first value beyond the largest.
template <std::floating_point T>
Exact error_of(T result, Exact truth, Exact scale) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(result) || std::isnan(truth)) return std::isnan(result) == std::isnan(truth) ? 0 : HUGE_VALL;
    const Exact beyond = std::ldexp(1.0L, Limits::max_exponent);
    const int exponent = std::clamp(std::ilogb(scale), Limits::min_exponent - 1, Limits::max_exponent - 1);
    return std::ldexp(std::fabs(std::clamp<Exact>(result, -beyond, beyond) - std::clamp(truth, -beyond, beyond)),
                      Limits::digits - 1 - exponent);
}

struct Bound {
    const char* name;
    double lively, units;
    /// Errors are measured in the last place of the result or of this, whichever is larger.
    double least_scale = 0;
};

template <std::floating_point T, class Traced>
void check_bound(Bound bound, const Traced& traced, Exact (*exact)(Exact, Exact), Math math = Math::standard) {
    const auto xs = samples<T>(bound.lively, 1), ys = samples<T>(bound.lively, 2);
    on_each_device([&](Device device) {
        const auto results =
            eval(map(traced, Buffer(xs, device), Buffer(ys, device)), {.items_per_work_item = 1, .options = {math}})
                .to_vector();
        Exact worst = 0;
        std::size_t at = 0;
        for (std::size_t i = 0; i < xs.size(); ++i) {
            const Exact truth = exact(xs[i], ys[i]);
            const Exact error = error_of(results[i], truth, std::max<Exact>(std::fabs(truth), bound.least_scale));
            if (error > worst) std::tie(worst, at) = std::pair(error, i);
        }
        CHECK_MESSAGE(worst <= bound.units, std::string(bound.name), " of ", xs[at], " (and ", ys[at], ") is ",
                      results[at], " instead of ", exact(xs[at], ys[at]));
    });
}

#define CHECK_OF_ONE(name, ...)                                                                                        \
    check_bound<T>(                                                                                                    \
        {#name, __VA_ARGS__}, [](auto x, auto) { return kiln::name(x); },                                              \
        [](Exact x, Exact) -> Exact { return std::name(x); })
#define CHECK_OF_TWO(name, ...)                                                                                        \
    check_bound<T>(                                                                                                    \
        {#name, __VA_ARGS__}, [](auto x, auto y) { return kiln::name(x, y); },                                         \
        [](Exact x, Exact y) { return std::name(x, y); })

TEST_CASE_TEMPLATE("math keeps OpenCL's error bounds, against long double", T, float, double) {
    CHECK_OF_ONE(sin, 10, 4);
    CHECK_OF_ONE(cos, 1000, 4);
    CHECK_OF_ONE(tan, 10, 5);
    CHECK_OF_ONE(asin, 1, 4);
    CHECK_OF_ONE(acos, 1, 4);
    CHECK_OF_ONE(atan, 50, 5);
    CHECK_OF_ONE(sinh, 20, 4);
    CHECK_OF_ONE(cosh, 20, 4);
    CHECK_OF_ONE(tanh, 10, 5);
    CHECK_OF_ONE(asinh, 10, 4);
    CHECK_OF_ONE(acosh, 10, 4);
    CHECK_OF_ONE(atanh, 1, 5);
    CHECK_OF_ONE(exp, 110, 3);
    CHECK_OF_ONE(exp2, 160, 3);
    CHECK_OF_ONE(expm1, 5, 3);
    CHECK_OF_ONE(log, 4, 3);
    CHECK_OF_ONE(log2, 4, 3);
    CHECK_OF_ONE(log10, 4, 3);
    CHECK_OF_ONE(log1p, 2, 2);
    CHECK_OF_ONE(sqrt, 100, 3);
    CHECK_OF_ONE(cbrt, 100, 2);
    CHECK_OF_ONE(erf, 5, 16);
    CHECK_OF_ONE(erfc, 10, 16);
    CHECK_OF_ONE(tgamma, 35, 16);
    // OpenCL has no bound for it, because of its zeros.
    CHECK_OF_ONE(lgamma, 35, 16, 1);
    CHECK_OF_TWO(pow, 10, 16);
    CHECK_OF_TWO(atan2, 10, 6);
    CHECK_OF_TWO(hypot, 10, 4);
    CHECK_OF_TWO(fmod, 100, 0);
    CHECK_OF_TWO(remainder, 100, 0);
    check_bound<T>(
        {"rsqrt", 100, 2}, [](auto x, auto) { return rsqrt(x); }, [](Exact x, Exact) { return 1 / std::sqrt(x); });
}

Exact exact_quantile(Exact p, Exact /*unused*/) {
    if (!(p > 0 && p < 1)) return p == 0 || p == 1 ? (p - 0.5L) * HUGE_VALL : NAN;
    Exact low = 0, high = 40;
    for (int step = 0; step < 130; ++step) {
        const Exact middle = (low + high) / 2, x = middle / std::numbers::sqrt2_v<Exact>;
        const bool is_below =
            std::fabs(p - 0.5L) < 0.25L ? std::erf(x) < std::fabs(2 * p - 1) : std::erfc(x) > 2 * std::min(p, 1 - p);
        (is_below ? low : high) = middle;
    }
    return std::copysign(low, p - 0.5L);
}

TEST_CASE_TEMPLATE("the inverse normal distribution is within 8 units in the last place", T, float, double) {
    check_bound<T>({"normal_quantile", 1, 8}, [](auto p, auto) { return normal_quantile(p); }, exact_quantile);
    CHECK(normal_quantile(T(0.975)) == doctest::Approx(1.959964).epsilon(1e-6));
}

TEST_CASE_TEMPLATE("the exact functions give what <cmath> gives", T, float, double) {
    const auto traced = [](auto x, auto y) {
        decltype(x) whole;
        decltype(cast<int>(x)) exponent;
        const auto fraction = kiln::modf(x, &whole), mantissa = kiln::frexp(x, &exponent);
        const auto power = cast<int>(y) % 3000;
        return make<std::array<T, 14>>(whole, fraction, mantissa, exponent, kiln::ldexp(x, power), kiln::logb(x),
                                       kiln::ilogb(x), kiln::nextafter(x, y), kiln::rint(x), kiln::fdim(x, y),
                                       kiln::signbit(kiln::fmax(x, T(-1))), kiln::isnormal(x),
                                       kiln::lround(kiln::clamp(x, -1000, 1000)), kiln::fmin(x, T(2.25)));
    };
    const auto xs = samples<T>(300, 1), ys = samples<T>(300, 2);
    std::vector<T> expected;
    for (std::size_t i = 0; i < xs.size(); ++i) {
        const T x = xs[i], y = ys[i];
        T whole = 0;
        int exponent = 0;
        const T fraction = std::modf(x, &whole), mantissa = std::frexp(x, &exponent),
                is_number = std::isnan(x) ? -1000 : x;
        expected.insert(expected.end(),
                        {whole, fraction, mantissa, T(exponent), std::ldexp(x, cast<int>(y) % 3000), std::logb(x),
                         T(x == 0 || std::isnan(x) ? INT_MIN : std::ilogb(x)), std::nextafter(x, y), std::rint(x),
                         std::fdim(x, y), T(std::signbit(is_number)), T(std::isnormal(x)),
                         T(std::lround(std::clamp<T>(is_number, -1000, 1000))), x < T(2.25) ? x : T(2.25)});
    }
    check_everywhere(expected, [&](Device device) {
        return flattened(eval(map(traced, Buffer(xs, device), Buffer(ys, device))).to_vector());
    });
}

TEST_CASE_TEMPLATE("remquo gives the remainder and the quotient's low three bits", T, float, double) {
    const auto traced = [](auto x, auto y) {
        decltype(cast<int>(x)) quotient = 0;
        const auto rest = kiln::remquo(x, y, &quotient);
        return make<std::array<T, 2>>(rest, select(kiln::isnan(rest), 0, quotient));
    };
    const auto xs = samples<T>(300, 1), ys = samples<T>(20, 2);
    std::vector<T> expected, plain;
    for (std::size_t i = 0; i < xs.size(); ++i) {
        int quotient = 0;
        const T rest = std::remquo(xs[i], ys[i], &quotient);
        expected.insert(expected.end(), {rest, T(std::isnan(rest) ? 0 : quotient % 8)});
        std::ranges::copy(traced(xs[i], ys[i]), std::back_inserter(plain));
    }
    CHECK_SAME(plain, expected);
    check_everywhere(expected, [&](Device device) {
        return flattened(eval(map(traced, Buffer(xs, device), Buffer(ys, device))).to_vector());
    });
}

TEST_CASE_TEMPLATE("mul_hi and saturate_cast are exact", T, std::int64_t, std::uint64_t, int, std::uint8_t) {
    __extension__ using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    std::mt19937_64 random(1);
    const auto any_size = [&](std::int64_t) {
        const auto bits = static_cast<std::int64_t>(random());
        return static_cast<T>(bits >> (random() % 64));
    };
    const auto as = tabulate(500, any_size), bs = tabulate(500, any_size);
    const auto clamped = [](T value, Exact low, Exact high) {
        return static_cast<std::int64_t>(std::clamp<Exact>(value, low, high));
    };
    std::vector<std::int64_t> expected;
    for (std::size_t i = 0; i < as.size(); ++i)
        expected.push_back(static_cast<std::int64_t>(static_cast<T>(Wide{as[i]} * bs[i] >> (8 * sizeof(T)))) ^
                           (clamped(as[i], -128, 127) + 1000 * clamped(bs[i], 0, UINT32_MAX)));
    check_everywhere(expected, [&](Device device) {
        const Buffer<T> a(as, device), b(bs, device);
        const auto limited = saturate_cast<std::int8_t>(a) + 1000 * cast<std::int64_t>(saturate_cast<std::uint32_t>(b));
        return eval(cast<std::int64_t>(mul_hi(a, b)) ^ limited).to_vector();
    });
}

TEST_CASE("strict never fuses, and fast stays near") {
    on_each_device([](Device device) {
        const float just_above_one = 1 + 0x1p-12F;
        const Buffer<float> x(9, just_above_one, device), y(9, 1 + 0x1p-11F, device);
        CHECK(eval(x * x - y, {.options = {Math::strict}}).get(8) == 0);
        CHECK(eval(fma(x, x, -y), {.options = {Math::strict}}).get(8) == 0x1p-24F);
        const float standard = eval(x * x - y).get(8);
        CHECK((standard == 0 || standard == 0x1p-24F));

        const auto formula = [](auto v) {
            return mix(kiln::sin(v) * kiln::exp(v), kiln::log(v + 3) / kiln::cos(v), 0.25F) + kiln::exp2(v) +
                   kiln::log2(v + 1) + kiln::sqrt(v) + v * kiln::rsqrt(v + 2);
        };
        const auto fast =
            eval(map(formula, iota<float>(100) / 100), {.options = {Math::fast}, .queue = device.queue()}).to_vector();
        for (std::size_t i = 0; i < fast.size(); ++i)
            CHECK(fast[i] == doctest::Approx(formula(static_cast<double>(i) / 100)).epsilon(1e-5));
    });
}

TEST_CASE("math gives the same bits whether or not its operand varies, in every mode") {
    on_each_device(
        [](Device device) {
            for (const Math math : {Math::strict, Math::standard, Math::fast}) {
                const Buffer<double> x(19, 0.7, device);
                Buffer<double> varying(19, device), uniform(19, device);
                parallel_for(x.size(),
                             [&](Index i) {
                                 varying[i] = sin(x[i]);
                                 uniform[i] = sin(x[0]);
                             },
                             {.math = math});
                CHECK_SAME(varying.to_vector(), uniform.to_vector());
                CHECK(varying.get(18) == doctest::Approx(std::sin(0.7)).epsilon(1e-12));
            }
        },
        test_devices_and_widths());
}

}  // namespace
}  // namespace kiln::test
