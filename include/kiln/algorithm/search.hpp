// Counting and searching. A search returns an index, and the array's size if it finds nothing.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/reduce.hpp>

namespace kiln {
namespace detail {

/// The first true element. It looks at ever longer parts, so an early answer is quick.
template <ArrayLike Flags>
std::size_t first_true(const Flags& flags, const Plan& plan, Location where) {
    constexpr std::size_t growth = 8, longest = std::size_t{1} << 30;
    const std::size_t size = flags.size();
    std::size_t length = first_search_length(device_for(plan, flags));
    for (std::size_t first = 0; first < size; first += std::exchange(length, std::min(length * growth, longest))) {
        const auto count = static_cast<std::uint32_t>(std::min(length, size - first));
        const auto places = kiln::select(detail::window(flags, first, count), kiln::iota<std::uint32_t>(count), count);
        const std::uint32_t found = kiln::reduce(places, count, minimum{}, plan, where);
        if (found < count) return first + found;
    }
    return size;
}

template <class Predicate, ArrayLike X, ArrayLike Y>
std::size_t first_pair(Predicate predicate, const X& x, const Y& y, const Plan& plan, Location where) {
    const std::size_t size = std::min(x.size(), y.size());
    return first_true(kiln::map(as_test(predicate), detail::window(x, 0, size), detail::window(y, 0, size)), plan,
                      where);
}

/// The first neighbours for which the predicate holds.
template <class Predicate, ArrayLike X>
std::size_t first_neighbours(Predicate predicate, const X& x, const Plan& plan, Location where) {
    const std::size_t size = x.size();
    if (size < 2) return size;
    const std::size_t found = first_pair(predicate, x, detail::window(x, 1, size - 1), plan, where);
    return found == size - 1 ? size : found;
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

inline constexpr auto count_if =
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> std::size_t {
    return static_cast<std::size_t>(kiln::sum(kiln::map(detail::as_test(predicate), x), plan, where));
};

inline constexpr auto count = []<ArrayLike X, StorableType T>(const X& x, const T& value, const Plan& plan = {},
                                                              detail::Location where = detail::here()) -> std::size_t {
    return count_if(x, detail::equals(value), plan, where);
};

inline constexpr auto find_if =
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> std::size_t {
    return detail::first_true(kiln::map(detail::as_test(predicate), x), plan, where);
};

inline constexpr auto find_if_not =
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> std::size_t {
    return find_if(x, detail::negated(predicate), plan, where);
};

inline constexpr auto find = []<ArrayLike X, StorableType T>(const X& x, const T& value, const Plan& plan = {},
                                                             detail::Location where = detail::here()) -> std::size_t {
    return find_if(x, detail::equals(value), plan, where);
};

// Without a predicate these three take the elements as `bool`s: `all_of(x > 0)`.
inline constexpr auto any_of = detail::with_default<1, detail::Unchanged>(
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
        return find_if(x, predicate, plan, where) != x.size();
    });

inline constexpr auto none_of = detail::with_default<1, detail::Unchanged>(
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
        return !any_of(x, predicate, plan, where);
    });

inline constexpr auto all_of = detail::with_default<1, detail::Unchanged>(
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
        return none_of(x, detail::negated(predicate), plan, where);
    });

/// The shorter array's size if it is the start of the other.
inline constexpr auto mismatch = detail::with_default<2, std::equal_to<>>(
    []<ArrayLike X, ArrayLike Y, AlgorithmFunctor Equal>(const X& x, const Y& y, Equal are_equal, const Plan& plan = {},
                                                         detail::Location where = detail::here()) -> std::size_t {
        return detail::first_pair(detail::negated(are_equal), x, y, plan, where);
    });

inline constexpr auto equal = detail::with_default<2, std::equal_to<>>(
    []<ArrayLike X, ArrayLike Y, AlgorithmFunctor Equal>(const X& x, const Y& y, Equal are_equal, const Plan& plan = {},
                                                         detail::Location where = detail::here()) -> bool {
        return x.size() == y.size() && mismatch(x, y, are_equal, plan, where) == x.size();
    });

