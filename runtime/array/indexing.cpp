// The index arithmetic of views. Lengths, steps and distances other than 0 are arguments, so one compilation serves
// every size.
#include "jit/lang/hints.hpp"
#include "jit/tree/builder.hpp"
#include "runtime/array/divisor.hpp"
#include "runtime/array/streams.hpp"

#include <kiln/array/expression.hpp>
#include <kiln/lang/math.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

/// Calls `f` with a zero of the type to compute in: 32 bits, which are several times faster, where three times the
/// size fits them.
template <class F>
auto with_index_type(std::size_t size, const F& f) {
    const ConstantLiterals constants;
    return size <= std::size_t{1} << 29 ? f(std::int32_t{}) : f(std::int64_t{});
}

template <class I>
Value<I> as(Operand number) {
    return Access::adopt<Value<I>>(record::copy(number, type_of<I>));
}

template <class I, std::integral T>
Value<I> argument(T value) {
    return as_view_number(static_cast<I>(value));
}

auto dividing_by(std::size_t divisor, std::int64_t /*type*/) {
    return [by = argument<std::int64_t>(divisor)](const Index& index) -> Index { return index / by; };
}

auto dividing_by(std::size_t divisor, std::int32_t /*type*/) {
    return [by = Divisor::of(divisor)](const Value<std::int32_t>& index) { return by.quotient_of(index); };
}

template <class I>
Index likely_consecutive(const Value<I>& index) {
    return compute<I>(Op::likely_consecutive, {}, index);
}

template <class I>
Value<I> of_any_lane(const Value<I>& index) {
    return hinted<I>(ConsecutiveHint::any_lane, index);
}

/// `index`. Where the condition holds it equals `guess`, from which a CPU can tell how its lanes differ.
template <class I>
Value<I> shortcut(const Value<bool>& condition, const Value<I>& guess, const Value<I>& index) {
    return hinted<I>(SelectHint::shortcut, condition, guess, index);
}

Index shift_shortcut(const Value<bool>& stays_inside, const Index& guess, const Index& index) {
    return hinted<std::int64_t>(SelectHint::shift, stays_inside, guess, index);
}

/// `flat` as a row and a column. The lanes of a CPU mostly lie in one row, and then all the arithmetic is scalar.
template <class I>
std::pair<Operand, Operand> row_and_column(const Value<I>& flat, std::size_t row_length) {
    const auto row_of = dividing_by(row_length, I{});
    // A lane that sits out may hold a negative index, whose quotient is not exact. Without its sign it fails the test.
    const Value<I> length = argument<I>(row_length), guess = row_of(of_any_lane(flat) & std::numeric_limits<I>::max());
    const Value<I> row = shortcut(is_surely_inside<I>(flat - guess * length, length), guess, row_of(flat));
    return {Access::operand(row), Access::operand(flat - row * length)};
}

template <class I>
Value<I> stepped(const Strides& strides, std::span<const Operand> coordinates, std::size_t axis = 0) {
    if (axis == coordinates.size()) return argument<I>(strides.offset);
    const Value<I> rest = stepped<I>(strides, coordinates, axis + 1);
    const std::int64_t step = strides.steps[axis];
    if (step == 0) return rest;
    if (step == 1) return rest + as<I>(coordinates[axis]);
    return rest + as<I>(coordinates[axis]) * argument<I>(step);
}

/// How far the boundary's rule lets a coordinate move.
template <class I>
Value<I> allowed_distance(const Value<I>& own, const Value<I>& distance, std::int64_t asked, std::int64_t length,
                          Boundary rule) {
    if (rule == Boundary::clamp) return min(max(distance, -own), argument<I>(length - 1) - own);
    const std::int64_t period = rule == Boundary::wrap ? length : 2 * length;
    const Value<I> whole = argument<I>(period), moved = own + argument<I>((asked % period + period) % period);
    const Value<I> wrapped = select(moved < whole, moved, moved - whole);
    return (rule == Boundary::wrap ? wrapped : min(wrapped, whole - 1 - wrapped)) - own;
}

Index through_inner(const Strides& strides, const Index& index) {
    if (strides.inner) return source_index(*strides.inner, Cursor(index));
    return index;
}

}  // namespace

