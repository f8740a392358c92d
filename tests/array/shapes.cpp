#include "tests/support/inputs.hpp"

#include <cmath>

namespace kiln::test {
namespace {

/// A table of `f(row, column)`.
template <class F>
Ints table(int rows, int columns, const F& f) {
    return tabulate(std::size_t(rows) * std::size_t(columns),
                    [&](std::int64_t i) -> int { return f(int(i) / columns, int(i) % columns); });
}

TEST_CASE("views and broadcasting fuse into one launch") {
    for (const auto& size : {std::pair{4, 6}, std::pair{37, 53}, std::pair{64, 16}}) {
        const int rows = size.first, columns = size.second;
        const auto at = [&](int y, int x) { return y * columns + x; };
        on_each_device(
            [&](Device device) {
                const Buffer<int> x(iota<int>(rows * columns), device), row(iota<int>(columns) * 1000, device);
                const auto m = reshape(x, {rows, columns});
                const auto check = [&](const auto& view, const Shape& shape, const auto& element) {
                    CHECK(view.shape() == shape);
                    const Stats before = stats();
                    CHECK_SAME(eval(view).to_vector(), table(int(shape.size() / shape[shape.rank() - 1]),
                                                             int(shape[shape.rank() - 1]), element));
                    CHECK(stats().launches - before.launches == 1);
                };
                check(transposed(m), {columns, rows}, [&](int y, int c) { return at(c, y); });
                check(transposed(m + 1), {columns, rows}, [&](int y, int c) { return at(c, y) + 1; });
                check(sliced(m, Slice{1, 2}), {2, columns}, [&](int y, int c) { return at(y + 1, c); });
                check(sliced(m, Slice{.step = 2}, Slice{.offset = 1}), {(rows + 1) / 2, columns - 1},
                      [&](int y, int c) { return at(2 * y, c + 1); });
                check(sliced(transposed(m), Slice{5, 2, -3}, Slice{2}), {2, rows - 2},
                      [&](int y, int c) { return at(c + 2, 5 - 3 * y); });
                check(sliced(m, Slice{}, 3), {rows}, [&](int, int c) { return at(c, 3); });
                check(m + row * 2 + reshape(iota<int>(rows), {rows, 1}) * scalar(x.slice(3, 1)), {rows, columns},
                      [&](int y, int c) { return at(y, c) + 2000 * c + 3 * y; });
                check(broadcast_to(row, {2, columns}), {2, columns}, [&](int, int c) { return 1000 * c; });
                check(reshape(transposed(m), {rows, columns}), {rows, columns},
                      [&](int y, int c) { return at(at(y, c) % rows, at(y, c) / rows); });
                CHECK(sum(sliced(m, Slice{}, 0)) == columns * rows * (rows - 1) / 2);
            },
            test_devices_and_widths());
    }
}

TEST_CASE("a transposed view is read in blocks, whatever the lengths of the axes, and in place too") {
    std::vector<Device> devices = test_devices_and_widths();
    devices.push_back(portable_gpu());
    for (const auto& [outer, rows, columns] : {std::array{1, 70, 70}, {3, 67, 84}, {2, 3, 2801}, {1, 129, 131}})
        on_each_device(
            [outer = outer, rows = rows, columns = columns](Device device) {
                Buffer<int> x(iota<int>(outer * rows * columns), device), copy(x.size(), device);
                const auto m = reshape(x, {outer, rows, columns});
                m = store(copy, m * 10'000) + transposed(reshape(x, {outer, columns, rows}), {0, 2, 1});
                CHECK_SAME(copy.to_vector(), table(1, int(x.size()), [](int, int i) { return i * 10'000; }));
                CHECK_SAME(x.to_vector(), table(outer * rows, columns, [&](int y, int c) {
                               return (y * columns + c) * 10'000 + (y / rows * columns + c) * rows + y % rows;
                           }));
            },
            devices);
}

TEST_CASE("three axes permute, and views of more than 2^32 elements find the right ones") {
    on_each_device([](Device device) {
        const Plan there{.queue = device.queue()};
        CHECK_SAME(eval(transposed(reshape(iota<int>(12), {2, 3, 2}), {1, 2, 0}), there).to_vector(),
                   {0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11});
        for (const std::int64_t side : {23'170, 100'003}) {
            const auto m = reshape(iota<std::int64_t>(side * side), {side, side});
            CHECK_SAME(eval(sliced(transposed(m) + shifted(m, {1, -1}, Boundary::mirror), side - 1,
                                   Slice{std::size_t(side) - 2}),
                            there)
                           .to_vector(),
                       {(side - 2) * side + side - 1 + side * side - 3, side * side - 1 + side * side - 2});
        }
    });
}

TEST_CASE("a view of a buffer can be assigned to, from what the buffer held before") {
    on_each_device([](Device device) {
        Buffer<int> x(iota<int>(9), device);
        const auto m = reshape(x, {3, 3});
        assign(m, transposed(m));
        CHECK_SAME(x.to_vector(), {0, 3, 6, 1, 4, 7, 2, 5, 8});
        sliced(m, Slice{}, 1) = sliced(m, 0);
        sliced(m, Slice{.step = 2}, Slice{.step = 2}) += iota<int>(2) * 10;
        CHECK_SAME(x.to_vector(), {0, 0, 16, 1, 3, 7, 2, 6, 18});
        fill(sliced(x, Slice{.step = 4}), -1);
        sort(sliced(m, 2), std::greater<>{});
        CHECK_SAME(x.to_vector(), {-1, 0, 16, 1, -1, 7, 6, 2, -1});
        transposed(m) = iota<int>(9);
        CHECK_SAME(x.to_vector(), {0, 3, 6, 1, 4, 7, 2, 5, 8});
    });
}

TEST_CASE("a shifted view follows its boundary rule, however far it goes") {
    constexpr int rows = 5, columns = 43;
    const auto wrap = [](int i, int n) { return (i % n + n) % n; };
    const auto mirror = [&](int i, int n) { return std::min(wrap(i, 2 * n), 2 * n - 1 - wrap(i, 2 * n)); };
    const auto nearest = [](int i, int n) { return std::clamp(i, 0, n - 1); };
    on_each_device(
        [&](Device device) {
            const Buffer<int> x(iota<int>(rows * columns), device);
            const auto m = reshape(x, {rows, columns});
            for (const auto& shift : {std::pair{0, 1}, std::pair{-1, 0}, std::pair{2, -3}, std::pair{-17, 100}}) {
                const int dy = shift.first, dx = shift.second;
                const auto check = [&](Boundary rule, const auto& place) {
                    CHECK_SAME(eval(shifted(m, {dy, dx}, rule)).to_vector(), table(rows, columns, [&](int y, int c) {
                                   return place(y + dy, rows) * columns + place(c + dx, columns);
                               }));
                };
                check(Boundary::wrap, wrap);
                check(Boundary::mirror, mirror);
                check(Boundary::clamp, nearest);
                CHECK_SAME(eval(shifted(m, {dy, dx}, -1)).to_vector(), table(rows, columns, [&](int y, int c) {
                               return nearest(y + dy, rows) == y + dy && nearest(c + dx, columns) == c + dx
                                          ? (y + dy) * columns + c + dx
                                          : -1;
                           }));
            }
            Buffer<float> line({1, 2, 4}, device);
            line = shifted(line, -1, 0) + shifted(line, 1, Boundary::mirror);
            CHECK_SAME(line.to_vector(), {2, 5, 6});
        },
        test_devices_and_widths());
}

// The host guesses one row for all lanes, from a lane that may sit out and hold any index.
TEST_CASE("a shifted view is right in whatever order its elements are asked for") {
    on_each_device(
        [](Device device) {
            for (const int columns : {1, 7, 16, 43}) {
                CAPTURE(columns);
                const int rows = 7, size = 2 * rows * columns;
                const Buffer<int> x(iota<int>(size), device);
                const auto above = shifted(reshape(x, {2, rows, columns}), {0, -1, 0}, Boundary::clamp);
                const auto plain = [&](std::int64_t i) {
                    return static_cast<int>(i / columns % rows == 0 ? i : i - columns);
                };
                const auto check = [&](const auto& view, const auto& place) {
                    CHECK_SAME(eval(view).to_vector(),
                               tabulate(std::size_t(size), [&](std::int64_t i) { return plain(place(i)); }));
                };
                check(above, std::identity{});
                check(reversed(above), [&](std::int64_t i) { return size - 1 - i; });
                check(gather(above, iota<int>(size) * 5 % size), [&](std::int64_t i) { return i * 5 % size; });

                const auto flat = reshape(above, {size});
                Buffer<int> out(x.size(), device);
                parallel_for(size + 3, [&](Index i) { if_(i >= 3, [&] { out[i - 3] = flat(i - 3); }); });
                check(out, std::identity{});
            }
        },
        test_devices_and_widths());
}

TEST_CASE("a kernel indexes a view by its axes") {
    check_everywhere(table(3, 20, [](int y, int x) { return 100 * (x * 3 + y) + y * 20 + x + 1; }), [](Device device) {
        const Buffer<int> source(iota<int>(60), device);
        Buffer<int> out(60, device);
        const ShapedSpan<const int> turned = transposed(reshape(source, {20, 3}));
        const ShapedSpan<int> image = reshape(out, {3, 20});
        const auto computed = reshape(source + 1, {3, 20});
        parallel_for(Range{20, 3}, [&](Index x, Index y) { image(y, x) = 100 * turned(y, x) + computed(y, x); });
        CHECK_ERROR(TraceError, "an index for each axis, not 1", parallel_for(1, [&](Index i) { image(i) = 0; }));
        return out.to_vector();
    });
}

void check_axis(const Shape& shape, std::size_t axis, const Plan& plan = {}) {
    INFO("shape ", to_string(shape), ", axis ", axis);
    constexpr std::uint64_t init = std::uint64_t{3} << 32 | 5;
    const auto functions = random_functions(shape.size());
    std::size_t inner = 1;
    for (std::size_t later = axis + 1; later < shape.rank(); ++later) inner *= shape[later];
    const std::size_t length = shape[axis], lines = detail::without_axis(shape, Axis{axis}).size();
    std::vector<std::uint64_t> totals(lines, init), before(functions.size()), through(functions.size());
    std::vector<std::int64_t> least(lines);
    for (std::size_t line = 0; line < lines; ++line) {
        const auto at = [&](std::size_t j) { return (line / inner * length + j) * inner + line % inner; };
        for (std::size_t j = 0; j < length; ++j) {
            before[at(j)] = std::exchange(totals[line], compose(totals[line], functions[at(j)]));
            through[at(j)] = j == 0 ? functions[at(0)] : compose(through[at(j - 1)], functions[at(j)]);
            if (functions[at(j)] % 50 < functions[at(std::size_t(least[line]))] % 50) least[line] = std::int64_t(j);
        }
    }
    on_each_device([&](Device device) {
        if (device.route() == Route::evaluator && shape.size() > 10'000) return;
        const Guarded<std::uint64_t> x(functions, device, length % 2), out(functions, device);
        const auto m = reshape(x.span, shape);
        const auto reduced = reduce(m, Axis{axis}, init, compose, plan);
        CHECK(reduced.shape() == detail::without_axis(shape, Axis{axis}));
        CHECK_SAME(eval(reduced).to_vector(), totals);
        CHECK_SAME(eval(min_element(m % 50U, Axis{axis}, plan)).to_vector(), least);
        exclusive_scan(m, Axis{axis}, out.span, init, compose, plan);
        CHECK_SAME(out.span.to_vector(), before);
        inclusive_scan(m, Axis{axis}, m, compose, plan);
        CHECK_SAME(x.span.to_vector(), through);
    });
}

TEST_CASE("reduce, scan and min_element work along each axis, in order") {
    for (const Shape& shape : {Shape{0, 3}, Shape{1}, Shape{5, 3}, Shape{33, 64}, Shape{3, 35, 17}, Shape{2, 4099},
                               Shape{1100, 2}, Shape{3, 70'001}, Shape{300, 1000}})
        for (std::size_t axis = 0; axis < shape.rank(); ++axis) check_axis(shape, axis);
    for (const std::size_t axis : {0U, 1U}) check_axis({35, 131}, axis, odd_plans[1]);
}

TEST_CASE("sums along an axis widen, stay accurate, and broadcast back") {
    on_each_device([](Device device) {
        const Buffer<float> x({1, NAN, 3, 8, 6, 4}, device);
        const auto m = reshape(x, {2, 3});
        CHECK_SAME(eval(max_element(m, Axis{1})).to_vector(), {2, 0});
        CHECK_SAME(eval(m - reshape(sum(m, Axis{1}), {2, 1}) / 3).to_vector(), {NAN, NAN, NAN, 2, 0, -2});
        CHECK_SAME(eval(sum(reshape(repeat(std::uint8_t{200}, 600), {300, 2}), Axis{0}, {.queue = device.queue()}))
                       .to_vector(),
                   {60'000, 60'000});
        if (device.route() == Route::evaluator) return;
        Buffer<float> totals(2, device);
        reduce_into(totals, reshape(repeat(0.1F, 1 << 25), {1 << 24, 2}), Axis{0}, 0.0F);
        CHECK(totals.get(1) == doctest::Approx(0.1 * (1 << 24)).epsilon(2e-6));
    });
}

TEST_CASE("shapes that do not fit are a LaunchError") {
    Buffer<int> x(6, evaluator_device());
    const auto m = reshape(x, {2, 3});
    CHECK_ERROR(LaunchError, "6 elements cannot take the shape {4, 2}", reshape(x, {4, 2}));
    CHECK_ERROR(LaunchError, "cannot be negative", reshape(x, {-2, -3}));
    CHECK_ERROR(LaunchError, "2^62 elements", reshape(x, {1L << 40, 1L << 40}));
    CHECK_ERROR(LaunchError, "{2, 3} and {3, 2} do not broadcast", x = m + transposed(m));
    CHECK_ERROR(LaunchError, "do not broadcast", m = transposed(m) + 1);
    CHECK_ERROR(LaunchError, "{2, 3} does not broadcast to {3}", sliced(m, 0) = m + 1);
    CHECK_ERROR(LaunchError, "has no axis 2", sum(m, Axis{2}));
    CHECK_ERROR(LaunchError, "has no axis 2", sliced(m, 0, 0, 0));
    CHECK_ERROR(LaunchError, "would leave axis 1", sliced(m, 0, Slice{1, 2, 2}));
    CHECK_ERROR(LaunchError, "would leave axis 0", sliced(m, 2));
    CHECK_ERROR(LaunchError, "a step cannot be 0", sliced(m, Slice{.step = 0}));
    CHECK_ERROR(LaunchError, "does not name each axis", transposed(m, {1, 1}));
    CHECK_ERROR(LaunchError, "a distance for each axis", shifted(m, 1, Boundary::wrap));
    const Buffer<int> five(5, x.device());
    const Span<int> part = x.slice(0, 4);
    CHECK_ERROR(LaunchError, this_line(), x = five + x);
    CHECK_ERROR(LaunchError, this_line(), part = five + 1);
    CHECK_ERROR(LaunchError, this_line(), m = five + 1);
    CHECK_ERROR(LaunchError, this_line(), m *= transposed(m));
    CHECK_ERROR(LaunchError, this_line(), sum(five * m));
    CHECK_ERROR(LaunchError, this_line(), inclusive_scan(five, x));
    CHECK_ERROR(LaunchError, this_line(), reshape(five, {2, 2}));
    CHECK_ERROR(LaunchError, this_line(), mean(m, KeepAxis{2}));
    CHECK_ERROR(LaunchError, this_line(), concatenate(Axis{0}, m, five));
    CHECK_ERROR(LaunchError, this_line(), matmul(cast<float>(m), cast<float>(m)));
    CHECK_ERROR(LaunchError, "only one length may be -1", reshape(x, {-1, -1}));
    CHECK_ERROR(LaunchError, "no one length in the place of -1", reshape(x, {-1, 4}));
    CHECK_ERROR(LaunchError, "has no axis -3", sum(m, Axis{-3}));
    CHECK_ERROR(LaunchError, "index -3 would leave axis 0", sliced(m, -3));
}

}  // namespace
}  // namespace kiln::test
