// Derivatives of functors, in reverse mode.
#pragma once

#include <kiln/lang/functor.hpp>

namespace kiln {
namespace detail {

/// Of a function with one result: that result, and then its derivative by each argument.
void record_gradient(Routine function, std::span<const Operand> arguments, std::span<Operand> results, Location where);
void stop_gradients(std::span<Operand> leaves, Location where);

/// The type in which a derivative is computed.
template <class T>
using Differentiated = std::conditional_t<Small<T>, float, T>;

/// A functor with the parameters of `F`.
template <std::size_t K, class F, bool GivesValue>
struct Derivative {
    template <class... Arguments>
        requires(K < sizeof...(Arguments)) && std::invocable<const F&, const Arguments&...>
    auto operator()(const Arguments&... arguments) const {
        const std::tuple<const Arguments&...> all(arguments...);
        using Given = std::remove_cvref_t<decltype(std::get<K>(all))>;
        static_assert(KernelData<Given>, "kiln: a derivative is by a number, a Vec or a struct; for a buffer, use "
                                         "launch_adjoint");
        static_assert(!KernelInteger<Given>, "kiln: an integer has no derivative; write 2.0f for 2");
        using T = Plain<Given>;
        using X = Differentiated<T>;
        const auto with = [&]<std::size_t... J>(const Value<T>& own, std::index_sequence<J...>) {
            return f([&]() -> decltype(auto) {
                if constexpr (J == K) return own;
                else return std::get<J>(all);
            }()...);
        };
        const Value<X> x(std::get<K>(all), where);
        using Returned = decltype(with(std::declval<const Value<T>&>(), std::index_sequence_for<Arguments...>{}));
        static_assert(KernelFloating<Returned> || Small<Returned>,
                      "kiln: the function that is differentiated must return one floating number");
        using R = Plain<Returned>;
        const Routine function = define_functor<Differentiated<R>, X>(
            [&](const Value<X>& own) { return with(Value<T>(own, where), std::index_sequence_for<Arguments...>{}); });
        const auto both = build<Value<Tuple<Differentiated<R>, X>>>(
            [&](std::span<Operand> results) { record_gradient(function, operands_of(x), results, where); });
        if constexpr (GivesValue) return detail::tuple_of(Value<R>(get<0>(both), where), Value<T>(get<1>(both), where));
        else return Value<T>(get<1>(both), where);
    }

    F f;
    Location where;
};

}  // namespace detail

/// A functor with `f`'s parameters, which gives the derivative of `f`'s floating result by its argument `K`. That is a
/// number, a `Vec` or a struct, and the derivative has its type. What `f` captures is constant.
template <std::size_t K = 0, KernelFunctor F>
detail::Derivative<K, F, false> grad(F f, detail::Location where = detail::here()) {
    return {std::move(f), where};
}

/// As `grad`, but the functor gives a `Tuple` of `f`'s result and the derivative.
template <std::size_t K = 0, KernelFunctor F>
detail::Derivative<K, F, true> value_and_grad(F f, detail::Location where = detail::here()) {
    return {std::move(f), where};
}

/// `value`, which a derivative takes for a constant.
template <KernelData T>
T stop_gradient(const T& value, [[maybe_unused]] detail::Location where = detail::here()) {
    if constexpr (TracedData<T>) {
        detail::Operands<T> leaves = detail::operands_of(value);
        detail::stop_gradients(leaves, where);
        return detail::from_operands<T>(leaves.data());
    } else {
        return value;
    }
}

}  // namespace kiln