inline constexpr auto lexicographical_compare = detail::with_default<2, std::less<>>(
    []<ArrayLike X, ArrayLike Y, AlgorithmFunctor Less>(const X& x, const Y& y, Less less, const Plan& plan = {},
                                                        detail::Location where = detail::here()) -> bool {
        const auto differ = [less](const auto& a, const auto& b) {
            return detail::holds(less, a, b) | detail::holds(less, b, a);
        };
        const std::size_t first = detail::first_pair(differ, x, y, plan, where);
        if (first == std::min(x.size(), y.size())) return x.size() < y.size();
        return detail::first_pair(less, detail::window(x, first, 1), detail::window(y, first, 1), plan, where) == 0;
    });

inline constexpr auto adjacent_find = detail::with_default<1, std::equal_to<>>(
    []<ArrayLike X, AlgorithmFunctor Equal>(const X& x, Equal are_equal, const Plan& plan = {},
                                            detail::Location where = detail::here()) -> std::size_t {
        return detail::first_neighbours(are_equal, x, plan, where);
    });

/// Where `pattern` first stands in `x`.
inline constexpr auto search = detail::with_default<2, std::equal_to<>>(
    []<ArrayLike X, ArrayLike Pattern, AlgorithmFunctor Equal>(const X& x, const Pattern& pattern, Equal are_equal,
                                                               const Plan& plan = {},
                                                               detail::Location where = detail::here()) -> std::size_t {
        if (pattern.size() > x.size()) return x.size();
        const auto flags = detail::occurrences(x, pattern, are_equal);
        const std::size_t found = detail::first_true(flags, plan, where);
        return found == flags.size() ? x.size() : found;
    });

/// Where it last stands.
inline constexpr auto find_end = detail::with_default<2, std::equal_to<>>(
    []<ArrayLike X, ArrayLike Pattern, AlgorithmFunctor Equal>(const X& x, const Pattern& pattern, Equal are_equal,
                                                               const Plan& plan = {},
                                                               detail::Location where = detail::here()) -> std::size_t {
        const std::size_t found = search(kiln::reversed(x), kiln::reversed(pattern), are_equal, plan, where);
        return found == x.size() ? found : x.size() - pattern.size() - found;
    });

/// Where `length` copies of `value` first stand.
inline constexpr auto search_n =
    []<ArrayLike X, StorableType T>(const X& x, std::size_t length, const T& value, const Plan& plan = {},
                                    detail::Location where = detail::here()) -> std::size_t {
    if (length == 0 || length > x.size()) return length == 0 ? 0 : x.size();
    // Only the first of a run looks ahead, so the work is linear.
    const auto flags = kiln::map(detail::as_test(detail::equals(value)), detail::flat(x));
    const auto stands_here = detail::occurrences(flags, kiln::repeat(true, length), std::equal_to<>{});
    const auto starts_run = [flags, stands_here](const Index& first) {
        return (first == 0 || !detail::element_of(flags, first - 1)) && detail::element_of(stands_here, first);
    };
    const std::size_t found = find_if(kiln::iota<std::int64_t>(stands_here.size()), starts_run, plan, where);
    return found == stands_here.size() ? x.size() : found;
};

inline constexpr auto is_partitioned =
    []<ArrayLike X, AlgorithmFunctor Predicate>(const X& x, Predicate predicate, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> bool {
    return detail::first_neighbours(std::less<>{}, kiln::map(detail::as_test(predicate), x), plan, where) == x.size();
};

inline constexpr auto is_sorted_until = detail::with_default<1, std::less<>>(
    []<ArrayLike X, AlgorithmFunctor Less>(const X& x, Less less, const Plan& plan = {},
                                           detail::Location where = detail::here()) -> std::size_t {
        return std::min(detail::first_neighbours(detail::flipped(detail::ordering(less)), x, plan, where) + 1,
                        x.size());
    });

inline constexpr auto is_sorted = detail::with_default<1, std::less<>>(
    []<ArrayLike X, AlgorithmFunctor Less>(const X& x, Less less, const Plan& plan = {},
                                           detail::Location where = detail::here()) -> bool {
        return is_sorted_until(x, less, plan, where) == x.size();
    });

}  // namespace kiln
