// Counting and searching. A search's answer is an index, and the array's size if it finds nothing.
#pragma once

#include <kiln/algorithm/answer.hpp>
#include <kiln/algorithm/reduce.hpp>

namespace kiln {
namespace detail {

/// The first true element. It looks at ever longer parts, so an early answer is quick.
template <ArrayLike Flags>
std::size_t first_true(const Flags& flags, const Plan& plan, Location where) {
    constexpr std::size_t growth = 8, longest = std::size_t{1} << 30;
    const std::size_t size = flags.size();
    std::size_t length = first_search_length(device_for(plan, flags));
    for (std::size_t first = 0; first < size; first += std::exchange(length, kiln::min(length * growth, longest))) {
        const auto count = static_cast<std::uint32_t>(kiln::min(length, size - first));
        const auto places = kiln::select(detail::window(flags, first, count), kiln::iota<std::uint32_t>(count), count);
        const std::uint32_t found = kiln::reduce(places, count, minimum{}, plan, where);
        if (found < count) return first + found;
    }
    return size;
}

/// A search's answer is `first` more than the index of the true flag, or `absent`, which is no less.
struct Outcomes {
    std::size_t absent, first = 0;
};

template <AnswerArray Place, ArrayLike Flags>
Answered<Place> locate(Place&& place, const Flags& flags, Outcomes outcomes, const Plan& plan, Location where) {
    expect_answer(place, outcomes.absent);
    if constexpr (IsReturned<Place>) {
        const std::size_t found = first_true(flags, plan, where);
        return found == flags.size() ? outcomes.absent : outcomes.first + found;
    } else {
        using T = ElementOf<Place>;
        const auto absent = static_cast<T>(outcomes.absent);
        const auto places = kiln::iota<T>(flags.size()) + static_cast<T>(outcomes.first);
        kiln::reduce_into(place, kiln::select(detail::window(flags, 0, flags.size()), places, absent), absent,
                          minimum{}, plan, where);
    }
}

/// As far as the shorter array goes.
template <class Predicate, ArrayLike X, ArrayLike Y>
auto test_pairs(Predicate predicate, const X& x, const Y& y) {
    const std::size_t size = kiln::min(x.size(), y.size());
    return kiln::map(as_test(predicate), detail::window(x, 0, size), detail::window(y, 0, size));
}

/// The first neighbours for which the predicate holds: the left one, or with a `side` of 1 the right one.
template <AnswerArray Place, class Predicate, ArrayLike X>
Answered<Place> first_neighbours(Place&& place, Predicate predicate, const X& x, std::size_t side, const Plan& plan,
                                 Location where) {
    const std::size_t size = x.size();
    if (size < 2) return known_answer(place, size, plan, where);
    return locate(place, test_pairs(predicate, x, detail::window(x, 1, size - 1)), {size, side}, plan, where);
}

/// For each place where the pattern fits, whether it stands there.
template <ArrayLike X, ArrayLike Pattern, class Equal>
auto occurrences(const X& x, const Pattern& pattern, Equal equal) {
    const auto stands_at = [text = as_expression(x), wanted = as_expression(pattern), equal](const Index& first) {
        const Index length = as_index(wanted.size());
        Index matched;
        while_(
            [&] {
                return matched < length &&
                       detail::holds(equal, element_of(text, first + matched), element_of(wanted, matched));
            },
            [&] { ++matched; });
        return matched == length;
    };
    return kiln::map(stands_at, kiln::iota<std::int64_t>(x.size() - pattern.size() + 1));
}

}  // namespace detail

/// As `count_if`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto count_if_into = []<AnswerArray Count, ArrayLike X, AlgorithmFunctor Predicate>(
                                          Count&& count, const X& x, Predicate predicate, const Plan& plan = {},
                                          detail::Location where = detail::here()) -> detail::Answered<Count> {
    detail::expect_answer(count, x.size());
    const auto flags = kiln::map(detail::as_test(predicate), x);
    if constexpr (detail::IsReturned<Count>) return static_cast<std::size_t>(kiln::sum(flags, plan, where));
    else kiln::reduce_into(count, flags, detail::ElementOf<Count>{}, plan, where);
};
/// How many elements satisfy the predicate.
inline constexpr auto count_if = detail::returning("count_if_into", count_if_into);

