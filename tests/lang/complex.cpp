#include "tests/support/inputs.hpp"

#include <numeric>

struct Wave {
    int number;
    std::complex<double> amplitude;
};
KILN_STRUCT(Wave, number, amplitude);

namespace kiln::test {
namespace {

using Z = std::complex<float>;
using Wide = std::complex<long double>;

template <class T>
void check_close(const std::vector<std::complex<T>>& actual, const std::vector<Wide>& expected, long double units) {
    REQUIRE(actual.size() == expected.size());
    for (std::size_t k = 0; k < actual.size(); ++k) {
        const long double error = std::abs(Wide(actual[k]) - expected[k]);
        if (!(error <= units * std::numeric_limits<T>::epsilon() * std::abs(expected[k])))
            FAIL_CHECK("result ", k, " is ", actual[k], " instead of ", expected[k]);
    }
}

template <class T>
std::vector<std::complex<T>> whole_numbers(std::size_t size, unsigned seed) {
    const auto parts = random_numbers<T>(2 * size, -4, 4, seed);
    return tabulate(size,
                    [&](std::int64_t k) { return std::complex<T>(parts.begin()[2 * k], parts.begin()[2 * k + 1]); });
}

TEST_CASE_TEMPLATE("complex operators and functions agree with the standard library's, on both sides of each cut", T,
                   float, double) {
    std::vector<std::complex<T>> points;
    for (const double x : {-30.0, -2.5, -0.75, 1e-3, 0.6, 1.25, 7.0})
        for (const double y : {-3.0, -0.0, 0.0, 1e-4, 0.8}) points.emplace_back(x, y);
    const auto all = [](auto z, auto two) {
        using std::polar;
        using C = decltype(z);
        const auto w = z * z - two;
        auto changed = z;
        changed *= w;
        changed /= two;
        changed += two;
        changed.imag(changed.imag() - two);
        return std::array<C, 27>{z / w,
                                 two / z,
                                 two - z,
                                 -conj(z),
                                 C(abs(z)),
                                 C(arg(z)),
                                 C(norm(z)),
                                 C(real(z) * imag(w)),
                                 polar(two, imag(z)),
                                 proj(z),
                                 exp(z),
                                 log(z),
                                 log10(z),
                                 sqrt(z),
                                 pow(z, two),
                                 sin(z),
                                 cos(z),
                                 tan(z),
                                 sinh(z),
                                 cosh(z),
                                 tanh(z),
                                 asin(z),
                                 acos(z),
                                 atan(z),
                                 asinh(z),
                                 acosh(z) + atanh(z),
                                 changed};
    };
    std::vector<Wide> expected;
    for (const auto& z : points) std::ranges::copy(all(Wide(z), 2.0L), std::back_inserter(expected));
    on_each_device([&](Device device) {
        const Buffer<std::complex<T>> in(points, device);
        Buffer<std::complex<T>> out(expected.size(), device);
        parallel_for(in.size(), [&](Index i) {
            const auto results = all(in[i], Value<T>(2));
            for (std::size_t k = 0; k < results.size(); ++k) out[i * results.size() + k] = results[k];
        });
        check_close(out.to_vector(), expected, 32);
    });
}

TEST_CASE_TEMPLATE("complex division, abs, log and sqrt overflow and vanish only where their results do", T, float,
                   double) {
    constexpr T most = std::numeric_limits<T>::max(), least = std::numeric_limits<T>::min();
    using C = std::complex<T>;
    const std::vector<C> above{{most, most}, {most, -most}, {most / 2, 1}, {least, least}, {1, 1}, {8, 4}},
        below{{most, most}, {2, 2}, {1, most}, {least, 2 * least}, {least, least}, {most / 2, most / 2}};
    const auto each = [&](const auto& f) {
        return tabulate(above.size(),
                        [&](std::int64_t k) { return Wide(f(Wide(above.begin()[k]), Wide(below.begin()[k]))); });
    };
    on_each_device([&](Device device) {
        const Buffer<C> a(above, device), b(below, device);
        check_close((a / b).to_vector(), each(std::divides<>{}), 8);
        check_close(cast<C>(abs(b * T{0.5})).to_vector(), each([](Wide, Wide z) { return std::abs(z / 2.0L); }), 8);
        check_close(log(b).to_vector(), each([](Wide, Wide z) { return std::log(z); }), 8);
        check_close(sqrt(b).to_vector(), each([](Wide, Wide z) { return std::sqrt(z); }), 8);
        CHECK(all_of(isinf(a / C(0))));
    });
}

TEST_CASE("complex numbers are elements of expressions, reductions, scans and structs") {
    const std::vector<Z> numbers = whole_numbers<float>(3001, 1);
    std::vector<Z> totals(numbers.size());
    std::partial_sum(numbers.begin(), numbers.end(), totals.begin());
    const float energy = std::transform_reduce(numbers.begin(), numbers.end(), 0.0F, std::plus<>{},
                                               [](Z z) { return z.real() * z.real() + z.imag() * z.imag(); });
    on_each_device([&](Device device) {
        const Buffer<Z> x(numbers, device);
        Buffer<Z> y(x.size(), device);
        inclusive_scan(x, y);
        CHECK(y.to_vector() == totals);
        CHECK(sum(x) == totals.back());
        CHECK(reduce(x, std::complex<double>(1, 0)) == std::complex<double>(totals.back()) + 1.0);
        CHECK(mean(x.slice(1, 4)) == (totals[4] - totals[0]) / 4.0F);
        CHECK(dot(x, conj(x)) == Z(energy));
        CHECK(sum(norm(x)) == energy);
        CHECK(sum(reshape(x.slice(0, 3000), {3, -1}), Axis{1}).to_vector().front() == totals[999]);
        y = real(x) + Z(0, 1) * imag(x);
        CHECK(all_of(x == y));
        Buffer<Wave> waves(2, device);
        parallel_for(2, [&](Index i) { waves[i].amplitude = x[i] * 2; });
        CHECK(waves.get(1).amplitude == std::complex<double>(numbers[1]) * 2.0);
    });
}

TEST_CASE("matmul multiplies complex batches, vectors and real factors") {
    const std::vector<Z> left = whole_numbers<float>(70, 1), right = whole_numbers<float>(21, 2);
    const auto product = [&](const auto& f) {
        return tabulate(30, [&](std::int64_t i) {
            Z total;
            for (std::int64_t k = 0; k < 7; ++k) total += f(left.begin()[i / 3 * 7 + k]) * right.begin()[k * 3 + i % 3];
            return total;
        });
    };
    const std::vector<Z> expected = product(std::identity{});
    on_each_device([&](Device device) {
        const auto a = reshape(Buffer<Z>(left, device), {2, 5, 7}), b = reshape(Buffer<Z>(right, device), {7, 3});
        CHECK(matmul(a, b).to_vector() == expected);
        CHECK(matmul(real(a), b).to_vector() == product([](Z z) { return z.real(); }));
        CHECK(matmul(sliced(a, 0, 0), b).to_vector() == std::vector(expected.begin(), expected.begin() + 3));
        CHECK(matmul(a, sliced(b, Slice{}, 1)).to_vector() ==
              tabulate(10, [&](std::int64_t i) { return expected.begin()[3 * i + 1]; }));
        Buffer<float> out(30, device);
        matmul(a, b, out, [](auto total, Index batch, Index row, Index column) {
            return total.imag() + batch * 100 + row * 10 + column;
        });
        CHECK(out.to_vector() == tabulate(30, [&](std::int64_t i) {
                  const std::int64_t place = i / 15 * 100 + i / 3 % 5 * 10 + i % 3;
                  return expected.begin()[i].imag() + static_cast<float>(place);
              }));
    });
}

TEST_CASE("a complex array is printed as pairs") {
    std::ostringstream text;
    text << Buffer<Z>(std::vector<Z>{{1, -2}, {0.5, 0}});
    CHECK(text.str() == "[ (1, -2), (0.5, 0)]");
}

}  // namespace
}  // namespace kiln::test
