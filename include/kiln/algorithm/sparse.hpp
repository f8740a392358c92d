// Sparse matrices, in compressed rows.
#pragma once

#include <kiln/algorithm/by_key.hpp>
#include <kiln/algorithm/product.hpp>

namespace kiln {

/// A buffer or span of integers of 32 or 64 bits.
template <class A>
concept StoredIndices = BufferOrSpan<A> && std::integral<detail::ElementOf<A>> && sizeof(detail::ElementOf<A>) >= 4;

namespace detail {

/// Stored indices whose type is known only at run time.
class AnyIndices : public ExpressionBase<AnyIndices, std::int64_t> {
public:
    template <StoredIndices A>
    explicit AnyIndices(const A& stored) : elements_(Storage::of(stored)), type_(type_of<ElementOf<A>>) {}

    Extent extent() const { return elements_.bytes / size_of(type_); }
    std::optional<Device> home() const { return elements_.memory ? std::optional(device_of(elements_)) : std::nullopt; }
    Index at(const Cursor& cursor) const;
    const MemoryRange& memory_range() const { return elements_; }

private:
    MemoryRange elements_;
    Type type_;
};

class SparsePattern;

/// One rank's share of a matrix that is spread.
class SpreadRows {
public:
    using Multiply = FunctionRef<void(const SparsePattern& rows, const MemoryRange& values, const MemoryRange& x,
                                      const Destination& out, const Plan& plan)>;

    SpreadRows() = default;
    SpreadRows(const SpreadRows&) = delete;
    SpreadRows& operator=(const SpreadRows&) = delete;
    virtual ~SpreadRows() = default;

    /// `here` makes a product on this rank's device.
    virtual void multiply(const MemoryRange& values, const AlgorithmCall& x, const Destination& out,
                          Multiply here) const = 0;
};

/// An entry's *place* is `row * columns + column`.
class SparsePattern {
public:
    /// Throws a `LaunchError` that names the first offset or index that is wrong.
    SparsePattern(const Shape& sides, AnyIndices offsets, AnyIndices columns, const Column& values, Location where);

    /// Throws a `LaunchError` if an index lies outside the matrix. The result is a new array.
    static Span<std::int64_t> places_of(const Shape& sides, const AnyIndices& rows, const AnyIndices& columns,
                                        std::size_t entries, Location where);
    /// Of places that rise.
    static SparsePattern with_places(const Shape& sides, const Span<const std::int64_t>& places, const Column& values,
                                     Location where);

    Device device() const { return offsets_.device(); }
    const Shape& shape() const { return shape_; }
    const AnyIndices& columns() const { return columns_; }
    /// Null on one device.
    const SpreadRows* spread_rows() const { return spread_rows_.get(); }
    std::size_t longest_row() const { return longest_row_; }
    Span<std::int64_t> row_of_each_entry(Location where) const;
    Shape shape_of_product(const Shape& second) const;

    // In a kernel. Both stay within their arrays, even if the user has changed the indices since.
    Value<std::array<std::int64_t, 2>> bounds_of(const Index& row) const;
    Index within_row(const Index& column) const;

private:
    Shape shape_;
    AnyIndices offsets_, columns_;
    std::size_t longest_row_ = 0;
    std::shared_ptr<const SpreadRows> spread_rows_;
};

template <IndexArray A>
AnyIndices stored_indices(const A& indices, Device device, Location where) {
    if constexpr (StoredIndices<A>) return AnyIndices(indices);
    else return AnyIndices(scratch_copy(kiln::cast<std::int64_t>(indices), device, {}, where));
}

}  // namespace detail

/// A matrix that stores only some of its entries, for `matmul` and `transposed`. Copies share their entries.
template <StorableType T>
class SparseMatrix {
public:
    /// The type of the entries.
    using value_type = T;

    /// From entries in any order. Those at one place are added. An index outside the matrix is a `LaunchError`.
    template <IndexArray Rows, IndexArray Columns, ArrayLike Values>
    SparseMatrix(std::size_t rows, std::size_t columns, const Rows& row_indices, const Columns& column_indices,
                 const Values& values, detail::Location where = detail::here())
        : SparseMatrix(from_places(
              {rows, columns},
              [&] {
                  const Device device = detail::device_for({}, values, row_indices, column_indices);
                  return detail::SparsePattern::places_of(
                      {rows, columns}, detail::stored_indices(row_indices, device, where),
                      detail::stored_indices(column_indices, device, where), values.size(), where);
              }(),
              values, where)) {}

    /// Row r has the entries from `offsets[r]` up to `offsets[r + 1]`. The matrix shares the three arrays.
    template <StoredIndices Offsets, StoredIndices Columns>
    static SparseMatrix from_csr(std::size_t rows, std::size_t columns, const Offsets& offsets,
                                 const Columns& column_indices, const Span<const T>& values,
                                 detail::Location where = detail::here()) {
        return {{{rows, columns},
                 detail::AnyIndices(offsets),
                 detail::AnyIndices(column_indices),
                 {detail::Storage::of(values), &detail::layout_of<T>},
                 where},
                values};
    }

    /// Its rows and its columns.
    const Shape& shape() const { return pattern_.shape(); }
    /// The stored entries, row by row.
    const Span<const T>& values() const { return values_; }
    /// The device that holds the entries.
    Device device() const { return pattern_.device(); }
    /// @internal
    const detail::SparsePattern& pattern() const { return pattern_; }

private:
    SparseMatrix(detail::SparsePattern pattern, Span<const T> values)
        : pattern_(std::move(pattern)), values_(std::move(values)) {}