/// As `count`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto count_into = []<AnswerArray Count, ArrayLike X, StorableType T>(
                                       Count&& count, const X& x, const T& value, const Plan& plan = {},
                                       detail::Location where = detail::here()) -> detail::Answered<Count> {
    return count_if_into(count, x, detail::equals(value), plan, where);
};
/// How many elements equal the value.
inline constexpr auto count = detail::returning("count_into", count_into);

/// As `find_if`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto find_if_into = []<AnswerArray Place, ArrayLike X, AlgorithmFunctor Predicate>(
                                         Place&& place, const X& x, Predicate predicate, const Plan& plan = {},
                                         detail::Location where = detail::here()) -> detail::Answered<Place> {
    return detail::locate(place, kiln::map(detail::as_test(predicate), x), {x.size()}, plan, where);
};
/// The first element that satisfies the predicate.
inline constexpr auto find_if = detail::returning("find_if_into", find_if_into);

/// As `find_if_not`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto find_if_not_into = []<AnswerArray Place, ArrayLike X, AlgorithmFunctor Predicate>(
                                             Place&& place, const X& x, Predicate predicate, const Plan& plan = {},
                                             detail::Location where = detail::here()) -> detail::Answered<Place> {
    return find_if_into(place, x, detail::negated(predicate), plan, where);
};
/// The first element that does not satisfy the predicate.
inline constexpr auto find_if_not = detail::returning("find_if_not_into", find_if_not_into);

/// As `find`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto find_into = []<AnswerArray Place, ArrayLike X, StorableType T>(
                                      Place&& place, const X& x, const T& value, const Plan& plan = {},
                                      detail::Location where = detail::here()) -> detail::Answered<Place> {
    return find_if_into(place, x, detail::equals(value), plan, where);
};
/// The first element that equals the value.
inline constexpr auto find = detail::returning("find_into", find_into);

/// Whether some element satisfies the predicate. Without one, whether some is true: `any_of(x > 0)`.
inline constexpr auto any_of = detail::with_default<1, detail::Unchanged>(
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
        return find_if(x, predicate, plan, where) != x.size();
    });

/// Whether no element satisfies the predicate. Without one, whether none is true.
inline constexpr auto none_of = detail::with_default<1, detail::Unchanged>(
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
        return !any_of(x, predicate, plan, where);
    });

/// Whether every element satisfies the predicate. Without one, whether all are true.
inline constexpr auto all_of = detail::with_default<1, detail::Unchanged>(
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
        return find_if_not(x, predicate, plan, where) == x.size();
    });

/// As `mismatch`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto mismatch_into = detail::with_default<3, std::equal_to<>>(
    []<AnswerArray Place, ArrayLike X, ArrayLike Y, AlgorithmFunctor Equal>(
        Place&& place, const X& x, const Y& y, Equal are_equal, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Place> {
        const auto differ = detail::test_pairs(detail::negated(are_equal), x, y);
        return detail::locate(place, differ, {differ.size()}, plan, where);
    });
/// The first index at which the two differ. It is the shorter array's size if it is the start of the other.
inline constexpr auto mismatch = detail::returning("mismatch_into", mismatch_into);

/// Whether the two have the same size and equal elements.
inline constexpr auto equal = detail::with_default<2, std::equal_to<>>(
    []<ArrayLike X, ArrayLike Y, AlgorithmFunctor Equal>(const X& x, const Y& y, Equal are_equal, const Plan& plan = {},
                                                         detail::Location where = detail::here()) -> bool {
        return x.size() == y.size() && mismatch(x, y, are_equal, plan, where) == x.size();
    });

/// Whether `x` comes before `y`, as a word does in a dictionary.
inline constexpr auto lexicographical_compare = detail::with_default<2, std::less<>>(
    []<ArrayLike X, ArrayLike Y, AlgorithmFunctor Less>(const X& x, const Y& y, Less less, const Plan& plan = {},
                                                        detail::Location where = detail::here()) -> bool {
        const auto are_equivalent = [less](const auto& a, const auto& b) {
            return !(detail::holds(less, a, b) | detail::holds(less, b, a));
        };
        const std::size_t first = mismatch(x, y, are_equivalent, plan, where);
        if (first == kiln::min(x.size(), y.size())) return x.size() < y.size();
        return detail::first_true(detail::test_pairs(less, detail::window(x, first, 1), detail::window(y, first, 1)),
                                  plan, where) == 0;
    });

