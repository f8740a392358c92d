#include "tests/support/inputs.hpp"

namespace {

using namespace kiln;
using namespace kiln::test;

struct Spring {
    float2 end;
    int coils;
    double stiffness;
};
KILN_STRUCT(Spring, end, coils, stiffness);

struct Mixed {
    float wide;
    half narrow;
};
KILN_STRUCT(Mixed, wide, narrow);

template <class T, class F>
auto mapped(Device device, const F& f, const std::vector<T>& at) {
    return map(f, Buffer(at, device)).to_vector();
}

/// By Richardson's extrapolation.
template <class T>
T slope_by_differences(const auto& f, T x) {
    constexpr double h = 1e-4;
    return (8.0 * (f(x + h) - f(x - h)) - (f(x + 2 * h) - f(x - 2 * h))) / (12 * h);
}

// clang-format off
constexpr auto every_function = [](auto x) {
    const auto y = x * x + 0.7;
    return std::array{-x, x / y, 3 / y, fma(x, y, x), abs(x), min(x, y), max(x, 0.1), copysign(y, x), sqrt(y), rsqrt(y), cbrt(x),
        sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), sinh(x), cosh(x), tanh(x), asinh(x), acosh(1 + y), atanh(x),
        exp(x), exp2(x), expm1(x), log(y), log2(y), log10(y), log1p(x), erf(x), erfc(x), lgamma(7 * x), tgamma(3 * x),
        pow(y, x), pow(x, 3.0), pow(y, -6.0), pow(y, 0.3), pow(2.5, x), atan2(x, y), hypot(x, y), fmod(9 * x, y), remainder(9 * x, y),
        x * floor(y), x * (ceil(x) + trunc(y) + round(y) + rint(y)), ldexp(x, 3), nextafter(x, 9.0), fdim(y, x), mix(x, y, x), clamp(x, -0.5, 0.5),
        normal_quantile(0.5 + x / 1.7)};
};

constexpr auto every_complex_function = [](auto z) {
    return std::array{z * z, z / (z + 3.0), 2.0 / z, exp(z), log(z), log10(z), sqrt(z), sin(z), cos(z), tan(z), sinh(z), cosh(z), tanh(z),
                      asin(z), acos(z), atan(z), asinh(z), acosh(z + 2.0), atanh(z), pow(z, z)};
};
// clang-format on

/// A functor that gives one of the results of `all`.
auto one_of(auto all) {
    return [all](const auto& x, const Index& which) {
        const auto results = all(x);
        auto chosen = results[0];
        for (std::size_t k = 1; k < results.size(); ++k) chosen = select(which == k, results[k], chosen);
        return chosen;
    };
}

}  // namespace

TEST_CASE("each math function has its first and its second derivative") {
    const std::vector<double> points{-0.83, -0.21, 0.37, 0.79};
    const std::size_t count = every_function(0.5).size();
    on_each_device([&](Device device) {
        const auto f = one_of(every_function);
        const Buffer x(points, device);
        const auto found = map(value_and_grad(grad(f)), reshape(x, {-1, 1}), iota<std::int64_t>(count)).to_vector();
        for (std::size_t k = 0; k < found.size(); ++k) {
            INFO("function ", k % count, " at ", points[k / count]);
            const auto slope = [&](double at) {
                return slope_by_differences([&](double v) { return every_function(v)[k % count]; }, at);
            };
            CHECK(get<0>(found[k]) == doctest::Approx(slope(points[k / count])).epsilon(1e-7));
            CHECK(get<1>(found[k]) == doctest::Approx(slope_by_differences(slope, points[k / count])).epsilon(1e-5));
        }
    });
}

TEST_CASE("complex functions have their derivatives, on the axes and the diagonals too") {
    using Z = std::complex<double>;
    const std::vector<Z> points{{0.4, 0.3}, {0.6, 0}, {0.6, -0.0}, {0, 0.7}, {-0.0, 0.7}, {0.55, 0.55}, {-0.3, -0.8}};
    const std::size_t count = every_complex_function(Z()).size();
    on_each_device([&](Device device) {
        const auto f = [](const auto& z, const Index& which) {
            const auto w = one_of(every_complex_function)(z, which);
            return real(w) + 2 * imag(w);
        };
        const auto found =
            map(grad(f), reshape(Buffer(points, device), {-1, 1}), iota<std::int64_t>(count)).to_vector();
        for (std::size_t k = 0; k < found.size(); ++k) {
            INFO("function ", k % count, " at ", points[k / count]);
            const Z slope =
                slope_by_differences([&](Z z) { return every_complex_function(z)[k % count]; }, points[k / count]);
            CHECK(abs(found[k] - conj(slope) * Z(1, 2)) < 1e-8);
        }
    });
}