    template <ArrayLike Values>
    static SparseMatrix from_places(const Shape& shape, const Span<std::int64_t>& places, const Values& values,
                                    detail::Location where) {
        using namespace detail;
        const Device device = device_for({}, places, values);
        const Span<T> sorted = scratch_copy(kiln::cast<T>(flat(values)), device, {}, where);
        stable_sort_by_key(places, sorted, Plan{}, where);
        const Span<std::int64_t> distinct = scratch<std::int64_t>(places.size(), device);
        Buffer<T> totals(places.size(), uninitialized, device);
        const std::size_t count = reduce_by_key(places, sorted, distinct, totals, Plan{.deterministic = true}, where);
        if (count < totals.size()) totals = eval(totals.slice(0, count), {}, where);
        return {
            SparsePattern::with_places(shape, distinct.slice(0, count), {Storage::of(totals), &layout_of<T>}, where),
            totals};
    }

    detail::SparsePattern pattern_;
    Span<const T> values_;
};

/// A new matrix, with entries of its own.
template <StorableType T>
SparseMatrix<T> transposed(const SparseMatrix<T>& matrix, detail::Location where = detail::here()) {
    const detail::SparsePattern& pattern = matrix.pattern();
    return {matrix.shape()[1], matrix.shape()[0],
            pattern.columns(), pattern.row_of_each_entry(where),
            matrix.values(),   where};
}

namespace detail {

template <class A>
inline constexpr bool is_sparse = false;
template <class T>
inline constexpr bool is_sparse<SparseMatrix<T>> = true;

/// In a kernel. A long sum in one row would drift.
template <class Total, int Levels = 3>
Value<Total> sum_in_blocks(const Index& begin, const Index& end, const auto& term) {
    constexpr std::int64_t block = std::int64_t{1} << 7 * (Levels - 1);
    Value<Total> total;
    for (const Index k : range(begin, end, block))
        if constexpr (Levels == 1) total += term(k);
        else total += sum_in_blocks<Total, Levels - 1>(k, kiln::min(k + block, end), term);
    return total;
}

/// `sum_into` takes the type of its results, and their place.
template <class Total, class Out, class F>
void write_through_totals(const auto& sum_into, std::size_t rows, const F& f, const Destination& out, const Plan& plan,
                          Location where) {
    if constexpr (std::same_as<F, Unchanged>) {
        sum_into(std::type_identity<Out>{}, out);
    } else {
        const Span<Total> totals = scratch<Total>(out.size(), out.device());
        sum_into(std::type_identity<Total>{}, destination(totals));
        write_finished<Out>(kiln::reshape(totals, {1, rows, -1}), f, out, plan, where);
    }
}

template <class Total, class Out, class T, ArrayLike X, class F>
void multiply_rows(const SparsePattern& pattern, const Span<const T>& values, const X& x, const Destination& out,
                   const F& f, const Plan& plan, Location where) {
    const std::size_t rows = pattern.shape()[0], columns = out.size() / rows;
    const auto term = [&](const Value<T>& entry, const Index& index) {
        return Value<Total>(entry, {}) * Value<Total>(element_of(x, index), {});
    };
    if (columns > 1) {
        const auto total_at = [&](const Index& row, const Index& column) {
            const auto bounds = pattern.bounds_of(row);
            return sum_in_blocks<Total>(bounds[0], bounds[1], [&](const Index& k) {
                return term(element_of(values, k),
                            pattern.within_row(element_of(pattern.columns(), k)) * as_index(columns) + column);
            });
        };
        write_finished<Out>(kiln::map(total_at, kiln::reshape(kiln::iota<std::int64_t>(rows), {1, rows, 1}),
                                      kiln::iota<std::int64_t>(columns)),
                            f, out, plan, where);
        return;
    }
    const auto terms =
        kiln::map([&](const Value<T>& entry, const Index& column) { return term(entry, pattern.within_row(column)); },
                  values, pattern.columns());
    const auto sum_into = [&]<class Result>(std::type_identity<Result>, const Destination& totals) {
        const Total zero{};
        const std::plus<> plus;
        const auto how = accumulation<Total, Result>(zero, plus);
        const auto bounds = [&](const Index& row) { return pattern.bounds_of(row); };
        run_segmented_reduce(
            how.call(terms, plan, where), how,
            [&] { return define_functor<std::array<std::int64_t, 2>, std::int64_t>(bounds); }, totals,
            pattern.longest_row());
    };
    write_through_totals<Total, Out>(sum_into, rows, f, out, plan, where);
}

template <class Total, class Out, class T, ArrayLike X, class F>
void multiply_sparse(const SparseMatrix<T>& a, const X& x, const Destination& out, const F& f, const Plan& plan,
                     Location where) {
    if (out.size() == 0) return;
    const SpreadRows* const spread = a.pattern().spread_rows();
    if (spread == nullptr) return multiply_rows<Total, Out>(a.pattern(), a.values(), x, out, f, plan, where);
    const auto sum_into = [&]<class Result>(std::type_identity<Result>, const Destination& totals) {
        spread->multiply(Storage::of(a.values()), call_on<ElementOf<X>>(x, plan, where), totals,
                         [&](const SparsePattern& rows, const MemoryRange& values, const MemoryRange& own_x,
                             const Destination& here, const Plan& own_plan) {
                             multiply_rows<Total, Result>(rows, Storage::view<const T>(values),
                                                          Storage::view<const ElementOf<X>>(own_x), here, Unchanged{},
                                                          own_plan, where);
                         });
    };
    write_through_totals<Total, Out>(sum_into, a.shape()[0], f, out, plan, where);
}

}  // namespace detail
}  // namespace kiln
