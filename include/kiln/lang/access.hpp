// Which types a kernel can hold, and the way from a traced object to its registers and back.
#pragma once

#include <kiln/tree/record.hpp>

#include <array>
#include <tuple>
#include <utility>

namespace kiln {

template <class T>
class Value;

namespace detail {

/// Specialised for each type that is made of others. It has:
/// - `leaves`, a std::array of `Leaf`;
/// - `Members`, which holds a `Value` for each part, and is built from a `const Operand*&`;
/// - `unpack(object, f)`, which calls `f` with the parts of a `T` or of its `Members`.
template <class T>
struct Parts {};

}  // namespace detail

/// A struct named by `KILN_STRUCT`, a `Vec`, a std::array, an enum, `half` or `bfloat16`.
template <class T>
concept CompositeType = !ScalarType<T> && requires { detail::Parts<T>::leaves; };

/// What a `Value` or a `Buffer` can hold.
template <class T>
concept StorableType = ScalarType<T> || CompositeType<T>;

namespace detail {

template <class T>
struct PlainTraits {};

template <StorableType T>
struct PlainTraits<T> {
    using Plain = T;
};

template <class T>
struct PlainTraits<Value<T>> {
    using Plain = T;
};

/// `T`, of a `T` or a `Value<T>`.
template <class T>
using Plain = typename PlainTraits<std::remove_cvref_t<T>>::Plain;

}  // namespace detail

/// A `StorableType`, plain or traced.
template <class T>
concept KernelData = requires { typename detail::Plain<T>; };

/// A `Value` of any type.
template <class T>
concept TracedData = KernelData<T> && !StorableType<std::remove_cvref_t<T>>;

/// A plain number or a traced one.
template <class T>
concept KernelNumber = KernelData<T> && ScalarType<detail::Plain<T>>;

/// A `Value` of a `ScalarType`.
template <class T>
concept TracedNumber = KernelNumber<T> && TracedData<T>;

/// An integer or `bool`, plain or traced.
template <class T>
concept KernelInteger = KernelNumber<T> && std::integral<detail::Plain<T>>;

/// A `float` or `double`, plain or traced.
template <class T>
concept KernelFloating = KernelNumber<T> && std::floating_point<detail::Plain<T>>;

namespace detail {

template <class... Ts>
inline constexpr bool all_plain = (StorableType<Ts> && ...);

/// The types of `T`'s registers. `T` is plain, a `Value`, or a pointer, which names its own.
template <class T>
inline constexpr auto leaves_of = [] {
    // NOLINTNEXTLINE(bugprone-branch-clone): the discarded branches look alike to it
    if constexpr (KernelNumber<T>) return std::array{Leaf{type_of<Plain<T>>}};
    else if constexpr (KernelData<T>) return std::array(Parts<Plain<T>>::leaves);
    else return T::leaves;
}();

template <StorableType T>
inline constexpr Layout layout_of{leaves_of<T>, sizeof(T)};

// A long std::array makes long packs, and Clang refuses a fold of more than 256 terms. So these use braced lists.
template <class... Ts>
inline constexpr std::size_t leaf_count = [] {
    std::size_t total = 0;
    for (const std::size_t count : std::initializer_list<std::size_t>{leaves_of<Ts>.size()...}) total += count;
    return total;
}();

template <class... Ts>
using Operands = std::array<Operand, leaf_count<Ts...>>;

struct Access {
    /// For an object of one register.
    template <class Traced>
    static Traced adopt(Ref ref) {
        return Traced(Access{}, ref);
    }

    /// Builds the object from the next operands.
    template <class Traced>
    static Traced take(const Operand*& next) {
        if constexpr (KernelNumber<Traced> || (!KernelData<Traced> && leaf_count<Traced> == 1))
            return Traced(Access{}, (next++)->ref());
        else return Traced(Access{}, next);
    }

    template <class T>
    static Operand operand(const T& value) {
        if constexpr (ScalarType<T>) return Operand(value);
        else return {value.ref_, T::tree_type};
    }

    template <class T>
    static void put(const T& value, Operand*& next) {
        if constexpr (CompositeType<T>) {
            const auto* bytes = reinterpret_cast<const std::byte*>(&value);
            for (const Leaf& leaf : leaves_of<T>) *next++ = plain_operand(leaf.type, bytes + leaf.offset);
        } else if constexpr (KernelData<T> && !KernelNumber<T>) {
            Parts<Plain<T>>::unpack(
                value, [&](const auto&... part) { std::ignore = std::initializer_list<int>{(put(part, next), 0)...}; });
        } else {
            *next++ = operand(value);
            if constexpr (leaf_count<T> > 1) *next++ = operand(value.size_);
        }
    }
};

template <class... Ts>
Operands<Ts...> operands_of(const Ts&... values) {
    Operands<Ts...> operands;
    [[maybe_unused]] Operand* next = operands.data();
    std::ignore = std::initializer_list<int>{(Access::put(values, next), 0)...};
    return operands;
}

/// Operands that have only their types.
template <class Traced>
Operands<Traced> blank_operands() {
    Operands<Traced> operands;
    for (std::size_t k = 0; k < operands.size(); ++k) operands[k].type = leaves_of<Traced>[k].type;
    return operands;
}

template <class Traced>
Traced from_operands(const Operand* next) {
    return Access::take<Traced>(next);
}

/// Builds an object from the registers that `fill` puts in a span of blank operands.
template <class Traced, class Fill>
Traced build(const Fill& fill) {
    Operands<Traced> operands = blank_operands<Traced>();
    fill(std::span<Operand>(operands));
    return from_operands<Traced>(operands.data());
}

/// As `build`, for a place that must outlive the expression that names it.
template <class Traced, class Fill>
Traced& build_in_arena(const Fill& fill) {
    return *new (record::arena(sizeof(Traced))) Traced(build<Traced>(fill));
}

/// Calls `f` with objects of these types, built one after another from `operands`.
template <class... Traced, class F>
decltype(auto) call_with(F& f, [[maybe_unused]] const Operand* operands) {
    constexpr auto firsts = [] {
        std::array<std::size_t, sizeof...(Traced) + 1> sums{0, leaf_count<Traced>...};
        for (std::size_t k = 1; k < sums.size(); ++k) sums[k] += sums[k - 1];
        return sums;
    }();
    return [&]<std::size_t... K>(std::index_sequence<K...>) -> decltype(auto) {
        return f(from_operands<Traced>(operands + firsts[K])...);
    }(std::index_sequence_for<Traced...>{});
}

/// The next parameters of the function that is being defined.
template <class... Traced>
Operands<Traced...> function_parameters() {
    Operands<Traced...> operands;
    [[maybe_unused]] std::size_t first = 0;
    (record::function_parameters(
         {leaves_of<Traced>, 0},
         std::span(operands).subspan(std::exchange(first, first + leaf_count<Traced>), leaf_count<Traced>)),
     ...);
    return operands;
}

/// Specialised where a conversion involves a `CompositeType`. It has `is_implicit`, and `apply` for a plain or traced
/// value.
template <class To, class From>
struct Conversion {};

/// What can be cast to `To`, where one of the two is a `CompositeType`.
template <class From, class To>
concept ConvertsTo = KernelData<From> && requires { Conversion<To, Plain<From>>::is_implicit; };

}  // namespace detail
}  // namespace kiln