TEST_CASE("a derivative has its argument's type") {
    on_each_device([](Device device) {
        const auto energy = [](auto r) { return 4 * (pow(length(r), -12.0F) - pow(length(r), -6.0F)); };
        const auto [value, slope] = mapped(device, value_and_grad(energy), std::vector{float3{0, 1, 0}}).front();
        CHECK(value == 0);
        CHECK(slope == float3{0, -24, 0});

        const auto stored = [](Value<float> scale, const Value<Spring>& s) {
            return scale * s.stiffness * dot(s.end, s.end) / s.coils;
        };
        const Spring found = map(grad<1>(stored), 3.0F, Buffer<Spring>(1, {{1, 2}, 2, 4}, device)).to_vector().front();
        CHECK(found.end == float2{12, 24});
        CHECK(found.coils == 0);
        CHECK(found.stiffness == 7.5);

        const auto cube = [](auto x) { return x * x * x; };
        CHECK(float(mapped(device, grad(cube), std::vector{bfloat16(3.0F)}).front()) == 27);
        CHECK(mapped(device, grad([&](auto x) { return cube(cast<half>(x)); }), std::vector{2.0}).front() == 12);
        CHECK(mapped(device, grad(grad(grad(cube))), std::vector{5.0F}).front() == 6);
        const auto fraction = [](Value<float> x) {
            Value<int> exponent;
            return frexp(x, &exponent);
        };
        CHECK(mapped(device, grad(fraction), std::vector{12.0F}).front() == 0.0625F);
    });
}

TEST_CASE("each kink has the value that the manual gives") {
    const auto at_zero = [](auto x) {
        return std::array{abs(x),
                          abs(-x),
                          min(x, 0.0F),
                          min(0.0F, x),
                          max(x, 0.0F),
                          max(0.0F, x),
                          clamp(x, 0.0F, 1.0F),
                          floor(x),
                          sqrt(x),
                          length(make<float2>(x, x)),
                          hypot(x, x),
                          atan2(x, x),
                          pow(x, 2.0F),
                          pow(x, 0.0F),
                          pow(0.0F, x + 1)};
    };
    const std::vector<float> expected{1, 1, 1, 0, 1, 0, 1, 0, INFINITY, 0, 0, 0, 0, 0, 0};
    on_each_device([&](Device device) {
        CHECK(map(grad(one_of(at_zero)), Buffer<float>(expected.size(), device), iota<std::int64_t>(expected.size()))
                  .to_vector() == expected);
    });
}

TEST_CASE("what is not used contributes no NaN") {
    const auto f = [](Value<float> x) {
        const Value<float> root = sqrt(x), inverse = 1 / x;
        const auto roots = private_array<float>(2);
        roots[0] = x;
        roots[1] = log(x);
        Value<float> y = select(x > 0, root, x) + max(x, log(x)) + roots[cast<int>(x > 0)];
        if_(x > 0, [&] { y += inverse; });
        return y;
    };
    check_everywhere(std::vector{3.0F, 3.0F, 1.5F},
                     [&](Device device) { return mapped(device, grad(f), std::vector{-4.0F, 0.0F, 1.0F}); });
}

TEST_CASE("a second derivative counts an adjoint that happens to be zero") {
    const auto f = [](Value<double> x) {
        const auto held = private_array<double>(1);
        Value<double> total;
        for (const Index k : range(3)) total += sin(x * k);
        held[0] = total;
        return held[0] * held[0];
    };
    check_everywhere(std::vector{18.0}, [&](Device device) { return mapped(device, grad(grad(f)), std::vector{0.0}); });
}

TEST_CASE("what a function captures is constant for it, but not for a derivative around it") {
    const auto outer = [](auto x) { return x * grad([&](auto y) { return x * x * y * y; })(x); };
    check_everywhere(std::vector{64.0F}, [&](Device device) { return mapped(device, grad(outer), std::vector{2.0F}); });
}

TEST_CASE("derivatives pass through arrays of variables, pointers and samples") {
    on_each_device([](Device device) {
        const auto by_variables = [](Value<float> x) {
            Value<std::array<float, 40>> powers;
            powers[0] = 1;
            for (const Index k : range(1, 6)) powers[k] = powers[k - 1] * x;
            return powers[5];
        };
        CHECK(mapped(device, grad(by_variables), std::vector{2.0F}).front() == 80);
        const auto by_pointers = [](Value<float> x) {
            auto from = private_array<float2>(2), to = private_array<float2>(2);
            from[1] = {x, 0};
            for ([[maybe_unused]] const Index k : range(3)) {
                auto next = to;
                (++next)->x = from[1].x * from[1].x;
                const auto spare = from;
                from = to;
                to = spare;
            }
            return from[1].x;
        };
        CHECK(mapped(device, grad(by_pointers), std::vector{2.0F}).front() == 1024);
        const auto image = reshape(Buffer<float>({0, 1, 10, 15}, device), {2, 2});
        const auto brightness = [&](auto at) { return sample(image, at, Filter::linear, Boundary::clamp); };
        CHECK(mapped(device, grad(brightness), std::vector{float2{0.5F, 0.25F}}).front() == float2{2, 12});
    });
}

