#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

struct Sides {
    std::size_t rows, depth, columns;
};

template <class T>
std::vector<T> plain_transpose(const std::vector<T>& x, std::size_t rows, std::size_t columns) {
    std::vector<T> result(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) result[i % columns * rows + i / columns] = x[i];
    return result;
}

template <class T>
std::vector<T> plain_product(const std::vector<T>& a, const std::vector<T>& b, const Sides& n) {
    std::vector<T> c(n.rows * n.columns);
    for (std::size_t i = 0; i < c.size(); ++i)
        for (std::size_t k = 0; k < n.depth; ++k)
            c[i] += a[i / n.columns * n.depth + k] * b[k * n.columns + i % n.columns];
    return c;
}

constexpr std::array thin_and_square{Sides{3, 7, 5}, Sides{70, 70, 70}};

TEST_CASE_TEMPLATE("transpose, at sizes around its tiles", T, float, double) {
    for (const Shape& shape : std::vector<Shape>{
             {0, 9}, {9, 0}, {1, 1}, {1, 70}, {300, 3}, {8, 8}, {31, 33}, {64, 32}, {63, 65}, {65, 64}, {129, 97}}) {
        INFO(to_string(shape));
        const auto values = random_numbers<T>(shape.size(), -9999, 9999);
        check_everywhere(
            plain_transpose(values, shape[0], shape[1]),
            [&](Device device) {
                const Guarded<T> x(values, device, 1), out(std::vector<T>(values.size()), device, 3);
                transpose(reshape(x.span, shape), out.span);
                return out.span.to_vector();
            },
            test_devices_and_widths());
    }
}

TEST_CASE("transpose fuses its input, works in place, and takes any element") {
    const Ints values = random_numbers<int>(2800);
    const Ints expected = plain_transpose(values, 40, 70);
    check_everywhere(expected, [&](Device device) {
        Buffer<int> x(Buffer(values, device) - 1);
        const Stats before = stats();
        transpose(reshape(x + 1, {40, 70}), reshape(x, {70, 40}));
        CHECK(stats().launches - before.launches == 1);
        return x.to_vector();
    });
    check_everywhere(expected, [&](Device device) {
        Buffer<double16> wide(values.size(), device);
        Buffer<std::int8_t> narrow(values.size(), device);
        const Buffer x(values, device);
        transpose(reshape(zip(cast<double16>(x * 2), x), {40, 70}), tie(wide, narrow));
        return eval(map([](auto w, auto n) { return cast<int>(w.sf) - n; }, wide, narrow)).to_vector();
    });
}

