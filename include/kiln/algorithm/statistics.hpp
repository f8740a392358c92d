// Each takes all of an array; or an `Axis`, for a new `ShapedSpan`; or a `KeepAxis`, for an expression.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/reduce.hpp>

#include <cmath>

namespace kiln {
namespace detail {

/// Throws a `LaunchError` if there are none.
void expect_elements(const char* kind, std::size_t count, Location where);

template <ArrayLike X>
std::size_t length_along(const X& x, Axis axis) {
    const Shape shape = detail::as_expression(x).shape();
    return shape[axis.in(shape)];
}

/// `double` for integers, `float` for 16-bit floats, and else `T`.
template <StorableType T>
using MeanOf = std::conditional_t<std::integral<T>, double, SumOf<T>>;

template <ArrayLike X>
auto as_terms_of_mean(const X& x) {
    if constexpr (std::integral<ElementOf<X>>) return kiln::cast<double>(x);
    else return detail::as_expression(x);
}

template <ArrayLike X>
auto as_divisor(const X& /*x*/, std::size_t count) {
    using T = MeanOf<ElementOf<X>>;
    if constexpr (AnyVec<T>) return static_cast<typename T::component_type>(count);
    else if constexpr (is_complex<T>) return static_cast<PartOf<T>>(count);
    else return static_cast<T>(count);
}

}  // namespace detail

#define KILN_X(name, Op)                                                                                               \
    template <ArrayLike X>                                                                                             \
    detail::ElementOf<X> name(const X& x, const Plan& plan = {}, detail::Location where = detail::here()) {            \
        using T = detail::ElementOf<X>;                                                                                \
        detail::expect_elements(#name, x.size(), where);                                                               \
        detail::Working<T> total{};                                                                                    \
        const Op op;                                                                                                   \
        const auto how = detail::accumulation<decltype(total), decltype(total)>(detail::no_initial, op);               \
        detail::run_reduce(how.call(x, plan, where), how, &total);                                                     \
        return kiln::cast<T>(total);                                                                                   \
    }                                                                                                                  \
    template <ArrayLike X>                                                                                             \
    auto name(const X& x, KeepAxis kept, detail::Location where = detail::here()) {                                    \
        detail::expect_elements(#name, detail::length_along(x, kept.axis), where);                                     \
        return detail::reduced<detail::ElementOf<X>>(x, kept, detail::no_initial, Op{}, where);                        \
    }                                                                                                                  \
    template <AnyTile X>                                                                                               \
    auto name(const X& x, KeepAxis kept, detail::Location where = detail::here()) {                                    \
        return detail::reduce_tile<typename X::value_type>(x, kept.axis.number, Op{}, where);                          \
    }                                                                                                                  \
    template <ArrayLike X>                                                                                             \
    auto name(const X& x, Axis axis, const Plan& plan = {}, detail::Location where = detail::here()) {                 \
        auto out = detail::one_for_each_line<detail::ElementOf<X>>(x, axis, plan);                                     \
        detail::run_line_totals(*name(x, KeepAxis{axis.number, axis.where}, where).own_totals(),                       \
                                detail::destination(out), plan);                                                       \
        return out;                                                                                                    \
    }
/// Of all elements, or along an axis. A NaN is the result only if there is nothing else. Without elements, it is a
/// `LaunchError`.
KILN_X(min, minimum)
KILN_X(max, maximum)
#undef KILN_X

/// Of all elements, or along an axis. Of integers it is a `double`, and of 16-bit floating values a `float`. Without
/// elements, it is a NaN.
template <ArrayLike X>
auto mean(const X& x, const Plan& plan = {}, detail::Location where = detail::here()) {
    return kiln::sum(detail::as_terms_of_mean(x), plan, where) / detail::as_divisor(x, x.size());
}

template <ArrayLike X>
auto mean(const X& x, KeepAxis kept, detail::Location where = detail::here()) {
    return kiln::sum(detail::as_terms_of_mean(x), kept, where) /
           detail::as_divisor(x, detail::length_along(x, kept.axis));
}

template <AnyTile X>
auto mean(const X& x, KeepAxis kept, detail::Location where = detail::here()) {
    using namespace detail;
    using T = MeanOf<typename X::value_type>;
    return reduce_tile<T>(x, kept.axis.number, std::plus<>{}, where) /
           static_cast<T>(tile::length(Access::operand(x), kept.axis.number, where));
}

template <ArrayLike X>
auto mean(const X& x, Axis axis, const Plan& plan = {}, detail::Location where = detail::here()) {
    auto out = kiln::sum(detail::as_terms_of_mean(x), axis, plan, where);
    kiln::assign(out, out / detail::as_divisor(x, detail::length_along(x, axis)), plan, where);
    return out;
}

/// The root of the sum of the squares, in the type of `mean`. Where those overflow or vanish, it takes two more passes.
template <ArrayLike X>
    requires std::floating_point<detail::MeanOf<detail::ElementOf<X>>>
auto l2_norm(const X& x, const Plan& plan = {}, detail::Location where = detail::here()) {
    using T = detail::MeanOf<detail::ElementOf<X>>;
    using Limits = std::numeric_limits<T>;
    const auto terms = kiln::cast<T>(x);
    const auto scaled_squares = [&](T factor) {
        const auto square = [](const auto& value) { return value * value; };
        return kiln::sum(kiln::map(square, terms * factor), plan, where);
    };
    const T squares = scaled_squares(1);
    if (squares <= Limits::max() && squares >= static_cast<T>(x.size()) * (Limits::min() / Limits::epsilon()))
        return std::sqrt(squares);
    const T largest = kiln::reduce(kiln::abs(terms), T{0}, maximum{}, plan, where);
    if (largest == 0 || std::isinf(largest)) return std::sqrt(squares);
    const int exponent = kiln::clamp(std::ilogb(largest), Limits::min_exponent, -Limits::min_exponent);
    return std::ldexp(std::sqrt(scaled_squares(std::ldexp(T{1}, -exponent))), exponent);
}

}  // namespace kiln
