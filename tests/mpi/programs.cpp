// What whole programs call, on arrays that are spread along their first axis.
#include "ranks.hpp"
#include "tests/support/exact_sum.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

using Word = std::uint64_t;
using Complex = std::complex<float>;

bool is_slow() { return default_device().route() == Route::evaluator; }

/// For `compose`.
std::vector<Word> functions(std::size_t size) { return (uniform<Word>(size, 1) | Word{1} << 32).to_vector(); }

/// So many 8-byte elements are not copied to each rank, but asked for one by one.
std::size_t large() { return is_slow() ? 8300 : 400'003; }

template <class T>
void append(std::vector<T>& all, const auto& array) {
    std::ranges::copy(array.to_vector(), std::back_inserter(all));
}

std::vector<Shape> shapes() {
    return {{1, 5, 2}, {2, 1, 1}, {7, 3, 5}, {5, 0, 2}, is_slow() ? Shape{40, 3, 9} : Shape{1031, 17, 67}};
}

TEST_CASE("reductions and scans go along any axis") {
    for (const Shape& shape : shapes())
        for (const int axis : {0, 1, 2})
            for (const std::size_t grain : {std::size_t{1}, std::max(shape[1] * shape[2], std::size_t{1})}) {
                INFO(to_string(shape), " along ", axis, ", grain ", grain);
                check_against_one_device(
                    [&](auto make) {
                        const Word start = Word{7} << 32 | 5;
                        const auto x = reshape(make(functions(shape.size())), shape),
                                   out = reshape(make(std::vector<Word>(shape.size())), shape);
                        std::vector<Word> all = reduce(x, Axis{axis}, start, compose).to_vector();
                        inclusive_scan(x, Axis{axis}, out, compose);
                        append(all, out);
                        exclusive_scan(out, Axis{axis}, out, start, compose);
                        append(all, out);
                        append(all, x - sum(x, KeepAxis{axis}));
                        return all;
                    },
                    {.grain = grain});
            }
}

TEST_CASE_TEMPLATE("a reproducible sum has the same bits on any number of ranks", T, float, double) {
    std::mt19937 random(1);
    const Plan plan{.reproducible = true};
    for (const std::size_t rows : {0U, 2U, 1201U}) {
        const std::vector<T> terms = terms_that_cancel<T>(3 * rows, 3000, random);
        mpi::Array<T> x(terms), total(1);
        CHECK(bits_of(sum(x, plan)) == bits_of(exact_sum(terms)));
        launch(Recording{[&] { reduce_into(total, x, T{}, plan); }});
        CHECK(total.get(0) == exact_sum(terms));
        for (const int axis : {0, 1})
            check_against_one_device([&](auto make) {
                return reduce(reshape(make(terms), {rows, 3}), Axis{axis}, T{0.1F}, plan).to_vector();
            });
        if (rows == 0) continue;
        x.slice(0, 1) = repeat(T{INFINITY}, 1);
        CHECK(sum(x, plan) == INFINITY);
        x.slice(x.size() - 1, 1) = repeat(-T{INFINITY}, 1);
        CHECK(std::isnan(sum(x, plan)));
    }
}

TEST_CASE("a store over the input spoils none of a reproducible sum's many columns") {
    if (is_slow()) return;
    constexpr std::size_t columns = 8000;
    mpi::Array<double> x(iota<double>(2 * columns), {.grain = columns});
    const auto totals = sum(reshape(store(x, reversed(x)), {2, columns}), Axis{0}, {.reproducible = true});
    CHECK(all_of(totals == 3.0 * columns - 2 - 2 * iota<double>(columns)));
}

TEST_CASE("runs of keys and segments cross any number of blocks") {
    for (const std::size_t size : {std::size_t{1}, std::size_t{10}, large() / 4})
        for (const int longest : {2, 50, 1'000'000}) {
            INFO(size, " elements, runs of about ", longest);
            Ints keys = random_numbers<int>(size, 0, longest - 1), offsets{size > 1, size > 1};
            std::transform_inclusive_scan(keys.begin(), keys.end(), keys.begin(), std::plus{},
                                          [](int draw) { return int{draw == 0}; });
            for (std::size_t k = 2; k + 1 < size; ++k)
                if (keys[k] != keys[k - 1]) offsets.insert(offsets.end(), 1 + k % 2, int(k));
            offsets.push_back(std::max(int(size) - 1, offsets.back()));
            check_against_one_device([&](auto make) {
                auto own_keys = make(keys), firsts = make(Ints(size));
                auto x = make(functions(size)), out = make(std::vector<Word>(size)),
                     totals = make(std::vector<Word>(offsets.size() - 1));
                std::vector<Word> all{reduce_by_key(own_keys, x, firsts, out, compose)};
                append(all, out);
                append(all, firsts);
                inclusive_scan_by_key(own_keys, x, out, compose);
                append(all, out);
                exclusive_scan_by_key(own_keys, x, x, Word{3} << 32, compose);
                append(all, x);
                segmented_reduce(out, make(offsets), totals, Word{5} << 32, compose);
                append(all, totals);
                scatter_reduce(own_keys * 7 % 11, out, totals, compose);
                append(all, totals);
                all.push_back(unique(own_keys));
                append(all, own_keys);
                return all;
            });
        }
}

TEST_CASE("gather, scatter and views reach any index") {
    for (const std::size_t size : {std::size_t{6}, large() / 2 * 2}) {
        std::vector<std::int64_t> order = tabulate(size, [](std::int64_t k) { return k; });
        std::ranges::shuffle(order, std::mt19937(1));
        check_against_one_device([&](auto make) {
            const auto places = make(order);
            auto x = make(functions(size)), out = make(std::vector<Word>(size));
            std::vector<Word> all = gather(x, gather(places, places)).to_vector();
            scatter(x, places, out);
            x = reversed(x) + scalar(out.slice(size - 2, 1));
            scatter(x + 1U, places, x);
            append(all, x);
            sliced(out, Slice{.step = 2}) = x.slice(1, size / 2);
            append(all, out + reshape(transposed(reshape(x, {2, size / 2})), {size}));
            Buffer<Word> on_each(size), largest(3);
            scatter_if(x, places, x % 3U == 0U, on_each);
            top_k(x, largest);
            append(all, on_each);
            append(all, largest);
            sort(x);
            all.push_back(lower_bound(x, x.get(size / 3)));
            return all;
        });
    }
}

TEST_CASE("a rehearsal's made-up numbers fail no check, and a wrong index does") {
    const mpi::Array<std::int64_t> x = iota<std::int64_t>(large()) + 1;
    const auto positive = [](auto value) {
        check(value > 0, "it is positive");
        return value;
    };
    CHECK(sum(map(positive, reversed(x))) == sum(x));
    CHECK_ERROR(KernelFault, "out of bounds", sum(gather(x, x)));
}

TEST_CASE("convolutions need no halo, and use one that is wide enough") {
    const std::size_t height = is_slow() ? 9 : 1200, width = is_slow() ? 7 : 131;
    const Buffer<int> weights(random_numbers<int>(4));
    for (const mpi::Spread& spread :
         {mpi::Spread{}, {.halo = 2 * width, .grain = width}, {.halo = 2 * width}, {.halo = 3 * width}})
        for (const Boundary rule : {Boundary::wrap, Boundary::mirror})
            check_against_one_device(
                [&](auto make) {
                    const auto x = reshape(make(random_numbers<int>(height * width)), {height, width}),
                               out = reshape(make(Ints(height * width)), {height, width});
                    out = convolve(x, reshape(weights, {4, 1}), rule);
                    x = shifted(shifted(out, {1, -1}, rule), {1, 0}, 7) - shifted(out, {0, 2}, rule);
                    x = correlate(x, reshape(weights, {2, 2}), rule);
                    return x.to_vector();
                },
                spread);
}

TEST_CASE("a stencil computes its inside before it waits for its halos, if that reads none") {
    if (is_slow() || rank_count() == 1) return;
    const std::size_t width = 256, height = 300 * std::size_t(rank_count());
    const mpi::Spread spread{.halo = width, .grain = width};
    mpi::Array<int> u(iota<int>(width * height), spread), v(u.size(), spread);
    const auto from = reshape(u, {height, width}), to = reshape(v, {height, width});
    const auto launches_before_waiting = [](const auto& work) {
        const std::uint64_t before = stats().launches;
        work();
        return launches_at_last_wait() - before;
    };
    const auto above =
        eval(shifted(reshape(iota<int>(u.size()), {height, width}), {-1, 0}, Boundary::wrap)).to_vector();
    CHECK(launches_before_waiting([&] { to = shifted(from, {-1, 0}, Boundary::wrap); }) == 1);
    CHECK_SAME(v.to_vector(), above);
    to = 0;
    CHECK(launches_before_waiting([&] {
              parallel_for(Range{width, height},
                           [&](Index x, Index y) { to(y, x) = from((y + height - 1) % height, x); });
          }) == 1);
    CHECK_SAME(v.to_vector(), above);
    const std::size_t last_before = (mpi::offset(u) + u.size() - 1) % u.size();
    CHECK(launches_before_waiting(
              [&] { parallel_for(Range{width, height}, [&](Index x, Index y) { to(y, x) = u[last_before]; }); }) == 0);
    CHECK(all_of(mpi::local(v) == int(last_before)));
}

TEST_CASE("products, transposes and tridiagonal systems") {
    for (const std::size_t rows : {std::size_t{2}, std::size_t{is_slow() ? 11U : 301U}})
        check_against_one_device([&](auto make) {
            const std::size_t depth = 9, columns = 12;
            const auto numbers = [&](const Shape& shape) {
                return reshape(make(random_numbers<float>(shape.size(), -4, 4, unsigned(shape.size()))), shape);
            };
            const auto a = numbers({rows, depth}), out = numbers({rows, columns}), residual = numbers({rows, columns});
            const auto b = reshape(Buffer(random_numbers<float>(depth * columns, -4, 4)), {depth, columns});
            std::vector<float> all = matmul(a, b).to_vector();
            matmul(a, numbers({depth, columns}), out,
                   [](auto total, Index row, Index column) { return total + 100 * row + column; });
            append(all, out);
            matmul(a + 1, b, out, [&](auto total, Index row, Index column) { return total * residual(row, column); });
            append(all, out);
            append(all, matmul(transposed(a), residual));
            append(all, matmul(a, numbers({depth})));
            append(all, matmul(numbers({depth}), b));
            const auto batch = numbers({rows, 2, 3});
            matmul(numbers({rows, 2, 4}), numbers({rows, 4, 3}), batch,
                   [](auto total, Index which, Index row, Index) { return total + 100 * which + row; });
            append(all, batch);
            append(all, imag(matmul(a * Complex(1, 2), b * Complex(3, -1))));
            const auto turned = numbers({columns, rows});
            transpose(2 * residual, turned);
            append(all, turned);
            solve_tridiagonal(-1.0F, 4.0F, -1.0F, residual, out, {.options = {Math::strict}});
            append(all, out);
            return all;
        });
}

TEST_CASE("a sparse matrix is spread by rows") {
    for (const std::size_t rows : {std::size_t{2}, large() / 30}) {
        const std::size_t columns = rows + 3, count = 6 * rows;
        Ints row_of = random_numbers<int>(count, 0, int(rows) / 2, 1);
        // One row has entries on every rank.
        std::fill_n(row_of.begin(), count * 3 / 4, int(rows) / 4);
        check_against_one_device([&](auto make) {
            const SparseMatrix<float> a(rows, columns, make(row_of),
                                        make(random_numbers<int>(count, 0, int(columns) - 1, 2)),
                                        make(random_numbers<float>(count, -3, 3)));
            const auto x = make(random_numbers<float>(columns * 2, -3, 3));
            auto y = make(std::vector<float>(rows));
            std::vector<float> all = matmul(a, reshape(x, {columns, 2})).to_vector();
            matmul(a, x.slice(3, columns) + 1, y, [](auto total, Index row, Index) { return total - row; });
            append(all, y);
            append(all, matmul(transposed(a), y - y + 2));

            auto values = make(std::vector<float>{1, 2, 3, 4, 5});
            const auto shared =
                SparseMatrix<float>::from_csr(4, 3, make(Ints{0, 0, 4, 5, 5}), make(Ints{2, 0, 1, 0, 2}), values);
            values = 2 * values;
            append(all, matmul(shared, x.slice(0, 3)));
            return all;
        });
    }
}

TEST_CASE("transforms go over several axes") {
    const Shape shape = is_slow() ? Shape{5, 4, 3} : Shape{30, 17, 12};
    const std::vector<float> points = random_numbers<float>(shape.size());
    for (const Axes& axes : {Axes{0, 1, 2}, Axes{2, 0}, Axes{1, 2}, Axes{0}}) {
        const auto real_axis = static_cast<std::size_t>(axes.numbers.each().back());
        const Shape halved = detail::with_axis_replaced(shape, real_axis, shape[real_axis] / 2 + 1);
        const auto results = [&](auto x) {
            const auto spectrum = reshape(Buffer<Complex>(shape.size(), x.device()), shape),
                       half = reshape(Buffer<Complex>(halved.size(), x.device()), halved);
            fft(x, spectrum, axes, [](auto value, Index index) { return value + cast<float>(index); });
            std::vector<Complex> all = spectrum.to_vector();
            ifft(spectrum, spectrum, axes);
            append(all, spectrum);
            rfft(x, half, axes);
            append(all, half);
            irfft(2 * half, x, axes);
            append(all, x);
            return Buffer(all);
        };
        const Buffer<Complex> expected = results(reshape(Buffer(points), shape));
        CHECK(max(abs(results(reshape(mpi::Array<float>(points), shape)) - expected)) < 1e-6F * max(abs(expected)));
    }
}

TEST_CASE("recordings and launch_while hold spread calls") {
    const std::size_t side = is_slow() ? 9 : 400;
    check_against_one_device(
        [&](auto make) {
            auto u = make(functions(side * side)), v = make(functions(side * side)), total = make(std::vector<Word>{0}),
                 trips = make(std::vector<Word>{0});
            Buffer<std::uint32_t> counts(4);
            const auto grid = reshape(u, {side, side});
            const Recording step{[&] {
                v = shifted(grid, {1, 0}, Boundary::wrap) + max(grid, KeepAxis{0}) + scalar(total);
                reduce_into(total, v, Word{1} << 32, compose);
                inclusive_scan(reversed(v), u, compose);
                transpose(grid, v);
                u = v;
                histogram(u % 4U, counts);
                trips = trips + 1U;
            }};
            launch(step, 2);
            std::vector<Word> all{launch_while(step, trips < 5U, 9)};
            append(all, u);
            append(all, counts);
            std::swap(u, v);
            CHECK_ERROR(LaunchError, "other memory now", launch(step));
            return all;
        },
        {.halo = side, .grain = side});
    mpi::Array<int> x(9);
    CHECK_ERROR(Unsupported, "messages depend on the elements", Recording([&] { sort(x); }));
}

}  // namespace
}  // namespace kiln::test
