// Each gives the index of the first of equals. A NaN is chosen only if there is nothing else; an empty array gives 0.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/reduce.hpp>

namespace kiln {
namespace detail {

/// A `Tuple` of a value and its rank, which settles ties in one comparison: the index, with the sign bit set for all
/// but a NaN.
struct Ranked {
    template <KernelData T, std::signed_integral Rank>
    auto operator()(const T& value, const Value<Rank>& index) const {
        Value<bool> is_number = true;
        if constexpr (KernelFloating<T> || Small<T>) is_number = value == value;
        return detail::tuple_of(value, index | kiln::select(is_number, std::numeric_limits<Rank>::min(), Rank{0}));
    }
};

struct IndexOfRanked {
    template <KernelData Pair>
    auto operator()(const Pair& ranked) const {
        return get<1>(ranked) & std::numeric_limits<Plain<decltype(+get<1>(ranked))>>::max();
    }
};

/// Of two ranked values. It commutes, since their ranks differ.
template <class Less>
auto earliest(Less less) {
    return [less](const auto& a, const auto& b) {
        const auto is_second = detail::holds(less, get<0>(b), get<0>(a)) |
                               ((get<1>(b) < get<1>(a)) & !detail::holds(less, get<0>(a), get<0>(b)));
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

/// Hands `search` the ranked elements. A CPU compares ranks of 32 bits nearly twice as fast.
template <ArrayLike X, class Search>
auto search_ranked(const X& x, Search search) {
    const auto with_ranks = [&]<class Rank>(Rank) {
        return search(kiln::map(Ranked{}, detail::flat(x), kiln::iota<Rank>(x.size())));
    };
    return std::in_range<std::int32_t>(x.size()) ? with_ranks(std::int32_t{}) : with_ranks(std::int64_t{});
}

template <bool IsLargest>
constexpr auto extreme_element() {
    const auto combine = []<class Less>(Less less) {
        if constexpr (IsLargest) return commutative(earliest(flipped(less)));
        else return commutative(earliest(less));
    };
    return overloads(
        with_default<1, std::less<>>(
            [combine]<ArrayLike X, AlgorithmFunctor Less>(const X& x, Less less, const Plan& plan = {},
                                                          Location where = here()) -> std::size_t {
                return search_ranked(x, [&](const auto& ranked) {
                    return static_cast<std::size_t>(
                        IndexOfRanked{}(reduce_without_initial(ranked, combine(less), plan, where)));
                });
            }),
        with_default<2, std::less<>>([combine]<ArrayLike X, AlgorithmFunctor Less>(
                                         const X& x, Axis axis, Less less, const Plan& plan = {},
                                         Location where = here()) -> ShapedSpan<std::int64_t> {
            auto out = one_for_each_line<std::int64_t>(x, axis, plan);
            const Shape shape = as_expression(x).shape();
            Strides along{shape, shape[axis.index]};
            along.steps[axis.index] = 1;
            const View<Iota<std::int64_t>, false> places(Iota<std::int64_t>(shape[axis.index]), along);
            const auto op = combine(less);
            const auto how =
                accumulation<Tuple<ElementOf<X>, std::int64_t>, std::int64_t, IndexOfRanked>(no_initial, op);
            run_axis_reduce(how.call(kiln::map(Ranked{}, x, places), plan, where), how, shape, axis, destination(out));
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
        return detail::search_ranked(x, [&](const auto& ranked) {
            const auto twice = kiln::map([](const auto& item) { return detail::tuple_of(item, item); }, ranked);
            const auto [low, high] = detail::reduce_without_initial(twice, commutative(both), plan, where);
            return std::pair<std::size_t, std::size_t>(detail::IndexOfRanked{}(low), detail::IndexOfRanked{}(high));
        });
    });

}  // namespace kiln
