#include "tests/support/inputs.hpp"

#include <Eigen/Core>

#include <iomanip>

namespace kiln::test {
namespace {

ShapedSpan<int> counting(const Shape& shape, Device device) {
    return reshape(Buffer<int>(iota<int>(shape.size()), device), shape);
}

TEST_CASE("arrays are made with a shape, and negative numbers count from the end") {
    on_each_device([](Device device) {
        const ShapedSpan<float> w = zeros<float>({2, 3}, device);
        CHECK((w.shape() == Shape{2, 3} && w.device() == device));
        sliced(w, -1, Slice{1}) = full({2}, 7.0F, device);
        CHECK_SAME(w.to_vector(), {0, 0, 0, 0, 7, 7});
        CHECK_SAME(sum(w, Axis{-1}).to_vector(), {0, 14});
        const ShapedSpan<float> h = eval_shaped(max(matmul(transposed(w), w) - 9, 0.0F));
        CHECK(h.shape() == Shape{3, 3});
        CHECK_SAME(h.to_vector(), {0, 0, 0, 0, 40, 40, 0, 40, 40});

        Buffer<float> x(linspace<float>(0.1F, -0.7F, 5), device);
        CHECK((x.get(0) == 0.1F && x.get(4) == -0.7F && std::abs(x.get(1) + 0.1F) < 1e-7F));
        CHECK_SAME(Buffer<float>(linspace<float>(3, 9, 1), device).to_vector(), {3});
        x.set(2, 5);
        CHECK(x.get(2) == 5);
        CHECK_ERROR(LaunchError, "past the end", x.set(5, 0));
    });
}

TEST_CASE("an assignment between views is traced once for each layout, and takes its new numbers and buffers") {
    on_each_device([](Device device) {
        std::mt19937 random(1);
        const auto before = stats().traces;
        for (int round = 0; round < 60; ++round) {
            // The numbers often equal a length, a step or each other.
            const int factor = int(random() % 3) + 1, outside = int(random() % 3) + 2, down = round % 2,
                      first = round / 2 % 2;
            const auto x =
                reshape(Buffer<int>(tabulate(12, [&](std::int64_t i) { return int(i) + round; }), device), {4, 3});
            const auto out = zeros<int>({3, 2}, device);
            const auto rows = sliced(x, Slice{std::size_t(first), 2});
            transposed(out) = rows * factor + shifted(rows, {down, 1}, outside);
            CHECK_SAME(out.to_vector(), tabulate(6, [&](std::int64_t i) {
                           const int r = int(i % 2), c = int(i / 2), own = 3 * (first + r) + c + round;
                           return own * factor + (r + down < 2 && c < 2 ? own + 3 * down + 1 : outside);
                       }));
        }
        CHECK(stats().traces - before < 20);
    });
}

TEST_CASE("a reshaped view can be written, also where it has gaps") {
    on_each_device([](Device device) {
        const auto m = counting({3, 4}, device);
        reshape(sliced(m, Slice{1}), {-1}) += 100;
        const ShapedSpan<int> columns = reshape(transposed(sliced(m, Slice{}, Slice{1, 2})), {3, 2});
        CHECK_SAME(columns.to_vector(), {1, 105, 109, 2, 106, 110});
        sliced(columns, Slice{}, 1) = -1;
        CHECK_SAME(m.to_vector(), {0, 1, -1, 3, 104, -1, 106, 107, 108, 109, -1, 111});
    });
}

TEST_CASE("a view with gaps can be any algorithm's output") {
    on_each_device([](Device device) {
        const auto m = counting({4, 3}, device);
        const auto first = sliced(m, Slice{}, 0), second = sliced(m, Slice{.step = -1}, 1);
        const auto check = [&](const Ints& expected_first, const Ints& expected_second) {
            CHECK_SAME(first.to_vector(), expected_first);
            CHECK_SAME(second.to_vector(), expected_second);
            CHECK_SAME(sliced(m, Slice{}, 2).to_vector(), {2, 5, 8, 11});
        };
        sort_by_key(second, first);
        check({9, 6, 3, 0}, {1, 4, 7, 10});
        inclusive_scan(first, first);
        CHECK(remove(second, 4) == 3);
        check({9, 15, 18, 18}, {1, 7, 10, 10});
        CHECK(run_length_encode(first, first, second) == 3);
        check({9, 15, 18, 18}, {1, 1, 2, 10});
        tie(first, second) = zip(second, first);
        CHECK(stable_partition(second, [](auto v) { return v > 15; }) == 2);
        check({1, 1, 2, 10}, {18, 18, 9, 15});
        histogram(first, second);
        scatter(repeat(-5, 1), repeat(3, 1), first);
        check({1, 1, 2, -5}, {0, 2, 1, 0});
        reduce_into(second, m, Axis{1}, 0);
        merge(iota<int>(2), iota<int>(2), first);
        check({0, 0, 1, 1}, {3, 7, 12, 6});

        const auto square = zeros<float>({2, 2}, device);
        matmul(reshape(iota<float>(2), {2, 1}), reshape(iota<float>(2) + 3, {1, 2}), transposed(square));
        CHECK_SAME(square.to_vector(), {0, 3, 0, 4});
    });
}

TEST_CASE("gather takes whole lines along an axis, and concatenate joins them") {
    on_each_device([](Device device) {
        const auto table = counting({3, 2}, device);
        const Buffer<int> ids({2, 0, 2, 1}, device);
        const auto rows = gather(table, reshape(ids, {2, 2}), Axis{0});
        CHECK(rows.shape() == Shape{2, 2, 2});
        CHECK_SAME(rows.to_vector(), {4, 5, 0, 1, 4, 5, 2, 3});
        CHECK_SAME(gather(table, ids.slice(3, 1), Axis{-1}).to_vector(), {1, 3, 5});
        CHECK_ERROR(KernelFault, "out of bounds", gather(table, ids, Axis{1}).to_vector());

        const auto wide =
            concatenate(Axis{1}, table, zeros<int>({3, 0}, device), 0.5F * sliced(table, Slice{}, Slice{1}));
        CHECK(wide.shape() == Shape{3, 3});
        CHECK_SAME(wide.to_vector(), {0, 1, 0.5, 2, 3, 1.5, 4, 5, 2.5});
        CHECK_SAME(concatenate(Axis{0}, ids, -ids.slice(0, 1)).to_vector(), {2, 0, 2, 1, -2});
        CHECK_ERROR(LaunchError, "{3, 2} and {2, 3} differ", concatenate(Axis{0}, table, transposed(table)));
    });
}

TEST_CASE("min, max, mean and l2_norm take all of an array, or an axis") {
    on_each_device([](Device device) {
        const auto m = counting({2, 3}, device);
        CHECK((min(m - 1) == -1 && max(m) == 5 && mean(m) == 2.5));
        CHECK(l2_norm(sliced(m, 1, Slice{0, 2})) == 5.0);
        CHECK_SAME(min(m, Axis{-1}).to_vector(), {0, 3});
        CHECK_SAME(max(m, Axis{0}).to_vector(), {3, 4, 5});
        CHECK_SAME(mean(m, Axis{0}).to_vector(), {1.5, 2.5, 3.5});
        CHECK(max(-cast<half>(m + 2)) == -2);
        CHECK_ERROR(LaunchError, "no elements", min(Buffer<int>(0, device)));
        CHECK(std::isnan(mean(Buffer<float>(0, device))));
        for (const float scale : {0x1p-140F, 0x1p-80F, 0.0F, 0x1p124F})
            CHECK(l2_norm(Buffer<float>({3 * scale, -4 * scale}, device), {.options = {.math = Math::strict}}) ==
                  5 * scale);
    });
}

TEST_CASE("an array is printed by its shape, and a long one is shortened") {
    const auto text = [](const auto& x) {
        std::ostringstream out;
        out << std::setprecision(3) << x;
        return out.str();
    };
    on_each_device([&](Device device) {
        const auto m = counting({2, 2, 3}, device);
        CHECK(text(m - 1) == "[[[-1,  0,  1],\n  [ 2,  3,  4]],\n\n [[ 5,  6,  7],\n  [ 8,  9, 10]]]");
        CHECK(text(sliced(m, 1, 1, 2)) == "11");
        CHECK(text(Buffer<half>({1.0F / 3, -2.0F}, device)) == "[0.333,    -2]");
        CHECK(text(zip(cast<std::int8_t>(-sliced(m, 0, 1)), sliced(m, 0, 1) > 4)) ==
              "[(-3, false), (-4, false),  (-5, true)]");
        CHECK(text(Buffer<int>(0, device)) == "[]");
        CHECK(text(counting({2, 600}, device)) ==
              "[[   0,    1,    2, ...,  597,  598,  599],\n [ 600,  601,  602, ..., 1197, 1198, 1199]]");
    });
    CHECK(text(iota<std::int64_t>(1'000'000'000'000) % 10) == "[0, 1, 2, ..., 7, 8, 9]");
}

TEST_CASE("Eigen's blocks and rows, and a padded image, are borrowed through their strides") {
    on_each_device([](Device device) {
        Eigen::MatrixXf m = Eigen::MatrixXf::NullaryExpr(
                            4, 5, [](Eigen::Index r, Eigen::Index c) { return float(10 * r + c); }),
                        expected = m;
        const auto view = [&](auto part) {
            return borrow(part.data(), {part.rows(), part.cols()}, {part.rowStride(), part.colStride()}, device);
        };
        CHECK_SAME(view(m.row(1)).to_vector(), {10, 11, 12, 13, 14});
        view(m.block(1, 2, 3, 2)) += view(m.block(0, 1, 1, 2));
        expected.block(1, 2, 3, 2).rowwise() += m.row(0).segment(1, 2);
        device.wait();
        CHECK(m == expected);

        std::vector<std::uint8_t> pixels{1, 2, 3, 99, 4, 5, 6, 99};
        const auto image = borrow(pixels.data(), {2, 3}, {4, 1}, device);
        image = image - min(image, KeepAxis{1});
        device.wait();
        CHECK_SAME(pixels, {0, 1, 2, 99, 0, 1, 2, 99});
    });
}

TEST_CASE("nth_element selects in a long array, whatever its values, and leaves the rest unsorted") {
    on_each_device([](Device device) {
        const std::size_t size = device.route() == Route::evaluator ? 17'000 : 100'003;
        for (const int kinds : {1, 2, 30, 1'000'000})
            for (const std::size_t n : {std::size_t{0}, size / 2, size - 1}) {
                if (device.route() == Route::evaluator && (kinds != 30 || n != size / 2)) continue;
                INFO(kinds, " kinds, at ", n);
                Ints values = random_numbers<int>(size, 1, kinds);
                Buffer<int> x(values, device);
                nth_element(x, n, std::greater<>{});
                Ints found = x.to_vector();
                const auto nth = found.begin() + std::ptrdiff_t(n);
                CHECK(*std::min_element(found.begin(), nth + 1) == *nth);
                CHECK(*std::max_element(nth, found.end()) == *nth);
                if (kinds > 2) CHECK(!std::ranges::is_sorted(found, std::greater<>{}));
                for (Ints* each : {&found, &values}) std::ranges::sort(*each);
                CHECK_SAME(found, values);
            }
    });
}

}  // namespace
}  // namespace kiln::test
