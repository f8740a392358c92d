// Algorithms that treat each element alone.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln {

/// `out[i] = f(x[i])`, or `f(x[i], y[i])`.
inline constexpr auto transform = detail::overloads(
    []<ArrayLike X, WritableArray Out, AlgorithmFunctor F>(const X& x, Out&& out, F f, const Plan& plan = {},
                                                           detail::Location where = detail::here()) -> void {
        kiln::assign(out, kiln::map(std::move(f), x), plan, where);
    },
    []<ArrayLike X, ArrayLike Y, WritableArray Out, AlgorithmFunctor F>(
        const X& x, const Y& y, Out&& out, F f, const Plan& plan = {}, detail::Location where = detail::here())
        -> void { kiln::assign(out, kiln::map(std::move(f), x, y), plan, where); });

/// `out[i] = x[i]`.
inline constexpr auto copy = []<ArrayLike X, WritableArray Out>(const X& x, Out&& out, const Plan& plan = {},
                                                                detail::Location where = detail::here()) -> void {
    const detail::QueueScope queue(plan.queue);
    if constexpr (BufferOrSpan<X> && BufferOrSpan<Out> && std::same_as<detail::ElementOf<X>, detail::ElementOf<Out>>)
        out.slice(0, out.size()) = x;
    else kiln::assign(out, x, plan, where);
};

/// `out[i] = value`.
inline constexpr auto fill = []<WritableArray Out, StorableType T>(Out&& out, const T& value, const Plan& plan = {},
                                                                   detail::Location where = detail::here()) -> void {
    kiln::assign(out, value, plan, where);
};

/// `out[i] = f(i)`, or `f()`.
inline constexpr auto generate = []<WritableArray Out, AlgorithmFunctor F>(Out&& out, F f, const Plan& plan = {},
                                                                           detail::Location where =
                                                                               detail::here()) -> void {
    const auto element = [&](const Index& index) {
        if constexpr (std::invocable<const F&>) return detail::call(f);
        else return detail::call(f, index);
    };
    kiln::assign(out, kiln::map(element, kiln::iota<std::int64_t>(out.size())), plan, where);
};

/// Calls `f` with each element. That of a buffer or a span is the element itself, which `auto&` can change.
inline constexpr auto for_each = []<ArrayLike X, AlgorithmFunctor F>(X&& x, F f, const Plan& plan = {},
                                                                     detail::Location where = detail::here()) -> void {
    if constexpr (BufferOrSpan<X>) {
        const auto visit = [&](const Index& index) { return static_cast<void>(f(x[index])), Value<bool>(); };
        detail::run_map(detail::call_on<bool>(kiln::map(visit, kiln::iota<std::int64_t>(x.size())), plan, where),
                        nullptr);
    } else {
        const auto visit = [&](const auto& element) { return static_cast<void>(f(element)), Value<bool>(); };
        detail::run_map(detail::call_on<bool>(kiln::map(visit, x), plan, where), nullptr);
    }
};

/// `out` gets the elements, but `value` for those that satisfy the predicate.
inline constexpr auto replace_copy_if = []<ArrayLike X, WritableArray Out, AlgorithmFunctor Predicate, StorableType T>(
                                            const X& x, Out&& out, Predicate predicate, const T& value,
                                            const Plan& plan = {}, detail::Location where = detail::here()) -> void {
    using Result = Value<detail::ElementOf<Out>>;
    const auto replaced = [&](const auto& element) {
        return kiln::select(detail::holds(predicate, element),
                            detail::as_argument(kiln::cast<detail::ElementOf<Out>>(value)), Result(element));
    };
    transform(x, out, replaced, plan, where);
};

/// `out` gets the elements, but `value` for those that equal `old_value`.
inline constexpr auto replace_copy = []<ArrayLike X, WritableArray Out, StorableType T, StorableType U>(
                                         const X& x, Out&& out, const T& old_value, const U& value,
                                         const Plan& plan = {}, detail::Location where = detail::here()) -> void {
    replace_copy_if(x, out, detail::equals(old_value), value, plan, where);
};

/// Writes `value` over the elements that satisfy the predicate.
inline constexpr auto replace_if = []<WritableArray X, AlgorithmFunctor Predicate, StorableType T>(
                                       X&& x, Predicate predicate, const T& value, const Plan& plan = {},
                                       detail::Location where = detail::here()) -> void {
    replace_copy_if(x, x, predicate, value, plan, where);
};

/// Writes `value` over the elements that equal `old_value`.
inline constexpr auto replace = []<WritableArray X, StorableType T, StorableType U>(
                                    X&& x, const T& old_value, const U& value, const Plan& plan = {},
                                    detail::Location where = detail::here()) -> void {
    replace_copy(x, x, old_value, value, plan, where);
};

/// `x[0]`, and then `op(x[i], x[i - 1])`.
inline constexpr auto adjacent_difference = detail::with_default<2, std::minus<>>(
    []<ArrayLike X, WritableArray Out, AlgorithmFunctor Op>(const X& x, Out&& out, Op op, const Plan& plan = {},
                                                            detail::Location where = detail::here()) -> void {
        const auto difference = [&](const Index& index, const auto& element, const auto& previous) {
            Value<detail::ElementOf<Out>> result(element);
            if_(index > 0, [&] { result = decltype(result)(detail::call(op, element, previous)); });
            return result;
        };
        const auto elements = detail::flat(x);
        kiln::assign(out,
                     kiln::map(difference, kiln::iota<std::int64_t>(x.size()), elements,
                               kiln::shifted(elements, -1, Boundary::clamp)),
                     plan, where);
    });

}  // namespace kiln
