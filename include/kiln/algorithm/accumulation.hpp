// What reductions and scans share: the rules for `init` and `op`.
#pragma once

#include <kiln/array/shaped.hpp>
#include <kiln/lang/working.hpp>

namespace kiln {

/// A value, or a functor without parameters that returns one.
template <class T>
concept InitialValue = detail::DataOrTuple<T> || requires(const T& init) {
    { init() } -> detail::DataOrTuple;
};

/// A functor that combines or transforms elements.
template <class F>
concept AlgorithmFunctor = KernelFunctor<F> && !std::same_as<F, Plan> && !ArrayLike<F> && !std::same_as<F, Axis> &&
                           !std::same_as<F, KeepAxis> && !StorableType<F>;

namespace detail {

struct NoInitial {};
inline constexpr NoInitial no_initial;

class Accumulation {
public:
    Accumulation(const Layout& accumulator, bool commutes) : type(accumulator), is_marked_commutative(commutes) {}
    Accumulation(const Accumulation&) = delete;
    Accumulation& operator=(const Accumulation&) = delete;

    virtual Routine define_operator() const = 0;
    virtual std::optional<Routine> define_initial() const = 0;
    /// From the accumulator to the output's element.
    virtual std::optional<Routine> define_conversion() const = 0;

    const Layout& type;
    const bool is_marked_commutative;

    /// Of one that runs none of the user's code.
    struct BuiltIn {
        TypeSignature types;
        std::uint64_t initial_bits;
    };
    std::optional<BuiltIn> built_in;

protected:
    ~Accumulation() = default;
};

enum class ScanKind : std::uint8_t { inclusive, exclusive };

void run_reduce(const AlgorithmCall& call, const Accumulation& accumulation, void* result);
void run_reduce_into(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out);
void run_scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out);
void run_axis_reduce(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& shape, Axis axis,
                     const Destination& out);
void run_axis_scan(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& shape, Axis axis,
                   ScanKind kind, const Destination& out);

template <InitialValue Init>
auto initial_value(const Init& init) {
    if constexpr (StorableType<Init>) return as_argument(init);
    else if constexpr (TracedData<Init>) return init;
    else if constexpr (DataOrTuple<Init>) return detail::initial_value(as_data(init));
    else return detail::initial_value(init());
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
    } else if constexpr (is_complex<Accumulator>) {
        return RealOrComplex<T> && std::same_as<PartOf<Accumulator, T>, PartOf<Accumulator>>;
    } else if constexpr (TuplesOfOneArity<Accumulator, T>) {
        return []<class... As, class... Ts>(TypeList<As...>, TypeList<Ts...>) {
            return (can_accumulate<As, Ts>() && ...);
        }(typename Parts<Accumulator>::Types{}, typename Parts<T>::Types{});
    } else {
        return std::same_as<Accumulator, T> || (Small<T> && std::floating_point<Accumulator>);
    }
}

template <StorableType Accumulator, StorableType T>
void expect_accumulator() {
    static_assert(can_accumulate<Accumulator, T>(),
                  "kiln: init, or else the output, sets the accumulator's type, and this one would narrow the "
                  "elements; give it their type, as in 0.0f or std::int64_t{0}");
}

template <class T>
concept SignedInteger = ScalarType<T> && is_signed(type_of<T>);

/// The elements as an accumulator may convert them. A sum wraps to the right result, but an order would not.
template <StorableType Accumulator, class Op, ArrayLike X>
decltype(auto) terms_for(const X& x) {
    if constexpr (!KernelUnsigned<Accumulator> || !SignedInteger<ElementOf<X>> ||
                  !(std::same_as<Op, minimum> || std::same_as<Op, maximum>)) {
        return x;
    } else {
        static_assert(std::same_as<Op, maximum>, "kiln: the minimum of signed elements may be negative, and this "
                                                 "accumulator is unsigned; give init, or the output, a signed type");
        return kiln::map(maximum{}, x, ElementOf<X>{0});
    }
}

/// The functor that returns its argument.
struct Unchanged {
    template <KernelData T>
    T operator()(const T& value) const {
        return value;
    }
};

/// `Finish` makes the output's element from a total. It borrows `init` and `op`.
template <StorableType Accumulator, StorableType Out, class Init, class Op, class Finish = Unchanged>
class AccumulationOf final : public Accumulation {
public:
    AccumulationOf(const Init& init, const Op& op)
        : Accumulation(layout_of<Accumulator>, detail::is_marked_commutative<Op>), init_(init), op_(op) {
        if constexpr (ScalarType<Init> && ScalarType<Accumulator> && ScalarType<Out> && is_built_in<Op> &&
                      std::same_as<Finish, Unchanged>)
            built_in = {type_signature<AccumulationOf>(), to_bits(init)};
    }

    template <ArrayLike X>
    static auto call(const X& x, const Plan& plan, Location where) {
        if constexpr (!std::same_as<Init, NoInitial>) expect_accumulator<AccumulatorOf<Init>, ElementOf<X>>();
        return detail::call_on<Accumulator, AccumulationOf>(detail::terms_for<Accumulator, Op>(x), plan, where);
    }

    Routine define_operator() const override {
        return define_functor<Accumulator, Accumulator, Accumulator>(detail::working(op_));
    }
    std::optional<Routine> define_conversion() const override { return define_functor<Out, Accumulator>(Finish{}); }

    std::optional<Routine> define_initial() const override {
        if constexpr (std::same_as<Init, NoInitial>) return {};
        else return define_functor<Accumulator>([&] { return detail::initial_value(init_); });
    }

private:
    const Init& init_;
    const Op& op_;
};

template <StorableType Accumulator, StorableType Out, class Finish = Unchanged, class Init, class Op>
AccumulationOf<Accumulator, Out, Init, Op, Finish> accumulation(const Init& init, const Op& op) {
    return {init, op};
}

}  // namespace detail
}  // namespace kiln
