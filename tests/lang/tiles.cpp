#include "tests/support/inputs.hpp"

namespace kiln::test {
namespace {

/// Small whole numbers, so that every order of their sums gives one result.
struct Matrix {
    Matrix(std::size_t row_count, std::size_t column_count, unsigned seed)
        : rows(row_count), columns(column_count), numbers(random_numbers<float>(rows * columns, -3, 3, seed)) {}

    /// Zero outside.
    float operator()(std::int64_t y, std::int64_t x) const {
        const auto row = static_cast<std::size_t>(y), column = static_cast<std::size_t>(x);
        return row < rows && column < columns ? numbers[row * columns + column] : 0;
    }

    template <class T = float>
    ShapedSpan<T> on(Device device, bool lies_transposed = false) const {
        const auto stored = eval_shaped(reshape(cast<T>(Buffer<float>(numbers, device)), {rows, columns}));
        return lies_transposed ? transposed(eval_shaped(transposed(stored))) : stored;
    }

    std::size_t rows, columns;
    std::vector<float> numbers;
};

template <class F>
std::vector<float> table(std::int64_t rows, std::int64_t columns, const F& f) {
    return tabulate(static_cast<std::size_t>(rows * columns),
                    [&](std::int64_t i) { return static_cast<float>(f(i / columns, i % columns)); });
}

template <class F>
float total_of(std::int64_t count, const F& term) {
    float total = 0;
    for (std::int64_t k = 0; k < count; ++k) total += term(k);
    return total;
}

struct ProductCase {
    std::int64_t rows, depth, columns;
    std::size_t group;
    bool is_a_transposed = false, is_b_transposed = false;
};

template <class T, std::size_t Rows, std::size_t Depth, std::size_t Columns>
void check_product(const ProductCase& sizes, const std::vector<Device>& devices) {
    const auto rows = static_cast<std::size_t>(sizes.rows), depth = static_cast<std::size_t>(sizes.depth),
               columns = static_cast<std::size_t>(sizes.columns);
    INFO(rows, " x ", depth, " x ", columns, " in tiles of ", Rows, " x ", Depth, " x ", Columns);
    const Matrix left(rows, depth, 1), right(depth, columns, 2);
    const auto expected = table(sizes.rows, sizes.columns, [&](auto y, auto x) {
        return std::max(total_of(sizes.depth, [&](auto k) { return left(y, k) * right(k, x); }), 0.0F);
    });
    const auto run = [&](Device device) {
        const auto a = left.on<T>(device, sizes.is_a_transposed), b = right.on<T>(device, sizes.is_b_transposed);
        const auto c = full({rows, columns}, -1.0F, device);
        launch(Grid{.groups = {(columns + Columns - 1) / Columns, (rows + Rows - 1) / Rows}, .group = sizes.group},
               [&] {
                   Tile<detail::Working<T>, Rows, Columns> total;
                   for (const Index k : range(0, depth, Depth))
                       total += matmul(load_tile<Rows, Depth>(a, group_id(1) * Rows, k),
                                       load_tile<Depth, Columns>(b, k, group_id(0) * Columns));
                   store_tile(c, group_id(1) * Rows, group_id(0) * Columns, max(total, 0));
               });
        return c.to_vector();
    };
    check_everywhere(expected, run, devices);
}

TEST_CASE("the short tiled product is right at its edges, with each kind of matrix instruction and without") {
    const std::vector<Device> devices = devices_and_matrix_evaluators();
    check_product<bfloat16, 128, 64, 128>({136, 200, 128, 256}, devices);
    check_product<half, 64, 128, 128>({64, 256, 131, 128, true, false}, devices);
    check_product<bfloat16, 64, 64, 64>({72, 136, 64, 128, true, true}, devices);
    check_product<half, 32, 48, 96>({33, 152, 104, 64, false, true}, devices);
    check_product<float, 32, 16, 64>({40, 84, 68, 64}, devices);
    check_product<float, 16, 8, 32>({20, 24, 32, 32, true, true}, devices);
    check_product<double, 32, 16, 32>({34, 50, 32, 64}, devices);
    check_product<int, 5, 3, 7>({11, 10, 9, 6}, devices);
}

TEST_CASE("factors that do not fit in shared memory together are multiplied in slabs") {
    check_product<float, 16, 500, 24>({16, 500, 24, 64}, {test_devices().front(), portable_gpu()});
}

TEST_CASE("computed tiles are factors too, and a product feeds the next one") {
    const Matrix left(64, 64, 1), right(128, 64, 2);
    const auto first = [&](auto y, auto x) {
        return std::clamp(total_of(64, [&](auto k) { return 2 * left(y, k) * right(x, k); }), -4.0F, 4.0F);
    };
    const auto scores = table(64, 128, first);
    const auto expected = table(64, 64, [&](auto y, auto x) {
        return 1 + total_of(128, [&](auto k) { return scores[static_cast<std::size_t>(y * 128 + k)] * -right(k, x); });
    });
    for (const std::size_t group : {128U, 256U}) {
        const auto run = [&](Device device) {
            const auto a = left.on<bfloat16>(device), b = right.on<bfloat16>(device);
            const auto out = zeros<float>({64, 64}, device);
            launch(Grid{.group = group}, [&] {
                auto doubled = load_tile<64, 64>(a, 0, 0);
                doubled *= 2;
                const auto other = load_tile<128, 64>(b, 0, 0);
                const auto product = cast<bfloat16>(clamp(matmul(doubled, transposed(other)), -4, 4));
                store_tile(out, 0, 0, matmul(product, -other) + Tile<float, 64, 64>(1));
            });
            return out.to_vector();
        };
        check_everywhere(expected, run, devices_and_matrix_evaluators());
    }
}

TEST_CASE("a tile is a variable, takes operators and math, and stretches a side of 1, in any group") {
    const Matrix x(5, 7, 1), row(1, 7, 2), column(5, 1, 3);
    const auto expected = table(5, 7, [&](auto i, auto j) {
        const float start = x(i, j), changed = start + 3 * row(0, j) - column(i, 0);
        return (i < j && start != 0 ? std::abs(changed) : static_cast<float>(j % 3)) * 2 + start + row(0, j);
    });
    for (const Range group : {Range{1}, Range{7}, Range{8, 4}, Range{96}}) {
        const auto run = [&](Device device) {
            const auto a = x.on(device), b = row.on(device), c = column.on(device), out = zeros<float>({5, 7}, device);
            launch(Grid{.group = group}, [&] {
                auto tile = load_tile<5, 7>(a, 0, 0);
                const auto start = tile;
                for (const Index k : range(3)) {
                    tile += load_tile<1, 7>(b, 0, 0);
                    if_(k == 1, [&] { tile = tile - load_tile<5, 1>(c, 0, 0); });
                }
                const auto chosen =
                    select(row_numbers(tile) < column_numbers(tile) && start != 0, abs(tile), column_numbers(tile) % 3);
                store_tile(out, 0, 0,
                           chosen * 2 + map([&](auto v, auto j) { return v + b(0, j); }, start, column_numbers(tile)));
            });
            return out.to_vector();
        };
        check_everywhere(expected, run, test_devices_and_widths());
    }
}

template <std::size_t Rows, std::size_t Columns, bool HasProduct = false>
void check_lines(std::size_t group, const std::vector<Device>& devices) {
    INFO(Rows, " x ", Columns, " in groups of ", group);
    constexpr std::int64_t rows = Rows, columns = Columns;
    const Matrix x(Rows, Columns, 1);
    const auto expected = table(columns, rows, [&](auto j, auto i) {
        float largest = -9, least = 9;
        for (std::int64_t k = 0; k < columns; ++k) largest = std::max(largest, x(i, k));
        for (std::int64_t k = 0; k < rows; ++k) least = std::min(least, x(k, j));
        const float down = total_of(rows, [&](auto k) { return x(k, j); }),
                    along = total_of(columns, [&](auto k) { return x(i, k); });
        return x(i, j) + 7 * largest + 49 * least + 3 * down + 5 * along + 11 * x(i, columns - 1) + 100 + down;
    });
    const auto run = [&](Device device) {
        const auto a = x.on<half>(device);
        const auto out = zeros<float>({Columns, Rows}, device);
        launch(Grid{.group = group}, [&] {
            Tile<float, Rows, Columns> tile = load_tile<Rows, Columns>(a, 0, 0);
            // This adds zeros, and gives the kernel the arrangement of the matrix instructions.
            if constexpr (HasProduct) tile += matmul(load_tile<Rows, 64>(a, Rows, 0), load_tile<64, Columns>(a, 0, 0));
            const Tile<float, Rows, 1> largest = max(tile, KeepAxis{-1});
            const auto last = reduce(tile, KeepAxis{1}, 0.0F, [](auto, auto right) { return right; });
            store_tile(out, 0, 0,
                       transposed(tile + 7 * largest + 49 * min(tile, KeepAxis{0}) + 3 * sum(tile, KeepAxis{0}) +
                                  round(5 * Columns * mean(tile, KeepAxis{1})) + 11 * last +
                                  reduce(tile, KeepAxis{0}, 100.0F)));
        });
        return out.to_vector();
    };
    check_everywhere(expected, run, devices);
}

TEST_CASE("tiles are reduced along either axis, in order where that matters, and transposed") {
    check_lines<3, 5>(64, test_devices_and_widths());
    check_lines<37, 21>(24, test_devices());
    check_lines<1, 100>(32, test_devices());
    check_lines<104, 100>(128, test_devices());
    check_lines<64, 64, true>(128, devices_and_matrix_evaluators());
    check_lines<16, 64, true>(128, devices_and_matrix_evaluators());
}

TEST_CASE("a tile that lies anywhere reads zeros outside its array, and stores nothing there") {
    const Matrix x(24, 40, 1), identity = [] {
        Matrix one(16, 16, 1);
        one.numbers = table(16, 16, [](auto i, auto j) { return i == j; });
        return one;
    }();
    constexpr std::int64_t far = std::numeric_limits<std::int64_t>::max();
    on_each_device(
        [&](Device device) {
            const auto a = x.on<bfloat16>(device), unit = identity.on<bfloat16>(device);
            const auto both = zeros<float>({2, 16, 16}, device), out = zeros<float>({24, 40}, device);
            const Kernel kernel{[&](Index top, Index left) {
                store_tile(both, 0, 0, 0, load_tile<16, 16>(a, top, left));
                store_tile(both, 1, 0, 0, matmul(load_tile<16, 16>(a, top, left), load_tile<16, 16>(unit, 0, 0)));
                store_tile(out, top, left, Tile<int, 16, 16>(1));
            }};
            for (const auto& corner : std::vector<std::array<std::int64_t, 2>>{
                     {8, 24}, {3, 5}, {-4, -8}, {-3, -3}, {20, 32}, {24, 0}, {0, -16}, {far, 0}, {8, -far - 1}}) {
                const std::int64_t top = corner[0], left = corner[1], y = std::clamp<std::int64_t>(top, -99, 99),
                                   k = std::clamp<std::int64_t>(left, -99, 99);
                INFO(top, ", ", left);
                out = 0;
                launch(Grid{.group = 32}, kernel, top, left);
                CHECK_SAME(both.to_vector(), table(32, 16, [&](auto i, auto j) { return x(y + i % 16, k + j); }));
                CHECK_SAME(out.to_vector(),
                           table(24, 40, [&](auto i, auto j) { return i >= y && i < y + 16 && j >= k && j < k + 16; }));
            }
        },
        devices_and_matrix_evaluators());
}

TEST_CASE("tiles come from expressions and any views, and leading indices choose a matrix") {
    const Matrix x(12, 10, 1);
    const auto expected = table(10, 12, [&](auto j, auto i) {
        const auto flat = (j * 12 + i);
        return 2 * x(flat % 12, flat / 12) + (i < 6 ? x(2 * i + 1, 9 - j) : 0) + (i < 4 ? x(8 + i, j) : 0);
    });
    check_everywhere(expected, [&](Device device) {
        const auto a = x.on(device), out = zeros<float>({12, 10}, device), turned = zeros<float>({12, 10}, device);
        launch(Grid{.group = 32}, [&] {
            const auto strided = sliced(a, Slice{.offset = 1, .step = 2}, Slice{.step = -1}),
                       stack = reshape(a, {3, 4, 10});
            store_tile(transposed(out), 0, 0,
                       load_tile<10, 12>(transposed(a) * 2, 0, 0) +
                           transposed(load_tile<12, 10>(strided, 0, 0) + load_tile<12, 10>(stack, 2, 0, 0) +
                                      load_tile<12, 10>(stack, 3, 0, 0) + load_tile<12, 10>(stack, -1, 0, 0)));
            store_tile(reshape(transposed(turned), {6, 20}), 0, 0,
                       load_tile<6, 20>(reshape(transposed(out), {6, 20}), 0, 0));
        });
        return transposed(turned).to_vector();
    });
}

TEST_CASE("a loop fetches only the tiles that its later trips will ask for") {
    const Matrix x(16, 96, 1);
    const auto square = [&](std::int64_t y, std::int64_t z, std::int64_t left) {
        return total_of(16, [&](auto k) { return x(y, left + k) * x(z, left + k); });
    };
    on_each_device(
        [&](Device device) {
            const auto a = x.on<half>(device);
            const auto out = zeros<float>({16, 16}, device);
            const Kernel kernel{[&](Index first, Index end, Index step, Index stop) {
                const auto square_at = [&](const Index& left) {
                    const auto tile = load_tile<16, 16>(a, 0, left);
                    return matmul(tile, transposed(tile));
                };
                Tile<float, 16, 16> total;
                for (const Index again : range(2))
                    for (const Index left : range(first, end, step)) total += square_at(left + 16 * again);
                Index moved = 0;
                for (const Index k : range(4)) {
                    total += square_at(moved);
                    moved += 8 * k;
                    if_(k == stop, [] { break_(); });
                }
                store_tile(out, 0, 0, total);
            }};
            for (const auto& loop : std::vector<std::array<std::int64_t, 4>>{
                     {0, 0, 16, 0}, {0, 16, 16, 1}, {0, 80, 16, 9}, {64, -16, -24, 2}}) {
                launch(Grid{.group = 32}, kernel, loop[0], loop[1], loop[2], loop[3]);
                CHECK_SAME(out.to_vector(), table(16, 16, [&](auto y, auto z) {
                               float total = 0;
                               for (std::int64_t left = loop[0]; loop[2] > 0 ? left < loop[1] : left > loop[1];
                                    left += loop[2])
                                   total += square(y, z, left) + square(y, z, left + 16);
                               return total + total_of(std::min<std::int64_t>(loop[3] + 1, 4),
                                                       [&](auto k) { return square(y, z, 4 * k * (k - 1)); });
                           }));
            }
        },
        devices_and_matrix_evaluators());
}

TEST_CASE("a tile that a loop has stored is the one that its next trip loads") {
    const Matrix x(16, 16, 1);
    const auto expected = table(16, 64, [&](auto i, auto j) { return j / 16 % 2 == 0 ? x(i, j % 16) : x(j % 16, i); });
    const auto run = [&](Device device) {
        const auto all = zeros<half>({16, 64}, device);
        sliced(all, Slice{}, Slice{0, 16}) = x.on<half>(device);
        launch(Grid{.group = 32}, [&] {
            const Tile<half, 16, 16> nothing, unit = row_numbers(nothing) == column_numbers(nothing);
            for (const Index left : range(0, 48, 16))
                store_tile(all, 0, left + 16, matmul(transposed(load_tile<16, 16>(all, 0, left)), unit));
        });
        return cast<float>(all).to_vector();
    };
    check_everywhere(expected, run, devices_and_matrix_evaluators());
}

TEST_CASE("mistakes with tiles are named") {
    const auto a = zeros<float>({8, 8}, find_device("host"));
    const auto in_group = [](const auto& kernel) { launch(Grid{.group = 4}, kernel); };
    CHECK_ERROR(LaunchError, "needs a Grid", parallel_for(4, [&](Index) { store_tile(a, 0, 0, Tile<float, 2, 2>()); }));
    CHECK_ERROR(TraceError, "a tile of 2 x 3 does not fit one of 4 x 3",
                in_group([] { Tile<float, 2, 3>() + Tile<float, 4, 3>(); }));
    CHECK_ERROR(TraceError, "a tile of 1 x 3 does not fit one of 2 x 1",
                in_group([] { Tile<float, 2, 1>() = sum(Tile<float, 2, 3>(), KeepAxis{0}); }));
    CHECK_ERROR(TraceError, "cannot multiply a tile of 2 x 1 by one of 3 x 3",
                in_group([] { matmul(sum(Tile<float, 2, 3>(), KeepAxis{1}), Tile<float, 3, 3>()); }));
    CHECK_ERROR(TraceError, "no axis 2", in_group([] { sum(Tile<float, 2, 3>(), KeepAxis{2}); }));
    CHECK_ERROR(TraceError, "the shape {8, 8}, and got 3", in_group([&] { load_tile<2, 2>(a, 0, 0, 0); }));
    CHECK_ERROR(TraceError, "cannot be used in a Function",
                in_group([] { Function<void()>([] { Tile<float, 2, 2>(); })(); }));
    CHECK_ERROR(TraceError, "Use smaller tiles or larger groups",
                in_group([&] { store_tile(a, 0, 0, Tile<float, 512, 512>()); }));
    const auto checked = zeros<float>({8, 8}, evaluator_device());
    CHECK_ERROR(Error, "barrier",
                in_group([&] { if_(local_id() == 0, [&] { store_tile(checked, 0, 0, Tile<float, 2, 2>()); }); }));
    CHECK_ERROR(Error, "data race", launch(Grid{.groups = 2, .group = 4}, [&] {
                    store_tile(checked, group_id(), 0, load_tile<2, 2>(checked, 0, 0));
                }));
}

}  // namespace
}  // namespace kiln::test
