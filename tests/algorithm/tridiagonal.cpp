#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

/// Strictly dominant diagonals, but only just, so that each unknown depends on distant ones.
template <class T>
struct Systems {
    Systems(std::size_t count, std::size_t each)
        : length(each), lower(random_numbers<T>(count * each, -100, -90, 1)), diagonal(count * each),
          upper(random_numbers<T>(count * each, -100, -90, 2)), right(random_numbers<T>(count * each, -100, 100, 3)) {
        for (std::size_t i = 0; i < diagonal.size(); ++i) diagonal[i] = 1 - lower[i] - upper[i];
        for (std::size_t first = 0; first < diagonal.size(); first += length)
            lower[first] = upper[first + length - 1] = NAN;
    }

    std::vector<long double> thomas() const {
        std::vector<long double> factors(right.size()), x(right.size());
        for (std::size_t i = 0; i < x.size(); ++i) {
            const bool starts = i % length == 0;
            const long double pivot = diagonal[i] - (starts ? 0 : lower[i] * factors[i - 1]);
            factors[i] = upper[i] / pivot;
            x[i] = (right[i] - (starts ? 0 : lower[i] * x[i - 1])) / pivot;
        }
        for (std::size_t i = x.size(); i-- > 0;)
            if ((i + 1) % length != 0) x[i] -= factors[i] * x[i + 1];
        return x;
    }

    /// The matrices' condition number is at most 401.
    void check(const std::vector<T>& actual) const {
        const auto exact = thomas();
        long double largest = 0, error = 0;
        REQUIRE(actual.size() == exact.size());
        for (std::size_t i = 0; i < exact.size(); ++i) {
            largest = std::max(largest, std::abs(exact[i]));
            error = std::max(error, std::isnan(actual[i]) ? HUGE_VALL : std::abs(actual[i] - exact[i]));
        }
        CHECK(error <= 401 * std::numeric_limits<T>::epsilon() * largest);
    }

    std::size_t length;
    std::vector<T> lower, diagonal, upper, right;
};

TEST_CASE_TEMPLATE("tridiagonal systems agree with the Thomas algorithm, alone and in batches", T, float, double) {
    for (const Shape& shape :
         std::vector<Shape>{{0, 5},    {5, 0},    {1, 1},    {1100, 1}, {1, 2},     {700, 3},      {33, 32},
                            {17, 100}, {3, 511},  {3, 513},  {2, 1024}, {2, 1025},  {1, 1040},     {2, 1041},
                            {1, 2048}, {2, 2049}, {1, 2080}, {3, 2081}, {19, 5000}, {1, 1'100'003}}) {
        INFO(to_string(shape));
        const Systems<T> systems(shape[0], shape[1]);
        on_each_device(
            [&](Device device) {
                if (device.route() == Route::evaluator && shape.size() > 7000) return;
                const auto on_device = [&](const auto& values) { return reshape(Buffer(values, device), shape); };
                const Guarded<T> x(systems.right, device, 1);
                solve_tridiagonal(on_device(systems.lower), on_device(systems.diagonal), on_device(systems.upper),
                                  reshape(x.span, shape), x.span);
                systems.check(x.span.to_vector());
            },
            test_devices_and_widths());
    }
}

TEST_CASE("a tridiagonal system takes numbers, broadcasts, and may read its solution's array out of order") {
    for (const std::size_t length : {50U, 1500U}) {
        Systems<float> systems(2, length);
        std::ranges::fill(systems.lower, -100.0F);
        std::ranges::fill(systems.upper, -90.0F);
        for (std::size_t i = 0; i < 2 * length; ++i) systems.diagonal[i] = float(191 + i % length % 7);
        on_each_device([&](Device device) {
            Buffer<float> x = reversed(Buffer(systems.right, device));
            solve_tridiagonal(-100, 191 + iota<int>(length) % 7, -90.0, reshape(reversed(x), {2, length}), x);
            systems.check(x.to_vector());
        });
    }
}

TEST_CASE("a NaN on one system's right side stays in that system") {
    for (const std::size_t length : {5U, 1100U})
        on_each_device([&](Device device) {
            Buffer<float> x(3 * length, 1.0F, device);
            fill(x.slice(length, length), NAN);
            solve_tridiagonal(1, 4, 1, reshape(x, {3, length}), x);
            CHECK(count_if(x, [](auto value) { return isnan(value); }) == length);
        });
}

TEST_CASE("a zero or tiny pivot is a KernelFault, and the next call works") {
    on_each_device([](Device device) {
        const auto solve = [&](const std::vector<float>& diagonal, float beside) {
            Buffer<float> x(diagonal.size(), 1.0F, device);
            solve_tridiagonal(beside, Buffer(diagonal, device), beside, x, x);
            return x.get(0);
        };
        CHECK_ERROR(KernelFault, "pivot that is zero", solve({0}, 1));
        CHECK_ERROR(KernelFault, "pivot that is zero", solve({2, 2}, 2));
        CHECK_ERROR(KernelFault, "pivot that is zero", solve({2, NAN, 2}, 1));
        for (const std::size_t place : {0U, 1023U, 1039U, 2999U}) {
            std::vector<float> diagonal(3000, 2);
            diagonal[place] = 0;
            CHECK_ERROR(KernelFault, "tridiagonal.cpp", solve(diagonal, 0));
        }
        CHECK_ERROR(KernelFault, "far too small", solve({1e-20F, 1}, 1));
        for (const std::size_t place : {1022U, 1038U, 2000U}) {
            std::vector<float> diagonal(3000, 1e6F);
            diagonal[place] = 1e-6F + 1e-10F;
            diagonal[place + 1] = 1;
            CHECK_ERROR(KernelFault, "far too small", solve(diagonal, 1));
        }
        CHECK(solve({2, 2}, 0) == 0.5F);
    });
}

TEST_CASE("tridiagonal systems that do not fit are a LaunchError") {
    Buffer<float> x(12, 1.0F), shorter(11, 1.0F);
    CHECK_ERROR(LaunchError, "11 elements against 12", solve_tridiagonal(shorter, 4, 1, x, x));
    CHECK_ERROR(LaunchError, "the shape {12}, and the output {11}", solve_tridiagonal(1, 4, 1, x, shorter));
    CHECK_ERROR(LaunchError, "the shape {12}, and the output {3, 4}",
                solve_tridiagonal(1, 4, 1, x, reshape(x, {3, 4})));
}

}  // namespace
}  // namespace kiln::test
