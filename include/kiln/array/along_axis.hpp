// Arrays whose lines along an axis are chosen from those of others.
#pragma once

#include <kiln/array/shaped.hpp>
#include <kiln/lang/control.hpp>

namespace kiln {
namespace detail {

template <ArrayExpression Source, ArrayExpression Indices>
class GatheredAlong : public ExpressionBase<GatheredAlong<Source, Indices>, ElementOf<Source>> {
public:
    static constexpr bool is_shaped = true;

    GatheredAlong(Source source, Indices indices, Axis along, Location where)
        : source_(std::move(source)), indices_(std::move(indices)), where_(where) {
        const Shape whole = source_.shape();
        lines_ = Lines::of(whole, along.in(whole));
        shape_ = with_axis_replaced(whole, along.in(whole), indices_.shape());
        if (lines_.length == 0 && shape_.size() != 0) throw_gather_from_nothing(where);
    }

    Extent extent() const { return shape_.size(); }
    Shape own_shape() const { return shape_; }
    std::optional<Device> home() const { return source_.home() ? source_.home() : indices_.home(); }

    auto at(const Cursor& cursor) const {
        const PlaceOnLine place = place_on_line({lines_.outer, indices_.size(), lines_.inner}, cursor);
        const Index along = gathered_index(indices_.at(Cursor(place.along)), lines_.length, where_);
        return source_.at(Cursor(index_on_line(lines_, place, along)));
    }

private:
    Source source_;
    Indices indices_;
    Location where_;
    Lines lines_;
    Shape shape_;
};

/// Throws a `LaunchError` unless they differ only along the axis.
Shape concatenated(const Shape& first, const Shape& second, std::size_t axis);

template <ArrayExpression First, ArrayExpression Second>
class Concatenated
    : public ExpressionBase<Concatenated<First, Second>, std::common_type_t<ElementOf<First>, ElementOf<Second>>> {
    using T = std::common_type_t<ElementOf<First>, ElementOf<Second>>;

public:
    static constexpr bool is_shaped = true;

    Concatenated(Axis along, First first, Second second)
        : first_(std::move(first)), second_(std::move(second)), axis_(along.in(first_.shape())),
          shape_(concatenated(first_.shape(), second_.shape(), axis_)) {}

    Extent extent() const { return shape_.size(); }
    Shape own_shape() const { return shape_; }
    std::optional<Device> home() const { return first_.home() ? first_.home() : second_.home(); }

    Value<T> at(const Cursor& cursor) const {
        const PlaceOnLine place = place_on_line(Lines::of(shape_, axis_), cursor);
        const Index beyond_first = place.along - as_index(first_.shape()[axis_]);
        Value<T> element;
        const auto take = [&](const auto& part, const Index& along) {
            element = Value<T>(part.at(Cursor(index_on_line(Lines::of(part.shape(), axis_), place, along))), {});
        };
        if_(beyond_first < Index(), [&] { take(first_, place.along); }).else_([&] { take(second_, beyond_first); });
        return element;
    }

private:
    First first_;
    Second second_;
    std::size_t axis_;
    Shape shape_;
};

}  // namespace detail

/// As NumPy's `take`: the axes of `indices` stand in the place of this one. An index outside it is a failed `check`.
template <ArrayLike Source, ArrayLike Indices>
    requires std::integral<detail::ElementOf<Indices>>
auto gather(const Source& source, const Indices& indices, Axis axis, detail::Location where = detail::here()) {
    using namespace detail;
    return GatheredAlong<AsExpression<Source>, AsExpression<Indices>>(as_expression(source), as_expression(indices),
                                                                      axis, where);
}

/// The arrays one after another along the axis. Their other axes must be equal.
template <ArrayLike First, ArrayLike... Others>
auto concatenate(Axis axis, const First& first, const Others&... others) {
    using namespace detail;
    if constexpr (sizeof...(Others) == 0) {
        auto only = as_expression(first);
        axis.in(only.shape());
        return only;
    } else {
        const auto rest = kiln::concatenate(axis, others...);
        return at_line(axis.where, [&] {
            return Concatenated<AsExpression<First>, std::remove_const_t<decltype(rest)>>(axis, as_expression(first),
                                                                                          rest);
        });
    }
}

}  // namespace kiln
