// New arrays with shapes.
#pragma once

#include <kiln/array/operators.hpp>
#include <kiln/array/shaped.hpp>

namespace kiln {

/// A new array of this shape, in which each element is `value`.
template <StorableType T>
ShapedSpan<T> full(const Shape& shape, const T& value, Device device = default_device()) {
    return kiln::reshape(Buffer<T>(shape.size(), value, device), shape);
}

/// A new array of this shape, filled with zeros.
template <StorableType T>
ShapedSpan<T> zeros(const Shape& shape, Device device = default_device()) {
    return kiln::full(shape, T{}, device);
}

/// So many numbers in even steps. The first and the last are just those given.
template <std::floating_point T, std::integral Count>
auto linspace(std::type_identity_t<T> first, std::type_identity_t<T> last, Count count) {
    const auto steps = static_cast<std::int64_t>(detail::checked_length(detail::to_size(count))) - 1;
    const auto step = static_cast<T>(steps > 0 ? (static_cast<long double>(last) - first) / steps : 0);
    const auto from_nearer_end = [](const Index& index, const Index& end, const auto& low, const auto& high,
                                    const auto& distance) {
        const Value<bool> is_low = index <= end - index;
        const Index taken = kiln::select(is_low, index, index - end);
        const Value<T> start = kiln::select(is_low, low, high);
        return kiln::select(taken == 0, start, start + kiln::cast<T>(taken) * distance);
    };
    return kiln::map(from_nearer_end, kiln::iota<std::int64_t>(count), steps, first, last, step);
}

/// A new array with the elements and the shape of `x`.
template <ArrayLike X>
ShapedSpan<detail::ElementOf<X>> eval_shaped(const X& x, const Plan& plan = {},
                                             detail::Location where = detail::here()) {
    return kiln::reshape(kiln::eval(x, plan, where), detail::as_expression(x).shape(), where);
}

}  // namespace kiln
