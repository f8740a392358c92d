#include "runtime/core/backend.hpp"
#include "tests/support/inputs.hpp"

#include <random>

namespace kiln::test {
namespace {

using detail::MatrixInstructions;

std::vector<Device> devices_and_matrix_evaluator() {
    std::vector<Device> all = test_devices();
    if (all.front().route() == Route::evaluator) all.push_back(evaluator_with(MatrixInstructions::with_boxes));
    return all;
}

/// Small whole numbers, so that every order of their sums gives one result.
template <class T>
Buffer<T> whole_numbers(std::size_t size, unsigned seed, Device device) {
    const auto values = random_numbers<float>(size, -4, 4, seed);
    return Buffer<T>(std::vector<T>(values.begin(), values.end()), device);
}

/// NumPy's `a @ b`, of arrays that have the same batch.
template <class T>
std::vector<double> plain_product(const std::vector<T>& a, const std::vector<T>& b, std::size_t batch, std::size_t rows,
                                  std::size_t depth, std::size_t columns) {
    const std::vector<double> left(a.begin(), a.end()), right(b.begin(), b.end());
    std::vector<double> product(batch * rows * columns);
    for (std::size_t row = 0; row < batch * rows; ++row)
        for (std::size_t k = 0; k < depth; ++k)
            for (std::size_t column = 0; column < columns; ++column)
                product[row * columns + column] +=
                    left[row * depth + k] * right[(row / rows * depth + k) * columns + column];
    return product;
}

class Draw {
public:
    explicit Draw(unsigned seed) : random_(seed) {}

    std::size_t below(std::size_t end) { return random_() % end; }

    std::size_t side(std::size_t largest) {
        const std::size_t kind = below(16);
        return kind == 0 ? 0 : kind < 4 ? 1 : kind < 9 ? 8 * (1 + below(largest / 8)) : 2 + below(largest);
    }

