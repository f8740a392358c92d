// What reductions and scans share: the rules for `init` and `op`.
#pragma once

#include <kiln/array/map.hpp>

namespace kiln {

/// A value, or a functor without parameters that returns one.
template <class T>
concept InitialValue = StorableType<T> || requires(const T& init) {
    { init() } -> KernelData;
};

/// A functor that combines or transforms elements.
template <class F>
concept AlgorithmFunctor = KernelFunctor<F> && !std::same_as<F, Plan> && !ArrayLike<F>;

namespace detail {

struct NoInitial {};

/// It accumulates in the type of the call's elements.
struct Accumulation {
    bool has_initial;
    /// Yields `init`.
    FunctionRef<void()> initial;
    FunctionRef<Routine()> define_operator;
    /// From the accumulator's type to the output's.
    FunctionRef<Routine()> define_conversion;
    bool is_marked_commutative;
};

enum class ScanKind : std::uint8_t { inclusive, exclusive };

void run_reduce(const AlgorithmCall& call, const Accumulation& accumulation, void* result);
void run_reduce_into(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out);
void run_scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out);

template <InitialValue Init>
auto initial_value(const Init& init) {
    if constexpr (StorableType<Init>) return as_argument(init);
    else if constexpr (StorableType<std::remove_cvref_t<decltype(init())>>) return as_argument(init());
    else return Value<Plain<decltype(init())>>(init());
}

template <InitialValue Init>
using AccumulatorOf = Plain<decltype(detail::initial_value(std::declval<const Init&>()))>;

/// Whether an accumulator is at least as wide as the elements.
template <StorableType Accumulator, StorableType T>
constexpr bool can_accumulate() {
    if constexpr (ScalarType<Accumulator> && ScalarType<T>) {
        constexpr Type accumulator = type_of<Accumulator>, element = type_of<T>;
        if (accumulator == element || common_type(accumulator, element) == accumulator || element == Type::boolean)
            return true;
        return is_integer(element) && sizeof(Accumulator) > sizeof(T) &&
               (is_signed(accumulator) || !is_signed(element));
    } else if constexpr (AnyVec<Accumulator> && AnyVec<T>) {
        return can_accumulate<typename Accumulator::component_type, typename T::component_type>();
    } else {
        return std::same_as<Accumulator, T> || (Small<T> && std::floating_point<Accumulator>);
    }
}

/// Hands `run` the type-erased form of a call.
template <StorableType Accumulator, StorableType Out, ArrayLike X, class Init, class Op, class Run>
void accumulate(const X& array, const Init& init, const Op& op, const Plan& plan, Location where, const Run& run) {
    static_assert(std::same_as<Init, NoInitial> || can_accumulate<Accumulator, ElementOf<X>>(),
                  "kiln: init sets the accumulator's type, and this one would narrow the elements; give it their type, "
                  "as in 0.0f or std::int64_t{0}");
    const auto x = detail::as_expression(array);
    const auto element = [&](const Cursor& cursor) {
        record::yield(operands_of(Value<Accumulator>(x.at(cursor), {})));
    };
    const auto initial = [&] {
        if constexpr (!std::same_as<Init, NoInitial>) record::yield(operands_of(detail::initial_value(init)));
    };
    const auto define_operator = [&] { return detail::define_operator<Accumulator>(op); };
    const auto define_conversion = [] {
        return record::define([] {
            const auto total = from_operands<Value<Accumulator>>(function_parameters<Accumulator>().data());
            record::yield(operands_of(Value<Out>(total, {})));
        });
    };
    run(AlgorithmCall{type_signature<decltype(x), Accumulator, Out, Init, Op>(), x.size(), layout_of<Accumulator>,
                      element, plan, where},
        Accumulation{!std::same_as<Init, NoInitial>, initial, define_operator, define_conversion,
                     is_marked_commutative<Op>});
}

}  // namespace detail
}  // namespace kiln
