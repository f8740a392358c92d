// Arrays that are made from indices.
#pragma once

#include <kiln/array/expression.hpp>

namespace kiln {
namespace detail {

template <ScalarType T>
class Iota : public ExpressionBase<Iota<T>, T> {
public:
    static constexpr std::size_t built_in_operands = 1;

    explicit Iota(std::size_t count) : count_(count) {}

    Argument* list_operands(Argument* next, ViewNumbers& numbers) const {
        numbers.add(static_cast<std::int64_t>(count_));
        return next + 1;
    }
    Extent extent() const { return count_; }
    std::optional<Device> home() const { return {}; }
    Value<T> at(const Cursor& cursor) const { return cursor.index(); }

private:
    std::size_t count_;
};

/// The index if it is below `size`. Else 0, and a failed `check`.
Index gathered_index(const Index& index, std::size_t size, Location where);
[[noreturn]] void throw_gather_from_nothing(Location where);

template <ArrayExpression Source, ArrayExpression Indices>
class Gathered : public ExpressionBase<Gathered<Source, Indices>, ElementOf<Source>> {
public:
    static constexpr bool is_shaped = Indices::is_shaped;

    Gathered(Source source, Indices indices, Location where)
        : source_(std::move(source)), indices_(std::move(indices)), where_(where) {}

    Extent extent() const {
        // This also checks the source's own operands.
        if (source_.extent() == 0 && indices_.extent() != 0) throw_gather_from_nothing(where_);
        return indices_.extent();
    }

    Shape own_shape() const { return indices_.shape(); }
    std::optional<Device> home() const { return source_.home() ? source_.home() : indices_.home(); }
    auto at(const Cursor& cursor) const {
        const Index index = indices_.at(cursor);
        return source_.at(Cursor(gathered_index(index, source_.extent().value_or(SIZE_MAX), where_)));
    }

private:
    Source source_;
    Indices indices_;
    Location where_;
};

template <ArrayExpression Source>
class Reversed : public ExpressionBase<Reversed<Source>, ElementOf<Source>> {
public:
    static constexpr bool is_shaped = Source::is_shaped;

    explicit Reversed(Source source) : source_(std::move(source)) {}

    Extent extent() const { return source_.extent(); }
    Shape own_shape() const { return source_.shape(); }
    std::optional<Device> home() const { return source_.home(); }

    auto at(const Cursor& cursor) const { return source_.at(Cursor(as_index(source_.size() - 1) - cursor.index())); }

private:
    Source source_;
};

template <ArrayExpression Source>
class Single : public ExpressionBase<Single<Source>, ElementOf<Source>> {
public:
    explicit Single(Source source) : source_(std::move(source)) {}

    Extent extent() const {
        if (source_.size() != 1) throw_size_mismatch("scalar", 1, source_.size());
        return {};
    }

    std::optional<Device> home() const { return source_.home(); }
    auto at(const Cursor& /*cursor*/) const { return source_.at(Cursor(Index())); }

private:
    Source source_;
};

/// The element `distance` after the cursor's. Its buffers are still read in packs.
template <ArrayExpression Source>
auto later_at(const Source& source, std::size_t distance, const Cursor& cursor) {
    const Index index = cursor.index() + as_view_number(static_cast<std::int64_t>(distance));
    return source.at(Cursor(index, cursor, distance));
}

template <ArrayExpression Source, bool IsWhole>
class Window : public ExpressionBase<Window<Source, IsWhole>, ElementOf<Source>> {
public:
    Window(Source source, std::size_t offset, std::size_t count)
        : source_(std::move(source)), offset_(offset), count_(count) {}

    Extent extent() const { return count_; }
    std::optional<Device> home() const { return source_.home(); }
    auto at(const Cursor& cursor) const {
        return detail::later_at(source_, offset_, IsWhole ? cursor : cursor.with(Cursor::Stores::refused));
    }

private:
    Source source_;
    std::size_t offset_, count_;
};

/// `count` elements from `offset` on, without a shape. They must be there.
template <ArrayLike Source>
auto window(const Source& source, std::size_t offset, std::size_t count) {
    return Window<AsExpression<Source>, false>(detail::as_expression(source), offset, count);
}

/// All elements, without a shape, so that they meet another array's in order.
template <ArrayLike Source>
auto flat(const Source& source) {
    if constexpr (AsExpression<Source>::is_shaped) return Window<Source, true>(source, 0, source.size());
    else return detail::as_expression(source);
}

}  // namespace detail

/// 0, 1, 2... up to `count - 1`.
template <ScalarType T, std::integral Count>
auto iota(Count count) {
    return detail::Iota<T>(detail::checked_length(detail::to_size(count)));
}

/// The array that has `value` so many times.
template <StorableType T, std::integral Count>
auto repeat(T value, Count count) {
    return detail::Repeated<T>(value, detail::checked_length(detail::to_size(count)));
}

/// The array of `source[indices[i]]`. An index outside the source is a failed `check`.
template <ArrayLike Source, ArrayLike Indices>
    requires std::integral<detail::ElementOf<Indices>>
auto gather(const Source& source, const Indices& indices, detail::Location where = detail::here()) {
    using namespace detail;
    return Gathered<AsExpression<Source>, AsExpression<Indices>>(as_expression(source), as_expression(indices), where);
}

/// The array of `source[n - 1 - i]`.
template <ArrayLike Source>
auto reversed(const Source& source) {
    return detail::Reversed<detail::AsExpression<Source>>(detail::as_expression(source));
}

/// The one element of `source`, as a number in an expression. It stays on the device, so nothing waits.
template <ArrayLike Source>
auto scalar(const Source& source) {
    return detail::Single<detail::AsExpression<Source>>(detail::as_expression(source));
}

}  // namespace kiln