    /// It has these lengths, and lies somewhere in `memory`, in some order, with gaps and steps.
    template <class T>
    ShapedSpan<T> view(Buffer<T>& memory, const Shape& shape) {
        std::vector<std::size_t> order(shape.rank());
        std::iota(order.begin(), order.end(), 0);
        if (below(6) == 0) std::ranges::shuffle(order, random_);
        else if (shape.rank() > 1 && below(2) == 0) std::swap(order.back(), order.end()[-2]);
        const bool is_plain = below(3) != 0;
        std::vector<std::int64_t> steps(shape.rank());
        std::size_t size = is_plain ? 1 : 1 + below(2);
        std::ranges::reverse(order);
        for (const std::size_t axis : order) {
            steps[axis] = static_cast<std::int64_t>(size) * (!is_plain && below(4) == 0 ? -1 : 1);
            size = size * std::max(shape[axis], std::size_t{1}) + (is_plain ? 0 : below(2) * 8);
        }
        const auto strides = detail::Strides::spanning(shape, steps);
        const Span<T> part = memory.slice(is_plain ? 0 : below(9), strides.source_size);
        return {detail::as_expression(part), strides};
    }

private:
    std::mt19937 random_;
};

template <class T>
void check_random_product(unsigned seed, Device device) {
    using Total = std::conditional_t<std::same_as<T, double>, double, float>;
    Draw draw(seed);
    const std::size_t largest = device.route() == Route::evaluator ? 40 : 150;
    Shape batch, a_shape, b_shape;
    for (std::size_t axes = draw.below(2) * draw.below(4), k = 0; k < axes; ++k) {
        batch.append(1 + draw.below(2));
        a_shape.append(draw.below(3) == 0 ? 1 : batch[k]);
        if (b_shape.rank() > 0 || draw.below(2) == 0)
            b_shape.append(a_shape[k] == batch[k] && draw.below(2) == 0 ? 1 : batch[k]);
        else a_shape = detail::with_axis_replaced(a_shape, k, batch[k]);
    }
    const bool is_a_vector = batch.rank() == 0 && draw.below(8) == 0,
               is_b_vector = b_shape.rank() == 0 && draw.below(8) == 0;
    const std::size_t rows = is_a_vector ? 1 : draw.side(largest), depth = draw.side(largest),
                      columns = is_b_vector ? 1 : draw.side(largest);
    Shape result = batch, whole_a = batch, whole_b = batch;
    for (Shape* shape : {&a_shape, &result})
        if (!is_a_vector) shape->append(rows);
    for (const std::size_t length : {rows, depth}) whole_a.append(length);
    for (const std::size_t length : {depth, columns}) whole_b.append(length);
    a_shape.append(depth);
    b_shape.append(depth);
    for (Shape* shape : {&b_shape, &result})
        if (!is_b_vector) shape->append(columns);
    INFO("seed ", seed, ": ", to_string(a_shape), " times ", to_string(b_shape));

    const std::size_t room = 3 * batch.size() * (largest + 10) * (largest + 10);
    Buffer<T> left = whole_numbers<T>(room, seed, device), right = whole_numbers<T>(room, seed + 1, device);
    const ShapedSpan<T> a = draw.view(left, a_shape), b = draw.view(right, b_shape);
    const auto elements_of = [](const ShapedSpan<T>& view, const std::vector<T>& memory, const Shape& whole,
                                bool is_column) {
        detail::Strides strides = view.strides();
        if (is_column) strides.shape.append(1);
        strides = strides.broadcast_to(whole);
        return tabulate(whole.size(), [&](std::int64_t index) {
            std::int64_t place =
                strides.offset + static_cast<std::int64_t>(view.source().memory_range().bits / sizeof(T));
            for (std::size_t axis = whole.rank(); axis-- > 0; index /= static_cast<std::int64_t>(whole[axis]))
                place += index % static_cast<std::int64_t>(whole[axis]) * strides.steps[axis];
            return memory[static_cast<std::size_t>(place)];
        });
    };
    std::vector<double> expected =
        plain_product(elements_of(a, left.to_vector(), whole_a, false),
                      elements_of(b, right.to_vector(), whole_b, is_b_vector), batch.size(), rows, depth, columns);
    const auto check = [&](const auto& out) {
        const auto actual = out.to_vector();
        using Out = typename decltype(actual)::value_type;
        // A sum of zeros may have either sign.
        CHECK_SAME(
            tabulate(actual.size(), [&](std::int64_t i) { return static_cast<double>(actual.begin()[i]) + 0.0; }),
            tabulate(expected.size(), [&](std::int64_t i) {
                return static_cast<double>(Out(static_cast<Total>(expected.begin()[i])));
            }));
    };
    if (draw.below(2) == 0) {
        const ShapedSpan<T> over_a_factor = draw.view(draw.below(2) == 0 ? left : right, result);
        matmul(a, b, over_a_factor);
        check(over_a_factor);
    } else {
        Buffer<Total> memory(room, device);
        const ShapedSpan<Total> out = draw.view(memory, result);
        matmul(a, b, out, [](auto total, Index matrix, Index row, Index column) {
            return total + cast<Total>(matrix * 65536 + row * 256 + column);
        });
        for (std::size_t i = 0; i < expected.size(); ++i) {
            const std::size_t place = i / columns / rows * 65536 + i / columns % rows * 256 + i % columns;
            expected[i] += static_cast<double>(place);
        }
        check(out);
    }
}

TEST_CASE("random batches, vectors, strides and outputs that overlap a factor agree with plain C++") {
    on_each_device(
        [](Device device) {
            const unsigned first = setting("KILN_TEST_FIRST_SEED", 0), count = setting("KILN_TEST_SEEDS", 30);
            constexpr std::array checks{check_random_product<float>, check_random_product<bfloat16>,
                                        check_random_product<double>, check_random_product<float>,
                                        check_random_product<half>};
            for (unsigned seed = first; seed < first + count; ++seed) checks[seed % checks.size()](seed, device);
        },
        devices_and_matrix_evaluator());
}

template <class T>
void check_product(Device device, std::size_t rows, std::size_t depth, std::size_t columns, bool turns_a,
                   bool turns_b) {
    INFO(rows, " x ", depth, " x ", columns, ", transposed: ", turns_a, " ", turns_b);
    const auto factor = [&](std::size_t height, std::size_t width, bool turns, unsigned seed) -> ShapedSpan<T> {
        const ShapedSpan<T> stored =
            reshape(whole_numbers<T>(height * width, seed, device), {turns ? width : height, turns ? height : width});
        return turns ? transposed(stored) : stored;
    };
    const ShapedSpan<T> a = factor(rows, depth, turns_a, 1), b = factor(depth, columns, turns_b, 2);
    Buffer<double> out(rows * columns, device);
    matmul(a, b, out, [](auto total) { return total + 0; });
    // By Freivalds' method, whose time grows only with the matrices' size.
    const auto weights = random_numbers<double>(columns, 1, 1000);
    const auto times = [](const auto& matrix, const std::vector<double>& vector) {
        const auto elements = matrix.to_vector();
        return plain_product(std::vector<double>(elements.begin(), elements.end()), vector, 1,
                             matrix.size() / vector.size(), vector.size(), 1);
    };
    CHECK_SAME(times(out, weights), times(a, times(b, weights)));
}

TEST_CASE("large tiles, padded factors and split sums, with each kind of matrix instruction") {
    if (test_devices().front().route() == Route::evaluator) {
        const Device older = evaluator_with(MatrixInstructions::by_subgroups),
                     hopper = evaluator_with(MatrixInstructions::with_boxes);
        check_product<bfloat16>(hopper, 248, 328, 256, false, false);
        check_product<half>(hopper, 120, 200, 248, true, true);
        check_product<half>(evaluator_with(MatrixInstructions::by_squads), 120, 200, 248, false, true);
        check_product<half>(older, 120, 136, 248, true, false);
        check_product<double>(older, 120, 72, 250, false, true);
        check_product<float>(older, 5, 3001, 7, false, false);
    }
    on_each_device([](Device device) {
        if (device.route() == Route::evaluator) return;
        for (const bool turns : {false, true}) {
            check_product<float>(device, 1, 3001, 515, false, turns);
            check_product<float>(device, 9, 20'003, 20, turns, !turns);
            check_product<bfloat16>(device, 517, 301, 603, turns, false);
        }
        if (!device.is_gpu()) return;
        for (const bool turns : {false, true}) {
            check_product<float>(device, 1530, 72, 2800, turns, turns);
            check_product<double>(device, 1530, 71, 1400, turns, !turns);
            check_product<bfloat16>(device, 1528, 456, 2800, turns, turns);
            check_product<half>(device, 1531, 333, 1399, turns, !turns);
            check_product<bfloat16>(device, 128, 40'000, 256, turns, false);
        }
    });
}

TEST_CASE("a layer's bias and residual reach each result") {
    on_each_device(
        [](Device device) {
            if (is_opencl(device) && !device.is_gpu()) return;
            const bool is_small = device.route() == Route::evaluator;
            const std::size_t batch = 2, rows = is_small ? 250 : 2100, depth = is_small ? 136 : 712,
                              columns = is_small ? 248 : 1208;
            const auto a = reshape(whole_numbers<bfloat16>(batch * rows * depth, 1, device), {batch, rows, depth}),
                       b = reshape(whole_numbers<bfloat16>(batch * depth * columns, 2, device),
                                   {batch, depth, columns});
            const auto residual =
                reshape(whole_numbers<half>(batch * rows * columns, 3, device), {batch, rows, columns});
            const Buffer<float> bias = whole_numbers<float>(columns, 4, device);
            Buffer<double> plain(residual.size(), device);
            matmul(a, b, plain);
            Buffer<float> out(residual.size(), device);
            matmul(a, b, out, [&](auto total, Index k, Index row, Index column) {
                return max(total + bias[column], 0) + residual(k, row, column);
            });
            CHECK_SAME(
                out.to_vector(),
                cast<float>(max(reshape(plain, residual.shape()) + bias, 0) + cast<float>(residual)).to_vector());
        },
        test_devices().front().route() == Route::evaluator ? std::vector{evaluator_with(MatrixInstructions::with_boxes)}
                                                           : test_devices());
}

TEST_CASE("a warm product is not traced, though it take several launches") {
    on_each_device([](Device device) {
        for (const std::size_t depth : {114U, 700U, 3001U}) {
            const auto b = full({depth, 9}, bfloat16(1.0F), device);
            const auto out = zeros<float>({5, 9}, device);
            const auto other = full({5, depth}, bfloat16(2.0F), device);
            matmul(full({5, depth}, bfloat16(1.0F), device), b, out);
            const auto before = stats().traces;
            matmul(other, b, out);
            CHECK(stats().traces == before);
            CHECK(out.to_vector() == std::vector(45, 2.0F * static_cast<float>(depth)));
        }
    });
}

TEST_CASE("a product that splits its sums has the same bits at each run") {
    on_each_device([](Device device) {
        if (device.route() == Route::evaluator || backend_of(device).capabilities.compute_units == 1) return;
        const auto a = eval_shaped(reshape(Buffer<float>(normal<float>(24 * 100'000, 1), device), {24, -1}));
        const auto before = stats().launches;
        const ShapedSpan<float> product = matmul(a, transposed(a));
        if (!device.is_gpu()) CHECK(stats().launches - before == 2);
        const std::vector<float> first = product.to_vector();
        for (int run = 0; run < 10; ++run) CHECK_SAME(matmul(a, transposed(a)).to_vector(), first);
    });
}

TEST_CASE_TEMPLATE("products of 1,000 sizes compile at most 20 kernels", T, float, bfloat16) {
    on_each_device([](Device device) {
        if (device.route() == Route::evaluator || (is_opencl(device) && !device.is_gpu())) return;
        const double largest = device.is_gpu() ? 8192 : 400;
        Buffer<T> x(static_cast<std::size_t>(largest * largest), T(1.0F), device), out(x.size(), device);
        std::mt19937 random(1);
        const auto side = [&] {
            return static_cast<std::size_t>(std::pow(largest, std::generate_canonical<double, 32>(random)));
        };
        const auto before = stats().compiles;
        for (int k = 0; k < 1000; ++k) {
            const std::size_t step = k % 2 == 0 ? 1 : 8, rows = side(), depth = detail::round_up(side(), step),
                              columns = detail::round_up(side(), step);
            matmul(reshape(x.slice(0, rows * depth), {rows, depth}),
                   reshape(x.slice(0, depth * columns), {depth, columns}), out.slice(0, rows * columns));
            if (k % 50 == 0) CHECK(float{out.get(rows * columns - 1)} == float{T(static_cast<float>(depth))});
        }
        CHECK(stats().compiles - before <= 20);
    });
}

TEST_CASE("a functor that writes to a factor spoils no total") {
    on_each_device([](Device device) {
        const ShapedSpan<float> a = full({70, 70}, 1.0F, device), out = zeros<float>({70, 70}, device);
        matmul(a, a, out, [&](auto total, Index row, Index column) { return a(row, column) = total; });
        CHECK(all_of(out == 70 && a == 70));
    });
}

}  // namespace
}  // namespace kiln::test
