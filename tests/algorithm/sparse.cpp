#include "tests/support/inputs.hpp"

#include <random>

namespace kiln::test {
namespace {

/// Whole numbers, so that every sum is exact. Places repeat, and the odd rows are empty.
struct Entries {
    Entries(std::size_t row_count, std::size_t column_count, std::size_t count, std::size_t in_first_row)
        : dense(row_count * column_count) {
        std::mt19937 engine(static_cast<unsigned>(count));
        for (std::size_t k = 0; k < count; ++k) {
            const std::size_t row = k < in_first_row ? 0 : engine() % row_count / 2 * 2,
                              column = engine() % column_count;
            rows.push_back(static_cast<int>(row));
            columns.push_back(column);
            dense[row * column_count + column] += values.emplace_back(static_cast<float>(engine() % 7) - 3);
        }
    }

    std::vector<int> rows;
    std::vector<std::size_t> columns;
    std::vector<float> values, dense;
};

std::vector<float> plain_product(const std::vector<float>& a, const std::vector<float>& b, std::size_t depth) {
    const std::size_t columns = b.size() / depth;
    std::vector<float> totals(a.size() / depth * columns);
    for (std::size_t i = 0; i < totals.size(); ++i)
        for (std::size_t k = 0; k < depth; ++k) totals[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
    return totals;
}

TEST_CASE("a sparse matrix multiplies as its dense one does, with short, long and uneven rows") {
    on_each_device([](Device device) {
        for (const auto [rows, columns, count, in_first_row] :
             {std::array<std::size_t, 4>{90, 50, 300, 0}, {7, 400, 900, 0}, {300, 500, 1000, 600}, {3, 2, 0, 0}}) {
            INFO(rows, " x ", columns);
            const Entries entries(rows, columns, count, in_first_row);
            const SparseMatrix<float> a(rows, columns, Buffer(entries.rows, device), Buffer(entries.columns, device),
                                        Buffer(entries.values, device));
            const auto b = reshape(Buffer<float>(iota<int>(3 * columns) % 5 - 2, device), {columns, 3});
            const auto x = sliced(b, Slice{}, 1);
            CHECK_SAME(matmul(a, b).to_vector(), plain_product(entries.dense, b.to_vector(), columns));
            CHECK_SAME(matmul(a, x).to_vector(), plain_product(entries.dense, x.to_vector(), columns));
            const Buffer<float> y(iota<int>(rows) % 3, device);
            CHECK_SAME(matmul(transposed(a), y).to_vector(), plain_product(y.to_vector(), entries.dense, rows));
        }
    });
}

TEST_CASE("from_csr shares its arrays, and a product may have a functor and overwrite its vector") {
    on_each_device([](Device device) {
        const Buffer<std::int64_t> offsets(std::vector<std::int64_t>{0, 2, 2, 3}, device);
        const Buffer<unsigned> columns(std::vector<unsigned>{2, 0, 1}, device);
        Buffer<float> values(std::vector<float>{1, 2, 3}, device), x(std::vector<float>{1, 10, 100}, device);
        const auto a = SparseMatrix<float>::from_csr(3, 3, offsets, columns, values);
        values *= 2;
        matmul(a, x, x);
        CHECK(x.to_vector() == std::vector<float>{204, 0, 60});
        matmul(a, x, x, [&](auto total, Index row, Index) { return total - x[row]; });
        CHECK(x.to_vector() == std::vector<float>{732, 0, -60});
        CHECK(matmul(a, x * std::complex<float>(0, 1)).to_vector().front() == std::complex<float>(0, 2808));
    });
}

TEST_CASE("a sparse matrix names the index or offset that is wrong") {
    const auto ints = [](std::initializer_list<int> numbers) { return Buffer(std::vector(numbers)); };
    const Buffer<float> values(2);
    using Matrix = SparseMatrix<float>;
    CHECK_ERROR(LaunchError, "entry 1 has the row -1", Matrix(3, 4, ints({0, -1}), ints({0, 0}), values));
    CHECK_ERROR(LaunchError, "entry 0 has the column 4, which is outside the matrix's 4 columns",
                Matrix(3, 4, ints({0, 1}), ints({4, 5}), values));
    CHECK_ERROR(LaunchError, "there are 1 row indices, and its values need 2",
                Matrix(3, 4, ints({0}), ints({0, 0}), values));
    CHECK_ERROR(LaunchError, "there are 2 offsets, and its rows need 3",
                Matrix::from_csr(2, 2, ints({0, 2}), ints({0, 1}), values));
    CHECK_ERROR(LaunchError, "the offsets run from 0 to 1",
                Matrix::from_csr(2, 2, ints({0, 1, 1}), ints({0, 1}), values));
    CHECK_ERROR(LaunchError, "the offsets fall after row 1",
                Matrix::from_csr(2, 2, ints({0, 3, 2}), ints({0, 1}), values));
    CHECK_ERROR(LaunchError, "entry 1 has the column 2", Matrix::from_csr(2, 2, ints({0, 1, 2}), ints({0, 2}), values));
    CHECK_ERROR(LaunchError, "do not fit",
                matmul(Matrix::from_csr(2, 3, ints({0, 1, 2}), ints({0, 2}), values), values));
}

}  // namespace
}  // namespace kiln::test
