// Calling a user's functor on traced values.
#pragma once

#include <kiln/lang/complex.hpp>
#include <kiln/lang/tuple.hpp>

#include <functional>

namespace kiln {
namespace detail {

/// A functor that calls another, and tells an algorithm that its operands may change places.
template <class Op>
struct Commutative {
    template <class A, class B>
    constexpr auto operator()(const A& a, const B& b) const {
        return op(a, b);
    }

    Op op;
};

template <class Op>
inline constexpr bool is_marked_commutative = false;
template <class Op>
inline constexpr bool is_marked_commutative<Commutative<Op>> = true;

/// Marks a lambda of kiln's own.
template <class F>
struct BuiltIn : F {};
template <class F>
BuiltIn(F) -> BuiltIn<F>;

/// Whether the functor's type says what it does with numbers. A user's may read captures or globals.
template <class F>
inline constexpr bool is_built_in = false;
template <class F>
inline constexpr bool is_built_in<BuiltIn<F>> = true;
template <class T>
inline constexpr bool is_built_in<std::plus<T>> = ScalarType<T> || std::is_void_v<T>;
template <class T>
inline constexpr bool is_built_in<std::multiplies<T>> = is_built_in<std::plus<T>>;

/// Calls a functor as `std::invoke` would, and returns its result as a new `Value`.
template <class F>
struct Call {
    template <class... Arguments>
    static auto on(const F& f, const Arguments&... arguments) {
        static_assert(std::invocable<const F&, const Arguments&...>,
                      "kiln: this functor cannot be called with traced values; give it auto or Value<T> parameters, "
                      "one for each array");
        static_assert(DataOrTuple<decltype(f(arguments...))>,
                      "kiln: a functor must return a value that a kernel can hold");
        return Value<Plain<decltype(as_data(f(arguments...)))>>(as_data(f(arguments...)), {});
    }
};

template <class F, class... Arguments>
auto call(const F& f, const Arguments&... arguments) {
    return Call<F>::on(f, arguments...);
}

template <class Op>
struct Call<Commutative<Op>> {
    template <class A, class B>
    static auto on(const Commutative<Op>& marked, const A& a, const B& b) {
        return detail::call(marked.op, a, b);
    }
};

// `std::plus<float>` takes only plain floats, so `std::plus<>` stands in for it, with the same conversions.
#define KILN_X(name)                                                                                                   \
    template <StorableType T>                                                                                          \
    struct Call<std::name<T>> {                                                                                        \
        template <class... Arguments>                                                                                  \
        static auto on(std::name<T>, const Arguments&... arguments) {                                                  \
            using Result = std::invoke_result_t<std::name<T>, Plain<Arguments>...>;                                    \
            return Value<Result>(std::name<>{}(Value<T>(arguments, {})...), {});                                       \
        }                                                                                                              \
    };
// clang-format off
KILN_X(plus) KILN_X(minus) KILN_X(multiplies) KILN_X(divides) KILN_X(modulus) KILN_X(negate)
KILN_X(bit_and) KILN_X(bit_or) KILN_X(bit_xor) KILN_X(bit_not) KILN_X(logical_and) KILN_X(logical_or) KILN_X(logical_not)
KILN_X(equal_to) KILN_X(not_equal_to) KILN_X(less) KILN_X(less_equal) KILN_X(greater) KILN_X(greater_equal)
#undef KILN_X

// These take only types whose `<` gives a plain `bool`.
template <> struct Call<std::ranges::less> {
    template <class A, class B> static auto on(std::ranges::less, const A& a, const B& b) { return a < b; }
};
template <> struct Call<std::ranges::greater> {
    template <class A, class B> static auto on(std::ranges::greater, const A& a, const B& b) { return a > b; }
};

/// The plain type of what `F` returns for traced `Ts`.
template <class F, class... Ts>
using ResultOf = Plain<decltype(detail::call(std::declval<const F&>(), std::declval<const Value<Ts>&>()...))>;
// clang-format on

/// Traces `f` once, as a function with these types.
template <StorableType Result, StorableType... Parameters, class F>
Routine define_functor(const F& f) {
    return record::define([&] {
        const auto apply = [&](const Value<Parameters>&... arguments) {
            record::yield(operands_of(Value<Result>(detail::call(f, arguments...), {})));
        };
        call_with<Value<Parameters>...>(apply, function_parameters<Parameters...>().data());
    });
}

}  // namespace detail

/// A function object. Its parameters are checked where it is called, since their types come from other arguments.
template <class F>
concept KernelFunctor =
    std::copy_constructible<F> && (std::is_class_v<F> || std::is_function_v<std::remove_pointer_t<F>>);

/// Promises that `op(a, b)` equals `op(b, a)`, which lets a reduction take its elements in any order.
template <KernelFunctor Op>
constexpr detail::Commutative<Op> commutative(Op op) {
    return {std::move(op)};
}

/// `min` as a functor, for a reduction or a scan.
struct minimum {
    /// `min(a, b)`.
    template <KernelData A, KernelData B>
    constexpr auto operator()(const A& a, const B& b) const {
        return kiln::min(a, b);
    }
};

/// `max` as a functor, for a reduction or a scan.
struct maximum {
    /// `max(a, b)`.
    template <KernelData A, KernelData B>
    constexpr auto operator()(const A& a, const B& b) const {
        return kiln::max(a, b);
    }
};

template <>
inline constexpr bool detail::is_built_in<minimum> = true;
template <>
inline constexpr bool detail::is_built_in<maximum> = true;

}  // namespace kiln
