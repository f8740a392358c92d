// Selections. Each keeps the order, and returns how many elements it chose.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln {
namespace detail {

/// `choice` makes a `Tuple` of what to write and whether to, from the elements of the arrays.
template <ArrayLike Out, class Choice, ArrayLike... Arrays>
std::size_t copy_chosen(const char* kind, const Out& out, Choice choice, const Plan& plan, Location where,
                        const Arrays&... arrays) {
    return run_compaction(call_on<Tuple<ElementOf<Out>, bool>>(kiln::map(choice, detail::flat(arrays)...), plan, where),
                          {kind, detail::destination(out)});
}

template <class Predicate>
auto if_it_holds(Predicate predicate) {
    return [predicate](const auto& value) { return detail::tuple_of(value, detail::holds(predicate, value)); };
}

}  // namespace detail

/// `copy_if(x, out, predicate)`; `copy_if(x, stencil, out, predicate)` asks about `stencil[i]` instead.
inline constexpr auto copy_if = detail::overloads(
    []<ArrayLike X, WritableArray Out, AlgorithmFunctor Predicate>(
        const X& x, Out&& out, Predicate predicate, const Plan& plan = {}, detail::Location where = detail::here())
        -> std::size_t { return detail::copy_chosen("copy_if", out, detail::if_it_holds(predicate), plan, where, x); },
    []<ArrayLike X, ArrayLike Stencil, WritableArray Out, AlgorithmFunctor Predicate>(
        const X& x, const Stencil& stencil, Out&& out, Predicate predicate, const Plan& plan = {},
        detail::Location where = detail::here()) -> std::size_t {
        const auto choice = [predicate](const auto& value, const auto& mark) {
            return detail::tuple_of(value, detail::holds(predicate, mark));
        };
        return detail::copy_chosen("copy_if", out, choice, plan, where, x, stencil);
    });

/// `f(x[i])` where `predicate(x[i])`. `f` sees no other element.
inline constexpr auto transform_if = []<ArrayLike X, WritableArray Out, AlgorithmFunctor F, AlgorithmFunctor Predicate>(
                                         const X& x, Out&& out, F f, Predicate predicate, const Plan& plan = {},
                                         detail::Location where = detail::here()) -> std::size_t {
    const auto choice = [f, predicate](const auto& value) {
        const Value<bool> is_chosen = detail::holds(predicate, value);
        Value<detail::ElementOf<Out>> result;
        if_(is_chosen, [&] { result = decltype(result)(detail::call(f, value)); });
        return detail::tuple_of(result, is_chosen);
    };
    return detail::copy_chosen("transform_if", out, choice, plan, where, x);
};

/// Moves the other elements to the front, and returns their number. The rest of `x` stays as it was.
inline constexpr auto remove_if =
    []<WritableArray X, AlgorithmFunctor Predicate>(X&& x, Predicate predicate, const Plan& plan = {},
                                                    detail::Location where = detail::here()) -> std::size_t {
    return detail::copy_chosen("remove_if", x, detail::if_it_holds(detail::negated(predicate)), plan, where, x);
};

template <WritableArray X, StorableType T>
std::size_t remove(X&& x, const T& value, const Plan& plan = {}, detail::Location where = detail::here()) {
    return remove_if(x, detail::equals(value), plan, where);
}

/// The first of each run of equal neighbours.
inline constexpr auto unique_copy =
    detail::with_default<2, std::equal_to<>>([]<ArrayLike X, WritableArray Out, AlgorithmFunctor Equal>(
                                                 const X& x, Out&& out, Equal equal, const Plan& plan = {},
                                                 detail::Location where = detail::here()) -> std::size_t {
        using T = detail::ElementOf<X>;
        const auto twice = kiln::map([](const auto& value) { return detail::tuple_of(value, value); }, x);
        return detail::run_compaction(detail::call_on<Tuple<detail::ElementOf<Out>, T>, Equal>(twice, plan, where),
                                      {.kind = "unique",
                                       .kept = detail::destination(out),
                                       .define_equality = [&] { return detail::define_functor<bool, T, T>(equal); },
                                       .only_moves = static_cast<const void*>(&x) == &out});
    });

inline constexpr auto unique = detail::with_default<1, std::equal_to<>>(
    []<WritableArray X, AlgorithmFunctor Equal>(X&& x, Equal equal, const Plan& plan = {},
                                                detail::Location where = detail::here()) -> std::size_t {
        return unique_copy(x, x, equal, plan, where);
    });

/// Returns how many went to `chosen`, and how many to `others`.
inline constexpr auto partition_copy =
    []<ArrayLike X, WritableArray Chosen, WritableArray Others, AlgorithmFunctor Predicate>(
        const X& x, Chosen&& chosen, Others&& others, Predicate predicate, const Plan& plan = {},
        detail::Location where = detail::here()) -> std::pair<std::size_t, std::size_t> {
    const auto choice = [predicate](const auto& value) {
        return detail::tuple_of(value, value, detail::holds(predicate, value));
    };
    const detail::Destination second = detail::destination(others);
    const std::size_t count =
        detail::run_compaction(detail::call_on<Tuple<detail::ElementOf<Chosen>, detail::ElementOf<Others>, bool>>(
                                   kiln::map(choice, x), plan, where),
                               {"partition", detail::destination(chosen), &second});
    return {count, x.size() - count};
};

/// Returns where the second part begins.
inline constexpr auto stable_partition =
    []<WritableArray X, AlgorithmFunctor Predicate>(X&& x, Predicate predicate, const Plan& plan = {},
                                                    detail::Location where = detail::here()) -> std::size_t {
    const auto others = detail::scratch<detail::ElementOf<X>>(x.size(), x.device());
    const auto [first, second] = partition_copy(x, x, others, predicate, plan, where);
    detail::write_part(x, first, others.slice(0, second), plan, where);
    return first;
};

inline constexpr auto partition = stable_partition;

}  // namespace kiln
