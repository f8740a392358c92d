// Searches of a sorted array, for one value or for an array of them. NaNs stand last, as `sort` puts them.
#pragma once

#include <kiln/algorithm/answer.hpp>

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

/// Its `Result` is an index.
struct LowerBound {
    using Result = std::size_t;

    template <ArrayLike X, class T, class Before>
    static Index of(const X& x, const T& value, const Before& before) {
        return end_of_early(x, [&](const auto& element) { return before(element, value); });
    }
};

/// Its `Result` is an index.
struct UpperBound {
    using Result = std::size_t;

    template <ArrayLike X, class T, class Before>
    static Index of(const X& x, const T& value, const Before& before) {
        return end_of_early(x, [&](const auto& element) { return !before(value, element); });
    }
};

/// Its `Result` is a `bool`.
struct Presence {
    using Result = bool;

    // Whether there are more than `skipped` elements that are equivalent to the value.
    template <ArrayLike X, class T, class Before>
    static Value<bool> of(const X& x, const T& value, const Before& before, const Index& skipped = {}) {
        const Index place = LowerBound::of(x, value, before) + skipped;
        return place < as_index(x.size()) && !before(value, element_of(x, place));
    }
};

/// The one element of `found`, which says where something lies in `x`.
template <AnswerArray Place, ArrayLike Found, ArrayLike X>
Answered<Place> place_in(const Place& place, const Found& found, const X& x, Plan plan, Location where) {
    expect_answer(place, x.size());
    plan.items_per_work_item = 1;
    if constexpr (IsReturned<Place>)
        return static_cast<std::size_t>(scratch_copy(found, device_for(plan, x), plan, where).get(0));
    else write_answer(place, found, plan, where);
}

template <class Question, ArrayLike X, ArrayLike Values, class Less>
auto answers(const X& x, const Values& values, Less less) {
    return kiln::map([sorted = as_expression(x),
                      before = ordering(less)](const auto& value) { return Question::of(sorted, value, before); },
                     values);
}

template <class Question>
constexpr auto search_for_one() {
    return with_default<3, std::less<>>([]<AnswerArray Place, ArrayLike X, StorableType T, AlgorithmFunctor Less>(
                                            Place&& place, const X& x, const T& value, Less less, const Plan& plan = {},
                                            Location where = here()) -> Answered<Place, typename Question::Result> {
        return static_cast<Answered<Place, typename Question::Result>>(
            place_in(place, answers<Question>(x, kiln::repeat(value, 1), less), x, plan, where));
    });
}

template <class Question>
constexpr auto sorted_search(const char* form_to_record) {
    return overloads(
        returning(form_to_record, search_for_one<Question>()),
        with_default<3, std::less<>>([]<ArrayLike X, ArrayLike Values, WritableArray Out, AlgorithmFunctor Less>(
                                         const X& x, const Values& values, Out&& out, Less less, const Plan& plan = {},
                                         Location where = here()) -> void {
            if constexpr (!std::same_as<typename Question::Result, bool>)
                expect_room_for_index<ElementOf<Out>>("binary search", x.size());
            kiln::assign(out, answers<Question>(x, values, less), plan, where);
        }));
}

}  // namespace detail

/// As `lower_bound`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto lower_bound_into = detail::search_for_one<detail::LowerBound>();
/// As `upper_bound`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto upper_bound_into = detail::search_for_one<detail::UpperBound>();

/// In a sorted array, the first element that is not before the value. With an array of values, `out` gets an index for
/// each.
inline constexpr auto lower_bound = detail::sorted_search<detail::LowerBound>("lower_bound_into");
/// In a sorted array, the first element that is after the value. With an array of values, `out` gets an index for each.
inline constexpr auto upper_bound = detail::sorted_search<detail::UpperBound>("upper_bound_into");
/// Whether a sorted array has the value. With an array of values, `out` gets an answer for each.
inline constexpr auto binary_search = detail::sorted_search<detail::Presence>("equal_range_into");

/// As `equal_range`, but the answers go to the two `places`, and the call does not wait.
inline constexpr auto equal_range_into = detail::with_default<3, std::less<>>(
    []<AnswerArray Places, ArrayLike X, StorableType T, AlgorithmFunctor Less>(
        Places&& places, const X& x, const T& value, Less less, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Places, detail::IndexPair> {
        using namespace detail;
        expect_answer(places, x.size(), 2);
        if constexpr (IsReturned<Places>) {
            return {lower_bound(x, value, less, plan, where), upper_bound(x, value, less, plan, where)};
        } else {
            const auto twice = kiln::repeat(value, 2);
            write_answer(places,
                         kiln::select(kiln::iota<Deferred<int, X>>(2) == 0, answers<LowerBound>(x, twice, less),
                                      answers<UpperBound>(x, twice, less)),
                         plan, where);
        }
    });
/// `lower_bound` and `upper_bound` together.
inline constexpr auto equal_range = detail::returning("equal_range_into", equal_range_into);

/// As `partition_point`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto partition_point_into = []<AnswerArray Place, ArrayLike X, AlgorithmFunctor Predicate>(
                                                 Place&& place, const X& x, Predicate predicate, const Plan& plan = {},
                                                 detail::Location where = detail::here()) -> detail::Answered<Place> {
    const auto end = kiln::map([&](const auto&) { return detail::end_of_early(x, predicate); }, kiln::iota<int>(1));
    return detail::place_in(place, end, x, plan, where);
};
/// In an array whose elements that satisfy the predicate come first, the first that does not.
inline constexpr auto partition_point = detail::returning("partition_point_into", partition_point_into);

}  // namespace kiln
