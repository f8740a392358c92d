#include "jit/tree/tree.hpp"
#include "runtime/algorithm/spreader.hpp"

#include <kiln/algorithm/binary_search.hpp>
#include <kiln/algorithm/sparse.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

[[noreturn]] void refuse(const std::string& cause, Location where) {
    throw LaunchError(fmt::format("kiln: SparseMatrix ({}): {}.", describe(where), cause));
}

void expect_count(const char* what, std::size_t count, std::size_t expected, const char* reason, Location where) {
    if (count != expected) refuse(fmt::format("there are {} {}, and {} need {}", count, what, reason, expected), where);
}

std::int64_t element_at(const AnyIndices& indices, std::size_t place, Location where) {
    return window(indices, place, 1).to_vector(where).front();
}

template <ArrayExpression Flags>
std::optional<std::size_t> first_of(const Flags& flags, Location where) {
    const auto none = static_cast<std::int64_t>(flags.size());
    const std::int64_t first =
        reduce(select(flags, iota<std::int64_t>(flags.size()), none), none, minimum{}, Plan{}, where);
    return first == none ? std::nullopt : std::optional(static_cast<std::size_t>(first));
}

void expect_inside(const char* what, const AnyIndices& indices, std::size_t length, Location where) {
    if (const std::optional<std::size_t> wrong = first_of(cast<std::uint64_t>(indices) >= std::uint64_t{length}, where))
        refuse(fmt::format("entry {} has the {} {}, which is outside the matrix's {} {}s", *wrong, what,
                           element_at(indices, *wrong, where), length, what),
               where);
}

/// In 32 bits if they fit, since a product mostly waits for memory.
template <ArrayExpression X>
AnyIndices narrowest_copy(const X& indices, std::size_t largest, Device device, Location where) {
    const auto copy_as = [&]<class T>(T) {
        Buffer<T> stored(indices.size(), uninitialized, device);
        assign(stored, indices, {}, where);
        return AnyIndices(stored);
    };
    return largest <= INT32_MAX ? copy_as(std::int32_t{}) : copy_as(std::int64_t{});
}

/// For each limit, how many of the rising numbers are less.
auto counts_below(const auto& limits, const auto& rising) {
    return map(
        [=](const Index& limit) { return end_of_early(rising, [&](const Index& each) { return each < limit; }); },
        limits);
}

Index at_most(const Index& number, const Index& limit) {
    return cast<std::int64_t>(min(cast<std::uint64_t>(number), cast<std::uint64_t>(limit)));
}

}  // namespace

Index AnyIndices::at(const Cursor& cursor) const {
    if (type_ == Type::i32) return Elements<std::int32_t>(elements_).at(cursor);
    if (type_ == Type::u32) return Elements<std::uint32_t>(elements_).at(cursor);
    return Elements<std::int64_t>(elements_).at(cursor);
}

SparsePattern::SparsePattern(const Shape& sides, AnyIndices offsets, AnyIndices columns, const Column& values,
                             Location where)
    : shape_(sides), offsets_(std::move(offsets)), columns_(std::move(columns)) {
    const std::size_t rows = shape_[0], entries = values.size();
    expect_count("offsets", offsets_.size(), rows + 1, "its rows", where);
    expect_count("column indices", columns_.size(), entries, "its values", where);
    const std::int64_t first = element_at(offsets_, 0, where), last = element_at(offsets_, rows, where);
    if (first != 0 || std::cmp_not_equal(last, entries))
        refuse(fmt::format("the offsets run from {} to {}, and must run from 0 to the {} values", first, last, entries),
               where);
    const auto starts = window(offsets_, 0, rows), ends = window(offsets_, 1, rows);
    if (const std::optional<std::size_t> wrong = first_of(ends < starts, where))
        refuse(fmt::format("the offsets fall after row {}", *wrong), where);
    expect_inside("column", columns_, shape_[1], where);
    longest_row_ = static_cast<std::size_t>(reduce(ends - starts, std::int64_t{0}, maximum{}, Plan{}, where));
    if (Spreader* const mpi = spreader) spread_rows_ = mpi->rows_of(shape_, offsets_, columns_, values.elements, where);
}

Span<std::int64_t> SparsePattern::places_of(const Shape& sides, const AnyIndices& rows, const AnyIndices& columns,
                                            std::size_t entries, Location where) {
    expect_count("row indices", rows.size(), entries, "its values", where);
    expect_count("column indices", columns.size(), entries, "its values", where);
    expect_inside("row", rows, sides[0], where);
    expect_inside("column", columns, sides[1], where);
    return scratch_copy(rows * static_cast<std::int64_t>(sides[1]) + columns, rows.device(), {}, where);
}

SparsePattern SparsePattern::with_places(const Shape& sides, const Span<const std::int64_t>& places,
                                         const Column& values, Location where) {
    const Device device = places.device();
    const auto columns = static_cast<std::int64_t>(sides[1]);
    return {
        sides,
        narrowest_copy(counts_below(iota<std::int64_t>(sides[0] + 1) * columns, places), places.size(), device, where),
        narrowest_copy(places % columns, sides[1], device, where), values, where};
}

Span<std::int64_t> SparsePattern::row_of_each_entry(Location where) const {
    return scratch_copy(counts_below(iota<std::int64_t>(columns_.size()) + 1, offsets_) - 1, device(), {}, where);
}

Shape SparsePattern::shape_of_product(const Shape& second) const {
    if (second.rank() > 2)
        throw SizeError(
            fmt::format("kiln: matmul: a sparse matrix takes a vector or a matrix, and not an array of shape {}.",
                        to_string(second)));
    return detail::shape_of_product(shape_, second);
}

Value<std::array<std::int64_t, 2>> SparsePattern::bounds_of(const Index& row) const {
    const ConstantLiterals constants;
    const Index end = at_most(element_of(offsets_, row + 1), as_index(columns_.size()));
    return make<std::array<std::int64_t, 2>>(at_most(element_of(offsets_, row), end), end);
}

Index SparsePattern::within_row(const Index& column) const { return at_most(column, as_index(shape_[1] - 1)); }

}  // namespace kiln::detail