TEST_CASE("a long loop takes the memory of a short one") {
    const auto f = [](Value<double> x, const Index& trips) {
        for ([[maybe_unused]] const Index k : range(trips)) x = x + 1e-6 * x * (1 - x);
        return x;
    };
    on_each_device([&](Device device) {
        const bool is_slow = device.route() == Route::evaluator;
        const std::vector<std::int64_t> trips{0, 1, 30, 31, 32, 33, 1023, 1024, 1025, is_slow ? 2100 : 300'001};
        const std::vector<double> found = map(grad(f), 0.25, Buffer(trips, device)).to_vector();
        for (std::size_t k = 0; k < trips.size(); ++k) {
            double x = 0.25, slope = 1;
            for (std::int64_t trip = 0; trip < trips[k]; ++trip) {
                slope *= 1 + 1e-6 * (1 - 2 * x);
                x += 1e-6 * x * (1 - x);
            }
            CHECK(found[k] == doctest::Approx(slope).epsilon(1e-10));
        }
        const auto constant_count = [&](Value<double> x) { return f(x, 1024); };
        CHECK(mapped(device, grad(constant_count), std::vector{0.25}).front() ==
              doctest::Approx(found[7]).epsilon(1e-12));
        if (device.route() != Route::host) return;
        const auto endless = [](Value<float> x) {
            const Value<float> first = x;
            while_([&] { return x > 0; }, [&] { x = max(x, first); });
            return x;
        };
        CHECK_ERROR(KernelFault, "fewer than 2^28", mapped(device, grad(endless), std::vector{1.0F}));
    });
}

TEST_CASE("a Function may have its own derivative, and stop_gradient cuts one off") {
    using Number = Value<float>;
    const auto rounded =
        Function([](Number x) { return round(x); }).with_derivative([](auto x, auto after) { return after * x; });
    const auto by_bits = Function([](Number x, Value<int> n, Value<float2> v) {
                             return bit_cast<float>(bit_cast<int>(x) + (n << 23)) + v.y;
                         }).with_derivative([](auto /*x*/, auto n, auto /*v*/, auto after) {
        return std::tuple(ldexp(after, n), 0, make<float2>(0, after));
    });
    on_each_device([&](Device device) {
        const auto f = [&](Number x) {
            Number total = x * stop_gradient(x) + by_bits(x, 3, make<float2>(x, 100 * x));
            for (const Index k : range(2)) total += rounded(x + k) * 1000;
            return total;
        };
        CHECK(mapped(device, value_and_grad(f), std::vector{2.25F}).front() ==
              Tuple<float, float>(5248.0625F, 5610.25F));
        CHECK(mapped(device, grad(grad(f)), std::vector{2.25F}).front() == 2000);
        CHECK(mapped(device, rounded, std::vector{2.25F}).front() == 2);
    });
}

TEST_CASE("a check in a differentiated function is made") {
    on_each_device([](Device device) {
        const auto f = [](auto x) {
            check(x > 0, "x is positive");
            return log(x);
        };
        CHECK(mapped(device, grad(f), std::vector{4.0F}).front() == 0.25F);
        CHECK_ERROR(KernelFault, "x is positive", mapped(device, grad(f), std::vector{-4.0F}));
    });
}

TEST_CASE("what has no derivative is refused, with its line") {
    using Number = Value<float>;
    const Device device = test_devices().front();
    Buffer<float> buffer(1, device);
    const auto message_for = [&](auto f) { return message_of<TraceError>([&] { buffer = map(grad(f), buffer); }); };
    const auto refuses = [&](const std::string& line, const char* cause, auto f) {
        const std::string message = message_for(f);
        CHECK_MESSAGE((message.find(line) != std::string::npos && message.find(cause) != std::string::npos), message);
    };
    // clang-format off
    refuses(this_line(), "another one's bits", [](Number x) { return bit_cast<float>(0x5f3759df - (bit_cast<int>(x) >> 1)); });
    refuses(this_line(), "memory that is not its own", [&](Number x) { return buffer[0] = x; });
    refuses(this_line(), "none of its parameters", [](Number x) { return Function([&](Number y) { return x * y; }).with_derivative([](auto, auto after) { return after; })(x); });
    refuses("gradients.cpp", "arrays that its loops change", [](Number x) { const auto a = private_array<float>(2000); for (const Index k : range(99)) a[k + 1] = a[k] * x; return Number(a[9]); });
    // clang-format on
    CHECK_ERROR(TraceError, "made outside the function", parallel_for(1, [&](const Index& i) {
                    Number outer;
                    buffer[i] = grad([&](const Number& x) { return outer += x; })(1.0F);
                }));
    CHECK_ERROR(TraceError, "half and bfloat16 members",
                mapped(device, grad([](auto m) { return m.wide * cast<float>(m.narrow); }), std::vector<Mixed>(1)));
}
