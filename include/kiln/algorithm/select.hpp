// Selections. Each keeps the order, and its answer is how many elements it chose.
#pragma once

#include <kiln/algorithm/answer.hpp>

namespace kiln {
namespace detail {

/// `choice` makes a `Tuple` of what to write and whether to, from the elements of the arrays.
template <AnswerArray Count, ArrayLike Out, class Choice, ArrayLike... Arrays>
Answered<Count> copy_chosen(const char* kind, const Count& count, const Out& out, Choice choice, const Plan& plan,
                            Location where, const Arrays&... arrays) {
    return detail::compact(
        count, call_on<Tuple<ElementOf<Out>, bool>>(kiln::map(choice, detail::flat(arrays)...), plan, where),
        {kind, detail::destination(out)});
}

template <class Predicate>
auto if_it_holds(Predicate predicate) {
    return [predicate](const auto& value) { return detail::tuple_of(value, detail::holds(predicate, value)); };
}

}  // namespace detail

/// As `copy_if`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto copy_if_into = detail::overloads(
    []<AnswerArray Count, ArrayLike X, WritableArray Out, AlgorithmFunctor Predicate>(
        Count&& count, const X& x, Out&& out, Predicate predicate, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
        return detail::copy_chosen("copy_if", count, out, detail::if_it_holds(predicate), plan, where, x);
    },
    []<AnswerArray Count, ArrayLike X, ArrayLike Stencil, WritableArray Out, AlgorithmFunctor Predicate>(
        Count&& count, const X& x, const Stencil& stencil, Out&& out, Predicate predicate, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
        const auto choice = [predicate](const auto& value, const auto& mark) {
            return detail::tuple_of(value, detail::holds(predicate, mark));
        };
        return detail::copy_chosen("copy_if", count, out, choice, plan, where, x, stencil);
    });
/// `out` gets the elements that satisfy the predicate, or for which `stencil[i]` does. Returns their number.
inline constexpr auto copy_if = detail::returning("copy_if_into", copy_if_into);

/// As `transform_if`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto transform_if_into =
    []<AnswerArray Count, ArrayLike X, WritableArray Out, AlgorithmFunctor F, AlgorithmFunctor Predicate>(
        Count&& count, const X& x, Out&& out, F f, Predicate predicate, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
    const auto choice = [f, predicate](const auto& value) {
        const Value<bool> is_chosen = detail::holds(predicate, value);
        Value<detail::ElementOf<Out>> result;
        if_(is_chosen, [&] { result = decltype(result)(detail::call(f, value)); });
        return detail::tuple_of(result, is_chosen);
    };
    return detail::copy_chosen("transform_if", count, out, choice, plan, where, x);
};
/// `f(x[i])` where `predicate(x[i])`. `f` sees no other element.
inline constexpr auto transform_if = detail::returning("transform_if_into", transform_if_into);

/// As `remove_if`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto remove_if_into = []<AnswerArray Count, WritableArray X, AlgorithmFunctor Predicate>(
                                           Count&& count, X&& x, Predicate predicate, const Plan& plan = {},
                                           detail::Location where = detail::here()) -> detail::Answered<Count> {
    return detail::copy_chosen("remove_if", count, x, detail::if_it_holds(detail::negated(predicate)), plan, where, x);
};
/// Moves the elements that do not satisfy the predicate to the front, and returns their number. The rest of `x` stays
/// as it was.
inline constexpr auto remove_if = detail::returning("remove_if_into", remove_if_into);

/// As `remove`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto remove_into = []<AnswerArray Count, WritableArray X, StorableType T>(
                                        Count&& count, X&& x, const T& value, const Plan& plan = {},
                                        detail::Location where = detail::here()) -> detail::Answered<Count> {
    return remove_if_into(count, x, detail::equals(value), plan, where);
};

// A function, so that it overloads that of <cstdio>.
/// Moves the elements that differ from the value to the front, and returns their number.
template <WritableArray X, StorableType T>
std::size_t remove(X&& x, const T& value, const Plan& plan = {}, detail::Location where = detail::here()) {
    return detail::returning("remove_into", remove_into)(x, value, plan, where);
}

