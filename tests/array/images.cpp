#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

struct StoredCase {
    std::string work;
    Shape shape, weights;
    /// For each boundary in turn, and then for the value 7.
    std::vector<float> results;
};

const std::vector<StoredCase>& stored_cases() {
    static const std::vector<StoredCase> all{
#include "scipy_cases.inc"
    };
    return all;
}

ShapedSpan<float> pattern(const Shape& shape, int factor, Device device) {
    return reshape(Buffer<float>(iota<int>(shape.size()) * factor % 11 - 4, device), shape);
}

template <class Compute>
std::vector<float> for_each_boundary(const Compute& compute) {
    std::vector<float> all;
    const auto append = [&](const auto& outside) { std::ranges::copy(compute(outside), std::back_inserter(all)); };
    for (const Boundary rule : {Boundary::clamp, Boundary::wrap, Boundary::mirror}) append(rule);
    append(7);
    return all;
}

TEST_CASE("correlate and convolve agree with SciPy") {
    on_each_device([](Device device) {
        for (const StoredCase& each : stored_cases()) {
            if (each.weights.rank() == 0) continue;
            INFO(each.work, " of ", to_string(each.shape), " with ", to_string(each.weights));
            const auto x = pattern(each.shape, 7, device), weights = pattern(each.weights, 5, device);
            CHECK_SAME(for_each_boundary([&](auto outside) {
                           return (each.work == "convolve" ? convolve(x, weights, outside)
                                                           : correlate(x, weights, outside))
                               .to_vector();
                       }),
                       each.results);
        }
    });
}

template <class Position>
std::vector<float> sampled(const StoredCase& each, Device device) {
    constexpr std::size_t rank = detail::leaf_count<Position>;
    std::vector<Position> positions(12);
    for (std::size_t k = 0; k < 12 * rank; ++k)
        reinterpret_cast<float*>(&positions[k / rank])[k % rank] =
            static_cast<float>(static_cast<int>(k * 29 % 61) - 24) / 4;
    const Buffer<Position> where(positions, device);
    const auto image = pattern(each.shape, 7, device);
    const Filter filter = each.work == "linear" ? Filter::linear : Filter::nearest;
    return for_each_boundary([&](auto outside) {
        return (map([&](auto position) { return sample(image, position, filter, outside); }, where) + 0.0F).to_vector();
    });
}

TEST_CASE("sample agrees with SciPy") {
    on_each_device([](Device device) {
        constexpr std::array by_rank{sampled<float>, sampled<float2>, sampled<float3>};
        for (const StoredCase& each : stored_cases()) {
            if (each.weights.rank() != 0) continue;
            INFO(each.work, " in ", to_string(each.shape));
            CHECK_SAME(by_rank[each.shape.rank() - 1](each, device), each.results);
        }
    });
}

TEST_CASE("a convolution of a wide image is the sum of its shifted views, with few weights and with many") {
    on_each_device(
        [](Device device) {
            const auto x = cast<std::uint8_t>(pattern({14, 53}, 7, device) + 4);
            for (const Shape& shape : {Shape{3, 5}, Shape{11, 12}}) {
                const auto weights = cast<int>(pattern(shape, 5, device));
                const std::vector<int> numbers = weights.to_vector();
                const auto expected = zeros<int>(x.shape(), device);
                const int rows = static_cast<int>(shape[0]), columns = static_cast<int>(shape[1]);
                for (int k = 0; k < rows * columns; ++k)
                    expected += numbers[static_cast<std::size_t>(k)] *
                                shifted(x, {rows / 2 - k / columns, columns / 2 - k % columns}, Boundary::mirror);
                CHECK_SAME(convolve(x, weights, Boundary::mirror).to_vector(), expected.to_vector());
            }
        },
        test_devices_and_widths());
}

TEST_CASE("a large image is convolved in strips as it is element by element") {
    on_each_device([](Device device) {
        for (const auto& [shape, weights] :
             {std::pair<Shape, Shape>{{61, 277}, {4, 3}}, {{2, 37, 75, 3}, {1, 2, 3, 1}}}) {
            const auto x = pattern(shape, 7, device), first = pattern(weights, 5, device),
                       second = pattern(weights, 3, device);
            const auto in_strips = zeros<float>(shape, device), singly = zeros<float>(shape, device);
            const auto both = x * convolve(x, first, Boundary::wrap) + singly + correlate(x, second, 2);
            in_strips = both;
            assign(singly, both, {.items_per_work_item = 1});
            CHECK_SAME(in_strips.to_vector(), singly.to_vector());
        }
    });
}

TEST_CASE("a convolution may overwrite its own array, and sees a number that has changed") {
    on_each_device([](Device device) {
        Buffer<float> x(std::vector<float>{1, 2, 3, 4}, device);
        const Buffer<float> weights(std::vector<float>{1, 0, 1}, device);
        for (const float factor : {1.0F, 2.0F}) x = correlate(map([&](auto v) { return v * factor; }, x), weights, 0);
        CHECK(x.to_vector() == std::vector<float>{8, 16, 14, 12});
    });
}

TEST_CASE("a position that is not finite reads nothing outside the image") {
    on_each_device([](Device device) {
        const auto image = reshape(Buffer<std::uint8_t>(std::vector<std::uint8_t>{10, 20, 30, 40}, device), {2, 2});
        const Buffer<float> wild(std::vector<float>{NAN, INFINITY, -INFINITY, 3e38F}, device);
        const auto at = [&](Filter filter, auto outside) {
            return map([&](auto v) { return sample(image, make<float2>(v, 0.0F), filter, outside); }, wild).to_vector();
        };
        for (const Filter filter : {Filter::nearest, Filter::linear}) {
            CHECK(at(filter, Boundary::clamp) == std::vector<float>{10, 20, 10, 20});
            CHECK(at(filter, Boundary::wrap) == std::vector<float>(4, 10));
            CHECK(at(filter, Boundary::mirror) == std::vector<float>(4, 10));
            CHECK(at(filter, -1) == std::vector<float>(4, -1));
        }
    });
}

TEST_CASE("weights and positions that do not fit their array are named") {
    const auto x = zeros<float>({4, 4});
    CHECK_ERROR(LaunchError, "the weights have the shape {3}", convolve(x, Buffer<float>(3), 0));
    CHECK_ERROR(LaunchError, "the weights have the shape {0, 3}", correlate(x, zeros<float>({0, 3}), 0));
    CHECK_ERROR(TraceError, "1 coordinates, and an image of shape {4, 4}",
                x = map([&](auto v) { return sample(x, v, Filter::linear, 0); }, x));
}

}  // namespace
}  // namespace kiln::test