/// As `adjacent_find`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto adjacent_find_into =
    detail::with_default<2, std::equal_to<>>([]<AnswerArray Place, ArrayLike X, AlgorithmFunctor Equal>(
                                                 Place&& place, const X& x, Equal are_equal, const Plan& plan = {},
                                                 detail::Location where = detail::here()) -> detail::Answered<Place> {
        return detail::first_neighbours(place, are_equal, x, 0, plan, where);
    });
/// The first element that equals the next one.
inline constexpr auto adjacent_find = detail::returning("adjacent_find_into", adjacent_find_into);

/// As `search`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto search_into = detail::with_default<3, std::equal_to<>>(
    []<AnswerArray Place, ArrayLike X, ArrayLike Pattern, AlgorithmFunctor Equal>(
        Place&& place, const X& x, const Pattern& pattern, Equal are_equal, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Place> {
        if (pattern.size() > x.size()) return detail::known_answer(place, x.size(), plan, where);
        return detail::locate(place, detail::occurrences(x, pattern, are_equal), {x.size()}, plan, where);
    });
/// Where `pattern` first stands in `x`.
inline constexpr auto search = detail::returning("search_into", search_into);

/// As `find_end`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto find_end_into = detail::with_default<3, std::equal_to<>>(
    []<AnswerArray Place, ArrayLike X, ArrayLike Pattern, AlgorithmFunctor Equal>(
        Place&& place, const X& x, const Pattern& pattern, Equal are_equal, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Place> {
        const std::size_t size = x.size(), last = size - pattern.size();
        const auto search_backwards = [&] {
            return search_into(place, kiln::reversed(x), kiln::reversed(pattern), are_equal, plan, where);
        };
        if constexpr (detail::IsReturned<Place>) {
            const std::size_t found = search_backwards();
            return found == size ? size : last - found;
        } else {
            search_backwards();
            const auto found = kiln::cast<std::uint64_t>(detail::flat(place));
            detail::write_answer(place, kiln::select(found == size, size, last - found), plan, where);
        }
    });
/// Where `pattern` last stands in `x`.
inline constexpr auto find_end = detail::returning("find_end_into", find_end_into);

/// As `search_n`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto search_n_into = []<AnswerArray Place, ArrayLike X, std::integral Length, StorableType T>(
                                          Place&& place, const X& x, Length copies, const T& value,
                                          const Plan& plan = {},
                                          detail::Location where = detail::here()) -> detail::Answered<Place> {
    const auto length = static_cast<std::size_t>(copies);
    if (length == 0 || length > x.size()) return detail::known_answer(place, length == 0 ? 0 : x.size(), plan, where);
    // Only the first of a run looks ahead, so the work is linear.
    const auto flags = kiln::map(detail::as_test(detail::equals(value)), detail::flat(x));
    const auto stands_here = detail::occurrences(flags, kiln::repeat(true, length), std::equal_to<>{});
    const auto starts_run = [flags, stands_here](const Index& first) {
        return (first == 0 || !detail::element_of(flags, first - 1)) && detail::element_of(stands_here, first);
    };
    return detail::locate(place, kiln::map(starts_run, kiln::iota<std::int64_t>(stands_here.size())), {x.size()}, plan,
                          where);
};
/// Where so many copies of the value first stand.
inline constexpr auto search_n = detail::returning("search_n_into", search_n_into);

/// As `is_sorted_until`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto is_sorted_until_into =
    detail::with_default<2, std::less<>>([]<AnswerArray Place, ArrayLike X, AlgorithmFunctor Less>(
                                             Place&& place, const X& x, Less less, const Plan& plan = {},
                                             detail::Location where = detail::here()) -> detail::Answered<Place> {
        return detail::first_neighbours(place, detail::flipped(detail::ordering(less)), x, 1, plan, where);
    });
/// The first element that belongs before the one in front of it.
inline constexpr auto is_sorted_until = detail::returning("is_sorted_until_into", is_sorted_until_into);

/// Whether all elements that satisfy the predicate come before all others.
inline constexpr auto is_partitioned =
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
    return adjacent_find(kiln::map(detail::as_test(predicate), x), std::less<>{}, plan, where) == x.size();
};

/// Whether no element belongs before the one in front of it.
inline constexpr auto is_sorted = detail::with_default<1, std::less<>>(
    []<ArrayLike X, AlgorithmFunctor Less>(const X& x, Less less, const Plan& plan = {},
                                           detail::Location where = detail::here()) -> bool {
        return is_sorted_until(x, less, plan, where) == x.size();
    });

}  // namespace kiln