std::span<const Operand> Cursor::coordinates(const Shape& shape) const {
    if (!known_ || known_->shape != shape) {
        known_ = with_index_type(shape.size(), [&]<class I>(I) {
            Coordinates found{shape};
            const auto take_apart = [&](Operand flat, std::size_t first, std::size_t end) {
                if (first == end) return;
                for (std::size_t axis = end; --axis > first;)
                    std::tie(flat, found.along[axis]) =
                        row_and_column(as<I>(flat), shape.size() == 0 ? 1 : shape[axis]);
                found.along[first] = flat;
            };
            if (const std::optional<std::size_t> axis = fused_axis_in(shape)) {
                const auto& [outer, along, inner] = streams_->fused->place;
                take_apart(outer, 0, *axis);
                found.along[*axis] = along;
                take_apart(inner, *axis + 1, shape.rank());
            } else {
                take_apart(Access::operand(cast<I>(index_)), 0, shape.rank());
            }
            return found;
        });
    }
    return std::span(known_->along).first(shape.rank());
}

void Cursor::tell_of_view(const Strides& strides) const {
    if (streams_ == nullptr || strides.shape.size() != streams_->size) return;
    const auto distance = [&](std::size_t axis) { return std::abs(strides.steps[axis]); };
    std::optional<std::size_t> last, densest;
    for (std::size_t axis = 0; axis < strides.shape.rank(); ++axis) {
        if (strides.shape[axis] == 1) continue;
        if (distance(axis) == 0) return;
        last = axis;
        if (!densest || distance(axis) < distance(*densest)) densest = axis;
    }
    streams_->has_displaced_view = true;
    if (densest && densest != last && !streams_->crossed) streams_->crossed = Lines::of(strides.shape, *densest);
}

Index source_index(const Strides& strides, const Cursor& cursor) {
    cursor.tell_of_view(strides);
    const auto coordinates = cursor.coordinates(strides.shape);
    return through_inner(strides,
                         with_index_type(std::max(strides.source_size, strides.shape.size()), [&]<class I>(I) -> Index {
                             const Value<I> index = stepped<I>(strides, coordinates);
                             if (coordinates.size() > 1 && strides.steps[coordinates.size() - 1] == 1)
                                 return likely_consecutive(index);
                             return index;
                         }));
}

Index source_index(const Strides& strides, std::span<const Operand> coordinates, Location where) {
    if (coordinates.size() != strides.shape.rank())
        record::refuse(fmt::format("an array of shape {} takes an index for each axis, not {}.",
                                   to_string(strides.shape), coordinates.size())
                           .c_str(),
                       where);
    return through_inner(strides, stepped<std::int64_t>(strides, coordinates));
}

PlaceOnLine place_on_line(const Lines& lines, const Cursor& cursor) {
    const auto parts = cursor.coordinates({lines.outer, lines.length, lines.inner});
    return {as<std::int64_t>(parts[0]), as<std::int64_t>(parts[1]), as<std::int64_t>(parts[2])};
}

Index index_on_line(const Lines& lines, const PlaceOnLine& place, const Index& along) {
    const Index row = place.outer * as_index(lines.length) + along;
    return likely_consecutive(lines.inner == 1 ? row : Index(row * as_index(lines.inner) + place.inner));
}

Index shifted_index(const Shape& shape, const Shift& shift, Boundary rule, const Cursor& cursor,
                    Value<bool>* is_inside) {
    const Strides strides = Strides::contiguous(shape, shape.size());
    cursor.tell_of_view(strides);
    const auto coordinates = cursor.coordinates(shape);
    return with_index_type(shape.size(), [&]<class I>(I) {
        Value<I> index = cast<I>(cursor.index());
        Value<bool> stays_inside = true;
        std::uint64_t flat_distance = 0;
        for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
            if (shift.distances[axis] == 0) continue;
            const auto length = static_cast<std::int64_t>(std::max(shape[axis], std::size_t{1}));
            const std::int64_t limited = std::clamp(shift.distances[axis], -length, length), step = strides.steps[axis];
            const Value<I> own = as<I>(coordinates[axis]), distance = argument<I>(limited);
            const Value<I> allowed = allowed_distance(own, distance, shift.distances[axis], length, rule);
            if (is_inside != nullptr) *is_inside &= allowed == distance;
            index = axis + 1 == shape.rank() ? index + allowed : index + allowed * argument<I>(step);
            stays_inside &= is_surely_inside<I>(own + distance, argument<I>(length));
            flat_distance += static_cast<std::uint64_t>(limited) * static_cast<std::uint64_t>(step);
        }
        return shift_shortcut(stays_inside, cursor.index() + argument<std::int64_t>(flat_distance), index);
    });
}

}  // namespace kiln::detail
