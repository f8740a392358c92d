// Searches of a sorted array, for one value or for an array of them. NaNs stand last, as `sort` puts them.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln {
namespace detail {

/// Inside a functor: the first element for which `is_early` fails. Every lane makes the same number of steps.
template <ArrayLike X, class F>
Index end_of_early(const X& x, const F& is_early) {
    Index first, length = as_index(x.size());
    while_([&] { return length > 0; },
           [&] {
               const Index half = length >> 1;
               first += kiln::select(detail::holds(is_early, element_of(x, first + half)), length - half, 0);
               length = half;
           });
    return first;
}

struct LowerBound {
    using Result = std::size_t;

    template <ArrayLike X, class T, class Before>
    static Index of(const X& x, const T& value, const Before& before) {
        return end_of_early(x, [&](const auto& element) { return before(element, value); });
    }
};

struct UpperBound {
    using Result = std::size_t;

    template <ArrayLike X, class T, class Before>
    static Index of(const X& x, const T& value, const Before& before) {
        return end_of_early(x, [&](const auto& element) { return !before(value, element); });
    }
};

/// Whether there are more than `skipped` elements that are equivalent to the value.
struct Presence {
    using Result = bool;

    template <ArrayLike X, class T, class Before>
    static Value<bool> of(const X& x, const T& value, const Before& before, const Index& skipped = {}) {
        const Index place = LowerBound::of(x, value, before) + skipped;
        return place < as_index(x.size()) && !before(value, element_of(x, place));
    }
};

/// The one element of an array.
template <ArrayLike X>
ElementOf<X> only_element(const X& x, Device device, Plan plan, Location where) {
    plan.items_per_work_item = 1;
    return scratch_copy(x, device, plan, where).get(0);
}

template <class Question>
constexpr auto sorted_search() {
    const auto answers = []<ArrayLike X, ArrayLike Values, class Less>(const X& x, const Values& values, Less less) {
        return kiln::map([sorted = as_expression(x),
                          before = ordering(less)](const auto& value) { return Question::of(sorted, value, before); },
                         values);
    };
    using Result = typename Question::Result;
    return overloads(
        with_default<2, std::less<>>(
            [answers]<ArrayLike X, StorableType T, AlgorithmFunctor Less>(
                const X& x, const T& value, Less less, const Plan& plan = {}, Location where = here()) -> Result {
                return static_cast<Result>(
                    only_element(answers(x, kiln::repeat(value, 1), less), device_for(plan, x), plan, where));
            }),
        with_default<3, std::less<>>([answers]<ArrayLike X, ArrayLike Values, WritableArray Out, AlgorithmFunctor Less>(
                                         const X& x, const Values& values, Out&& out, Less less, const Plan& plan = {},
                                         Location where = here()) -> void {
            if constexpr (!std::same_as<Result, bool>) expect_room_for_index<ElementOf<Out>>("binary search", x.size());
            kiln::assign(out, answers(x, values, less), plan, where);
        }));
}

}  // namespace detail

// Each as `(x, value[, less])`, or as `(x, values, out[, less])`.
inline constexpr auto lower_bound = detail::sorted_search<detail::LowerBound>();
inline constexpr auto upper_bound = detail::sorted_search<detail::UpperBound>();
inline constexpr auto binary_search = detail::sorted_search<detail::Presence>();

inline constexpr auto equal_range = detail::with_default<2, std::less<>>(
    []<ArrayLike X, StorableType T, AlgorithmFunctor Less>(const X& x, const T& value, Less less, const Plan& plan = {},
                                                           detail::Location where =
                                                               detail::here()) -> std::pair<std::size_t, std::size_t> {
        return {lower_bound(x, value, less, plan, where), upper_bound(x, value, less, plan, where)};
    });

inline constexpr auto partition_point =
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> std::size_t {
    const auto end = kiln::map([&](const auto&) { return detail::end_of_early(x, predicate); }, kiln::iota<int>(1));
    return static_cast<std::size_t>(detail::only_element(end, detail::device_for(plan, x), plan, where));
};

}  // namespace kiln
