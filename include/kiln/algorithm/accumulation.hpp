// What reductions and scans share: the rules for `init` and `op`.
#pragma once

#include <kiln/array/map.hpp>

namespace kiln {

/// A number, or a functor without parameters that returns one.
template <class T>
concept Initial = Scalar<T> || requires(const T& init) {
    { init() } -> Number;
};

/// A functor that combines or transforms elements.
template <class F>
concept Operation = Functor<F> && !std::same_as<F, Plan> && !Array<F>;

namespace detail {

struct NoInitial {};

struct Accumulation {
    Type type;
    /// Returns an empty operand if there is none.
    FunctionRef<Operand()> initial;
    FunctionRef<Routine()> define_operator;
    bool is_marked_commutative;
};

enum class ScanKind : std::uint8_t { inclusive, exclusive };

/// The bits of the result.
std::uint64_t run_reduce(const AlgorithmCall& call, const Accumulation& accumulation);
void run_reduce_into(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out);
void run_scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out);

template <Initial Init>
auto initial_value(const Init& init) {
    if constexpr (Scalar<Init>) return as_argument(init);
    else if constexpr (Scalar<std::remove_cvref_t<decltype(init())>>) return as_argument(init());
    else return Value<Plain<decltype(init())>>(init());
}

template <Initial Init>
using AccumulatorOf = Plain<decltype(detail::initial_value(std::declval<const Init&>()))>;

/// Whether an accumulator is at least as wide as the elements.
template <Scalar Accumulator, Scalar T>
constexpr bool can_accumulate() {
    constexpr Type accumulator = type_of<Accumulator>, element = type_of<T>;
    if (accumulator == element || common_type(accumulator, element) == accumulator || element == Type::boolean)
        return true;
    return is_integer(element) && sizeof(Accumulator) > sizeof(T) && (is_signed(accumulator) || !is_signed(element));
}

/// Hands `run` the type-erased form of a call.
template <Scalar Accumulator, Array X, class Init, class Op, class Run>
auto accumulate(const X& array, const Init& init, const Op& op, const Plan& plan, Location where, const Run& run) {
    static_assert(std::same_as<Init, NoInitial> || can_accumulate<Accumulator, ElementOf<X>>(),
                  "kiln: init sets the accumulator's type, and this one would narrow the elements; give it their type, "
                  "as in 0.0f or std::int64_t{0}");
    const auto x = detail::as_expression(array);
    const auto element = [&](const Cursor& cursor) { return Access::operand(Value<Accumulator>(x.at(cursor), {})); };
    const auto initial = [&] {
        if constexpr (std::same_as<Init, NoInitial>) return Operand{};
        else return Access::operand(detail::initial_value(init));
    };
    const auto define = [&] { return detail::define_operator<Accumulator>(op); };
    return run(AlgorithmCall{type_signature<decltype(x), Accumulator, Init, Op>(), x.size(), element, plan, where},
               Accumulation{type_of<Accumulator>, initial, define, is_marked_commutative<Op>});
}

}  // namespace detail
}  // namespace kiln
