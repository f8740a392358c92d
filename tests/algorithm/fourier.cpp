#include "tests/support/inputs.hpp"

#include <numbers>
#include <random>

namespace kiln::test {
namespace {

using Z = std::complex<float>;
using Wide = std::complex<long double>;

template <class T>
std::vector<Wide> widened(const std::vector<T>& numbers) {
    return {numbers.begin(), numbers.end()};
}

/// By the definition, for every `step`th result.
std::vector<Wide> plain_transform(const std::vector<Wide>& x, const Shape& shape, std::size_t axis,
                                  std::size_t step = 1) {
    const auto [outer, length, inner] = detail::Lines::of(shape, axis);
    std::vector<Wide> roots, results;
    for (std::size_t k = 0; k < length; ++k)
        roots.push_back(std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / length));
    for (std::size_t i = 0; i < x.size(); i += step) {
        const std::size_t k = i / inner % length;
        Wide& total = results.emplace_back();
        for (std::size_t j = 0; j < length; ++j) total += x[i + (j - k) * inner] * roots[j * k % length];
    }
    return results;
}

/// The root of the mean square error, in units of the type's last place.
template <class T, class Element>
double error_of(const std::vector<Element>& actual, const std::vector<Wide>& expected, std::size_t step = 1) {
    REQUIRE((actual.size() + step - 1) / step == expected.size());
    long double errors = 0, squares = 0;
    for (std::size_t k = 0; k < expected.size(); ++k) {
        errors += std::norm(Wide(actual[k * step]) - expected[k]);
        squares += std::norm(expected[k]);
    }
    return static_cast<double>(std::sqrt(errors / squares) / std::numeric_limits<T>::epsilon());
}

template <class T>
std::vector<T> noise(std::size_t size) {
    std::mt19937 engine(static_cast<unsigned>(size));
    std::normal_distribution<float> draw;
    std::vector<T> numbers(size);
    for (T& each : numbers)
        if constexpr (std::floating_point<T>) each = draw(engine);
        else each = {draw(engine), draw(engine)};
    return numbers;
}

template <class T>
void check_transform(const Shape& shape, std::size_t axis, Device device) {
    INFO(to_string(shape), " along ", axis);
    const auto numbers = noise<std::complex<T>>(shape.size());
    const auto x = reshape(Buffer(numbers, device), shape), y = zeros<std::complex<T>>(shape, device);
    fft(x, y, Axis{axis});
    const std::size_t step = shape.size() * shape[axis] / 4'000'000 * 2 + 1;
    CHECK(error_of<T>(y.to_vector(), plain_transform(widened(numbers), shape, axis, step), step) < 2.5);
}

TEST_CASE("fft takes lines of any length, along any axis") {
    on_each_device([](Device device) {
        for (const int length : {1, 2, 13, 60, 67, 1024}) check_transform<float>({3, length}, 1, device);
        check_transform<float>({2, 48, 37}, 1, device);
        check_transform<float>({71, 3}, 0, device);
        check_transform<double>({2, 770}, 1, device);
        check_transform<double>({101, 2}, 0, device);
    });
}

TEST_CASE("fft takes several passes for long lines") {
    on_each_device([](Device device) {
        check_transform<float>({2, 36'000}, 1, device);
        check_transform<double>({4096, 3}, 0, device);
        if (device.route() != Route::evaluator) check_transform<float>({20'011}, 0, device);
    });
}

TEST_CASE("seeded shapes are transformed alike at each width of a CPU") {
    std::mt19937 engine(20);
    on_each_device(
        [&](Device device) {
            if (device.route() != Route::host) return;
            for (int k = 0; k < 4; ++k)
                check_transform<float>({1 + engine() % 3, 1 + engine() % 700, k % 2 == 0 ? 1 : 1 + engine() % 40}, 1,
                                       device);
        },
        test_devices_and_widths());
}

TEST_CASE("rfft and irfft take even and odd lengths, and several axes") {
    on_each_device([](Device device) {
        for (const Shape& shape : {Shape{6, 32}, Shape{5, 67}}) {
            const auto numbers = noise<float>(shape.size());
            const std::vector<Wide> whole = plain_transform(plain_transform(widened(numbers), shape, 1), shape, 0);
            std::vector<Wide> half;
            for (std::size_t k = 0; k < whole.size(); ++k)
                if (k % shape[1] <= shape[1] / 2) half.push_back(whole[k]);
            const auto spectrum = zeros<Z>({shape[0], shape[1] / 2 + 1}, device);
            rfft(reshape(Buffer(numbers, device), shape), spectrum, Axes{0, 1});
            const std::vector<Z> before = spectrum.to_vector();
            CHECK(error_of<float>(before, half) < 2.5);
            Buffer<float> again(shape.size(), device);
            irfft(spectrum, again, Axes{0, -1});
            CHECK(error_of<float>(again.to_vector(), widened(numbers)) < 3.5);
            CHECK(spectrum.to_vector() == before);
        }
    });
}

TEST_CASE("rfft of long lines mirrors the results that it has not computed") {
    on_each_device([](Device device) {
        for (const Shape& shape : {Shape{36'000, 1}, Shape{3375, 2}}) {
            const auto x = reshape(Buffer(noise<float>(shape.size()), device), shape);
            const auto whole = zeros<Z>(shape, device), half = zeros<Z>({shape[0] / 2 + 1, shape[1]}, device);
            fft(x, whole, Axis{0});
            rfft(x, half, Axis{0});
            CHECK(error_of<float>(half.to_vector(), widened(sliced(whole, Slice{0, shape[0] / 2 + 1}).to_vector())) <
                  2.5);
        }
    });
}

TEST_CASE("a transform fuses what comes before and after, and may overwrite its input or a view") {
    on_each_device([](Device device) {
        const Buffer<float> x(std::vector<float>{1, 2, 3, 4}, device);
        Buffer<float> power(3, device);
        const std::uint64_t launches = stats().launches;
        rfft(2 * x, power, [](auto value, Index k) { return norm(value) + k; });
        CHECK(stats().launches == launches + 1);
        CHECK(power.to_vector() == std::vector<float>{400, 33, 18});

        Buffer<Z> z = cast<Z>(x);
        const Recording forward([&] { fft(z, z); });
        launch(forward);
        CHECK(z.to_vector() == std::vector<Z>{10, {-2, 2}, -2, {-2, -2}});
        const auto backward = sliced(z, Slice{.step = -1});
        ifft(z, backward);
        CHECK(z.to_vector() == std::vector<Z>{4, 3, 2, 1});

        Buffer<float> real(4, device);
        irfft(Buffer<Z>(std::vector<Z>{{10, NAN}, {-2, 2}, {-2, 5}}, device), real);
        CHECK(real.to_vector() == x.to_vector());
    });
}

TEST_CASE("a transform names the shapes and axes that do not fit") {
    const auto x = zeros<Z>({4, 6});
    CHECK_ERROR(LaunchError, "the result has the shape {4, 4}, and the output {4, 6}", rfft(real(x), x));
    CHECK_ERROR(LaunchError, "the result has the shape {4, 10}", irfft(x, zeros<float>({4, 12})));
    CHECK_ERROR(LaunchError, "the axis 1 is named twice", fft(x, x, Axes{1, -1}));
    CHECK_ERROR(LaunchError, "no points along the axis 0", fft(Buffer<Z>(0), Buffer<Z>(0)));
}

// Bailey and others, "The NAS Parallel Benchmarks", RNR-94-007.
TEST_CASE("the NAS benchmark FT has its published checksums in class S") {
    using C = std::complex<double>;
    constexpr int side = 64;
    const Shape shape{side, side, side};
    const auto next = [state = std::uint64_t{314159265}]() mutable {
        state = state * 1220703125 % (std::uint64_t{1} << 46);
        return std::ldexp(static_cast<double>(state), -46);
    };
    std::vector<C> initial(shape.size());
    std::ranges::generate(initial, [draw = next]() mutable { return C{draw(), draw()}; });
    const std::array<C, 6> published{{{554.6087004964, 484.5363331978},
                                      {554.6385409189, 486.5304269511},
                                      {554.6148406171, 488.3910722336},
                                      {554.5423607415, 490.1273169046},
                                      {554.4255039624, 491.7475857993},
                                      {554.2683411902, 493.2597244941}}};
    on_each_device([&](Device device) {
        if (device.route() == Route::evaluator) return;
        const auto spectrum = reshape(Buffer(initial, device), shape), u = zeros<C>(shape, device);
        fft(spectrum, spectrum, Axes{0, 1, 2});
        const auto wave = (iota<int>(side) + side / 2) % side - side / 2;
        const auto squares = reshape(wave * wave, {side, 1, 1}) + reshape(wave * wave, {side, 1}) + wave * wave;
        const auto j = iota<int>(1024) + 1;
        for (int time = 1; time <= 6; ++time) {
            ifft(spectrum * exp(-4e-6 * std::numbers::pi * std::numbers::pi * time * squares), u, Axes{0, 1, 2});
            const C checksum = sum(gather(u, (5 * j % side * side + 3 * j % side) * side + j % side));
            CHECK(std::abs(checksum / published.begin()[time - 1] - 1.0) < 1e-12);
        }
    });
}

}  // namespace
}  // namespace kiln::test