TEST_CASE_TEMPLATE("matmul, at sizes around its blocks", T, float, double) {
    for (const Sides n : std::vector<Sides>{{0, 3, 4},
                                            {3, 4, 0},
                                            {40, 0, 40},
                                            {1, 1, 1},
                                            {1, 3001, 1},
                                            {301, 67, 1},
                                            {2, 67, 301},
                                            {500, 3, 5},
                                            {17, 19, 13},
                                            {128, 8, 128},
                                            {127, 9, 129},
                                            {65, 17, 63},
                                            {70, 1, 70},
                                            {97, 129, 257},
                                            {193, 513, 255},
                                            {8, 2000, 90}}) {
        INFO(n.rows, " x ", n.depth, " x ", n.columns);
        const auto a = random_numbers<T>(n.rows * n.depth, -30, 30, 1),
                   b = random_numbers<T>(n.depth * n.columns, -30, 30, 2);
        const auto expected = plain_product(a, b, n);
        on_each_device(
            [&](Device device) {
                if (device.route() == Route::evaluator && a.size() * n.columns > 200'000) return;
                const Guarded<T> left(a, device, 1), right(b, device),
                    out(std::vector<T>(expected.size(), -1), device, 3);
                matmul(reshape(left.span, {n.rows, n.depth}), reshape(right.span, {n.depth, n.columns}), out.span);
                // A sum of zeros may have either sign.
                CHECK_SAME(eval(out.span + 0).to_vector(), expected);
            },
            test_devices_and_widths());
    }
}

TEST_CASE("matmul takes expressions and views, and a functor that may read its output") {
    for (const Sides n : thin_and_square) {
        const auto a = random_numbers<float>(n.rows * n.depth, -9, 9, 1),
                   b = random_numbers<float>(n.depth * n.columns, -9, 9, 2),
                   old = random_numbers<float>(n.rows * n.columns);
        auto expected = plain_product(a, b, n);
        for (std::size_t i = 0; i < old.size(); ++i)
            expected[i] = std::max(2 * expected[i], 1.0F) + old[old.size() - 1 - i];
        check_everywhere(expected, [&](Device device) {
            const Buffer<half> left(cast<half>(Buffer(a, device)));
            const Buffer right(plain_transpose(b, n.depth, n.columns), device);
            Buffer c(old, device);
            const auto result = reshape(c, {n.rows, n.columns});
            matmul(reshape(left, {n.rows, n.depth}), 2 * transposed(reshape(right, {n.columns, n.depth})), result,
                   [&](auto total, Index y, Index x) {
                       return max(total, 1.0F) + result(n.rows - 1 - y, n.columns - 1 - x);
                   });
            return c.to_vector();
        });
    }
}

TEST_CASE("matmul squares a matrix in place, and its padding meets no functor and no infinity") {
    for (const std::size_t side : {3U, 67U}) {
        auto values = random_numbers<float>(side * side, 1, 9);
        values.back() = INFINITY;
        check_everywhere(plain_product(values, values, {side, side, side}), [&](Device device) {
            Buffer x(values, device);
            const auto positive = [](auto value) { return check(value > 0, "padding"), value; };
            matmul(map(positive, reshape(x, {side, side})), reshape(x, {side, side}), x, positive);
            return x.to_vector();
        });
    }
}

TEST_CASE("a warm matmul of another size compiles and allocates nothing") {
    on_each_device([](Device device) {
        Buffer<float> x(6400, 1.0F, device), out(6400, device);
        const auto square = [&](std::size_t side) {
            const auto matrix = reshape(x.slice(0, side * side), {side, side});
            matmul(matrix, matrix, out.slice(0, side * side));
            return out.get(0);
        };
        CHECK(square(80) == 80);
        const Stats before = stats();
        CHECK(square(71) == 71);
        CHECK(stats().compiles == before.compiles);
        CHECK(stats().bytes_allocated == before.bytes_allocated);
    });
}

TEST_CASE("matrices that do not fit are a LaunchError that gives their shapes") {
    on_each_device([](Device device) {
        Buffer<float> x(12, 1.0F, device), out(9, device);
        const auto wide = reshape(x, {3, 4}), tall = reshape(x, {4, 3});
        CHECK_ERROR(LaunchError, "shape {12} is no matrix", transpose(x, x));
        CHECK_ERROR(LaunchError, "the result has the shape {4, 3}, and the output {3, 4}", transpose(wide, wide));
        CHECK_ERROR(LaunchError, "4 columns against 12 rows", matmul(wide, x, out));
        CHECK_ERROR(LaunchError, "each needs an axis", matmul(reshape(x.slice(0, 1), Shape{}), x));
        CHECK_ERROR(LaunchError, "a batch of 2 against one of 3", matmul(reshape(x, {2, 3, 2}), reshape(x, {3, 2, 2})));
        CHECK_ERROR(LaunchError, "4 columns against 3 rows", matmul(wide, wide, out));
        CHECK_ERROR(LaunchError, "the result has the shape {4, 4}, and the output {9}", matmul(tall, wide, out));
        matmul(wide, tall, out);
        CHECK(out.get(8) == 4);
    });
}

}  // namespace
}  // namespace kiln::test