/// As `unique_copy`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto unique_copy_into = detail::with_default<3, std::equal_to<>>(
    []<AnswerArray Count, ArrayLike X, WritableArray Out, AlgorithmFunctor Equal>(
        Count&& count, const X& x, Out&& out, Equal equal, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count> {
        using T = detail::ElementOf<X>;
        const auto twice = kiln::map([](const auto& value) { return detail::tuple_of(value, value); }, x);
        return detail::compact(count, detail::call_on<Tuple<detail::ElementOf<Out>, T>, Equal>(twice, plan, where),
                               {.kind = "unique",
                                .kept = detail::destination(out),
                                .define_equality = [&] { return detail::define_functor<bool, T, T>(equal); },
                                .only_moves = static_cast<const void*>(&x) == &out});
    });
/// The first of each run of equal neighbours.
inline constexpr auto unique_copy = detail::returning("unique_copy_into", unique_copy_into);

/// As `unique`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto unique_into =
    detail::with_default<2, std::equal_to<>>([]<AnswerArray Count, WritableArray X, AlgorithmFunctor Equal>(
                                                 Count&& count, X&& x, Equal equal, const Plan& plan = {},
                                                 detail::Location where = detail::here()) -> detail::Answered<Count> {
        return unique_copy_into(count, x, x, equal, plan, where);
    });
/// Moves the first of each run of equal neighbours to the front, and returns their number.
inline constexpr auto unique = detail::returning("unique_into", unique_into);

/// As `partition_copy`, but it does not wait. `count` gets how many went to `chosen`.
inline constexpr auto partition_copy_into =
    []<AnswerArray Count, ArrayLike X, WritableArray Chosen, WritableArray Others, AlgorithmFunctor Predicate>(
        Count&& count, const X& x, Chosen&& chosen, Others&& others, Predicate predicate, const Plan& plan = {},
        detail::Location where = detail::here()) -> detail::Answered<Count, detail::IndexPair> {
    const auto choice = [predicate](const auto& value) {
        return detail::tuple_of(value, value, detail::holds(predicate, value));
    };
    const detail::Destination second = detail::destination(others);
    const auto split = [&] {
        return detail::compact(count,
                               detail::call_on<Tuple<detail::ElementOf<Chosen>, detail::ElementOf<Others>, bool>>(
                                   kiln::map(choice, x), plan, where),
                               {"partition", detail::destination(chosen), &second});
    };
    if constexpr (detail::IsReturned<Count>) {
        const std::size_t first = split();
        return {first, x.size() - first};
    } else {
        split();
    }
};
/// `chosen` gets the elements that satisfy the predicate, and `others` the rest. Returns how many went to `chosen`, and
/// how many to `others`.
inline constexpr auto partition_copy = detail::returning("partition_copy_into", partition_copy_into);

/// As `stable_partition`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto stable_partition_into = []<AnswerArray Count, WritableArray X, AlgorithmFunctor Predicate>(
                                                  Count&& count, X&& x, Predicate predicate, const Plan& plan = {},
                                                  detail::Location where = detail::here()) -> detail::Answered<Count> {
    const auto others = detail::scratch<detail::ElementOf<X>>(x.size(), x.device());
    if constexpr (detail::IsReturned<Count>) {
        const auto [first, second] = partition_copy_into(count, x, x, others, predicate, plan, where);
        detail::write_part(x, first, others.slice(0, second), plan, where);
        return first;
    } else {
        partition_copy_into(count, x, x, others, predicate, plan, where);
        const auto joined = [&](const Index& place, auto element) {
            if_(place >= 0, [&] { element = detail::element_of(others, place); });
            return element;
        };
        const auto places =
            kiln::iota<std::int64_t>(x.size()) - kiln::cast<std::int64_t>(kiln::scalar(detail::flat(count)));
        detail::write_part(x, 0, kiln::map(joined, places, detail::flat(x)), plan, where);
    }
};
/// Moves the elements that satisfy the predicate before the others. Returns where the second part begins.
inline constexpr auto stable_partition = detail::returning("stable_partition_into", stable_partition_into);

/// As `partition`, but the answer goes to the first argument, and the call does not wait.
inline constexpr auto partition_into = stable_partition_into;
/// The same as `stable_partition`.
inline constexpr auto partition = detail::returning("partition_into", partition_into);

}  // namespace kiln
