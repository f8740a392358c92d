// Each gives the index of the first of equals. A NaN is chosen only if there is nothing else; an empty array gives 0.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/reduce.hpp>

namespace kiln {
namespace detail {

/// Of two `Tuple`s of a value and its index. The index settles ties, so it commutes.
template <class Less>
auto earliest(Less less) {
    return [before = ordering(less)](const auto& a, const auto& b) {
        const auto is_second = before(get<0>(b), get<0>(a)) | ((get<1>(b) < get<1>(a)) & !before(get<0>(a), get<0>(b)));
        return kiln::select(is_second, b, a);
    };
}

template <ArrayLike X, class Op>
ElementOf<X> reduce_without_initial(const X& x, const Op& op, const Plan& plan, Location where) {
    using T = ElementOf<X>;
    T total{};
    const auto how = accumulation<T, T>(no_initial, op);
    if (x.size() != 0) run_reduce(how.call(x, plan, where), how, &total);
    return total;
}

template <ArrayLike X>
auto numbered(const X& x) {
    return kiln::zip(detail::flat(x), kiln::iota<std::int64_t>(x.size()));
}

template <bool IsLargest>
constexpr auto extreme_element() {
    const auto combine = []<class Less>(Less less) {
        if constexpr (IsLargest) return commutative(earliest(flipped(less)));
        else return commutative(earliest(less));
    };
    return overloads(
        with_default<1, std::less<>>([combine]<ArrayLike X, AlgorithmFunctor Less>(
                                         const X& x, Less less, const Plan& plan = {},
                                         Location where = here()) -> std::size_t {
            return static_cast<std::size_t>(get<1>(reduce_without_initial(numbered(x), combine(less), plan, where)));
        }),
        with_default<2, std::less<>>(
            [combine]<ArrayLike X, AlgorithmFunctor Less>(const X& x, Axis axis, Less less, const Plan& plan = {},
                                                          Location where = here()) -> ShapedSpan<std::int64_t> {
                auto out = one_for_each_line<std::int64_t>(x, axis, plan);
                const Shape shape = as_expression(x).shape();
                Strides along{shape, shape[axis.index]};
                along.steps[axis.index] = 1;
                const View<Iota<std::int64_t>, false> places(Iota<std::int64_t>(shape[axis.index]), along);
                const auto op = combine(less);
                const auto how = accumulation<Tuple<ElementOf<X>, std::int64_t>, std::int64_t, Second>(no_initial, op);
                run_axis_reduce(how.call(kiln::zip(x, places), plan, where), how, shape, axis, destination(out));
                return out;
            }));
}

}  // namespace detail

/// `min_element(x[, less])`; `min_element(x, axis[, less])` gives a new `ShapedSpan` of indices along the axis.
inline constexpr auto min_element = detail::extreme_element<false>();
inline constexpr auto max_element = detail::extreme_element<true>();

/// Both, in one pass.
inline constexpr auto minmax_element = detail::with_default<1, std::less<>>(
    []<ArrayLike X, AlgorithmFunctor Less>(const X& x, Less less, const Plan& plan = {},
                                           detail::Location where =
                                               detail::here()) -> std::pair<std::size_t, std::size_t> {
        const auto both = [least = detail::earliest(less),
                           greatest = detail::earliest(detail::flipped(less))](const auto& a, const auto& b) {
            return detail::tuple_of(least(get<0>(a), get<0>(b)), greatest(get<1>(a), get<1>(b)));
        };
        const auto twice =
            kiln::map([](const auto& item) { return detail::tuple_of(item, item); }, detail::numbered(x));
        const auto [low, high] = detail::reduce_without_initial(twice, commutative(both), plan, where);
        return {get<1>(low), get<1>(high)};
    });

}  // namespace kiln
