// Each gives the index of the first of equals. A NaN is chosen only if there is nothing else; an empty array gives 0.
#pragma once

#include <kiln/algorithm/answer.hpp>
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

struct IndicesOfRanked {
    template <KernelData Pair>
    auto operator()(const Pair& both) const {
        return detail::tuple_of(IndexOfRanked{}(get<0>(both)), IndexOfRanked{}(get<1>(both)));
    }
};

template <ArrayLike X, class Op>
ElementOf<X> reduce_without_initial(const X& x, const Op& op, const Plan& plan, Location where) {
    using T = ElementOf<X>;
    T total{};
    const auto how = accumulation<T, T>(no_initial, op);
    if (x.size() != 0) run_reduce(how.call(x, plan, where), how, &total);
    return total;
}

/// Hands `search` a zero of the type for so many ranks. Those of 32 bits are compared nearly twice as fast.
template <class Search>
auto with_rank_type(std::size_t count, Search search) {
    return std::in_range<std::int32_t>(count) ? search(std::int32_t{}) : search(std::int64_t{});
}

/// Hands `search` the ranked elements.
template <ArrayLike X, class Search>
auto search_ranked(const X& x, Search search) {
    return with_rank_type(x.size(), [&]<class Rank>(Rank) {
        return search(kiln::map(Ranked{}, detail::flat(x), kiln::iota<Rank>(x.size())));
    });
}

template <bool IsLargest, class Less>
auto extreme_of(Less less) {
    if constexpr (IsLargest) return commutative(earliest(flipped(less)));
    else return commutative(earliest(less));
}

template <bool IsLargest>
constexpr auto extreme_element_into() {
    return with_default<2, std::less<>>(
        []<AnswerArray Place, ArrayLike X, AlgorithmFunctor Less>(
            Place&& place, const X& x, Less less, const Plan& plan = {}, Location where = here()) -> Answered<Place> {
            if (x.size() == 0) return known_answer(place, 0, plan, where);
            expect_answer(place, x.size() - 1);
            const auto op = extreme_of<IsLargest>(less);
            return search_ranked(x, [&]<class Ranks>(const Ranks& ranked) {
                if constexpr (IsReturned<Place>) {
                    return static_cast<std::size_t>(IndexOfRanked{}(reduce_without_initial(ranked, op, plan, where)));
                } else {
                    const auto how = accumulation<ElementOf<Ranks>, ElementOf<Place>, IndexOfRanked>(no_initial, op);
                    run_reduce_into(how.call(ranked, plan, where), how, destination(place));
                }
            });
        });
}

template <bool IsLargest>
constexpr auto extreme_elements_along_axis() {
    return with_default<2, std::less<>>([]<ArrayLike X, AlgorithmFunctor Less>(
                                            const X& x, Axis axis, Less less, const Plan& plan = {},
                                            Location where = here()) -> ShapedSpan<std::int64_t> {
        auto out = one_for_each_line<std::int64_t>(x, axis, plan);
        const Shape shape = as_expression(x).shape();
        Strides along{shape, shape[axis.in(shape)]};
        along.steps[axis.in(shape)] = 1;
        const auto op = extreme_of<IsLargest>(less);
        with_rank_type(along.source_size, [&]<class Rank>(Rank) {
            const View<Iota<Rank>, false> places(Iota<Rank>(along.source_size), along);
            const auto how = accumulation<Tuple<ElementOf<X>, Rank>, std::int64_t, IndexOfRanked>(no_initial, op);
            run_axis_reduce(how.call(kiln::map(Ranked{}, x, places), plan, where), how, shape, axis, destination(out));
        });
        return out;
    });
}

}  // namespace detail

/// As `min_element`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto min_element_into = detail::extreme_element_into<false>();
/// As `max_element`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto max_element_into = detail::extreme_element_into<true>();

/// The index of the least element. With an `Axis`, a new `ShapedSpan` of indices along it.
inline constexpr auto min_element = detail::overloads(detail::returning("min_element_into", min_element_into),
                                                      detail::extreme_elements_along_axis<false>());
/// The index of the largest element. With an `Axis`, a new `ShapedSpan` of indices along it.
inline constexpr auto max_element = detail::overloads(detail::returning("max_element_into", max_element_into),
                                                      detail::extreme_elements_along_axis<true>());

/// As `minmax_element`, but the answers go to the two `places`, and the call does not wait.
inline constexpr auto minmax_element_into = detail::with_default<2, std::less<>>(
    []<AnswerArray Places, ArrayLike X, AlgorithmFunctor Less>(
        Places&& places, const X& x, Less less, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Places, detail::IndexPair> {
        using namespace detail;
        expect_answer(places, kiln::max(x.size(), std::size_t{1}) - 1, 2);
        const auto both =
            commutative([least = earliest(less), greatest = earliest(flipped(less))](const auto& a, const auto& b) {
                return detail::tuple_of(least(get<0>(a), get<0>(b)), greatest(get<1>(a), get<1>(b)));
            });
        return search_ranked(x, [&](const auto& ranked) {
            const auto twice = kiln::map([](const auto& item) { return detail::tuple_of(item, item); }, ranked);
            if constexpr (IsReturned<Places>) {
                const auto [low, high] = reduce_without_initial(twice, both, plan, where);
                return IndexPair(IndexOfRanked{}(low), IndexOfRanked{}(high));
            } else {
                if (x.size() == 0) return write_answer(places, 0, plan, where);
                using Two = Tuple<ElementOf<Places>, ElementOf<Places>>;
                const Destination out = destination(places);
                const auto how = accumulation<ElementOf<decltype(twice)>, Two, IndicesOfRanked>(no_initial, both);
                run_reduce_into(how.call(twice, plan, where), how,
                                {layout_of<Two>, {out.slice(0, 1), out.slice(1, 1)}});
            }
        });
    });
/// `min_element` and `max_element`, in one pass.
inline constexpr auto minmax_element = detail::returning("minmax_element_into", minmax_element_into);

}  // namespace kiln
