// From a launch's arguments to a kernel's parameters: the checks at compile time, and the conversions.
#pragma once

#include <kiln/runtime/buffer.hpp>

#include <boost/hana/find_if.hpp>
#include <boost/hana/length.hpp>
#include <boost/hana/optional.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/type.hpp>
#include <boost/hana/zip_with.hpp>

#include <string>

namespace kiln {

/// The argument for a `SharedPointer<T>` parameter.
template <StorableType T>
struct SharedSize {
    /// The type of the elements.
    using value_type = T;
    /// The number of elements.
    std::size_t count;
};

/// The argument that gives a `SharedPointer<T>` parameter `count` elements in each group.
template <StorableType T>
SharedSize<T> shared_size(std::size_t count) {
    return {count};
}

namespace detail {

namespace hana = boost::hana;

template <class T>
inline constexpr bool is_shared_size = false;
template <class T>
inline constexpr bool is_shared_size<SharedSize<T>> = true;

/// `Argument` is as a forwarding reference deduces it.
template <class Argument>
inline constexpr bool is_read_only = std::is_const_v<std::remove_reference_t<Argument>>;
template <class Argument>
    requires requires { typename std::remove_cvref_t<Argument>::element_type; }
inline constexpr bool is_read_only<Argument> = std::is_const_v<typename std::remove_cvref_t<Argument>::element_type>;

/// The parameter that a lambda's `auto` gets for an argument. An argument that fits none gets one that refuses it.
template <class Argument>
constexpr auto natural_parameter() {
    using Given = std::remove_cvref_t<Argument>;
    if constexpr (StorableType<Given>) return hana::type_c<Value<Given>>;
    else if constexpr (is_shared_size<Given>) return hana::type_c<SharedPointer<typename Given::value_type>>;
    else if constexpr (!BufferOrSpan<Given>) return hana::type_c<GlobalPointer<char>>;
    else if constexpr (is_read_only<Argument>) return hana::type_c<GlobalPointer<const typename Given::value_type>>;
    else return hana::type_c<GlobalPointer<typename Given::value_type>>;
}

template <class Argument>
using NaturalParameter = typename decltype(natural_parameter<Argument>())::type;

enum class Mistake : std::uint8_t { none, count, parameter, host_memory, kind, element, space, constness, narrowing };

template <class Parameter, class Argument>
constexpr Mistake mistake_in_passing() {
    using Given = std::remove_cvref_t<Argument>;
    if constexpr (!TracedType<Parameter>) {
        return Mistake::parameter;
    } else if constexpr (StorableType<Given> && std::same_as<Parameter, Value<Given>>) {
        return Mistake::none;
    } else if constexpr (std::is_pointer_v<Given> || HostRange<Given>) {
        return Mistake::host_memory;
    } else if constexpr (TracedNumber<Parameter>) {
        using Wanted = Plain<Parameter>;
        if (!ScalarType<Given>) return Mistake::kind;
        const bool narrows = std::floating_point<Given> && (std::integral<Wanted> || sizeof(Wanted) < sizeof(Given));
        return narrows ? Mistake::narrowing : Mistake::none;
    } else if constexpr (TracedData<Parameter>) {
        return Small<Parameter> && std::floating_point<Given> ? Mistake::narrowing : Mistake::kind;
    } else if constexpr (BufferOrSpan<Given> || is_shared_size<Given>) {
        const bool wants_buffer = Parameter::space == AddrSpace::Global || Parameter::space == AddrSpace::Constant;
        if (BufferOrSpan<Given> ? !wants_buffer : Parameter::space != AddrSpace::Shared) return Mistake::space;
        if (!std::same_as<typename Given::value_type, typename Parameter::value_type>) return Mistake::element;
        return BufferOrSpan<Given> && Parameter::is_writable && is_read_only<Argument> ? Mistake::constness
                                                                                       : Mistake::none;
    } else {
        return Mistake::kind;
    }
}

/// Both are `hana::tuple_t`s.
template <class Parameters, class Arguments>
constexpr Mistake first_mistake(Parameters parameters, Arguments arguments) {
    if constexpr (decltype(hana::length(parameters))::value != decltype(hana::length(arguments))::value) {
        return Mistake::count;
    } else {
        constexpr auto judge = []<class Parameter, class Argument>(Parameter, Argument) {
            return hana::int_c<static_cast<int>(
                mistake_in_passing<typename Parameter::type, typename Argument::type>())>;
        };
        constexpr auto is_mistake = []<class Verdict>(Verdict) { return hana::bool_c < Verdict::value != 0 > ; };
        return static_cast<Mistake>(
            hana::find_if(hana::zip_with(judge, parameters, arguments), is_mistake).value_or(hana::int_c<0>).value);
    }
}

template <Mistake mistake>
constexpr bool refuse() {
    static_assert(mistake != Mistake::count,
                  "kiln: the launch has more or fewer arguments than the kernel has parameters");
    static_assert(mistake != Mistake::parameter,
                  "kiln: a kernel's parameter must be a Value<T> or a Pointer<Space, T>");
    static_assert(mistake != Mistake::host_memory,
                  "kiln: a kernel cannot take a host pointer or container; pass a Buffer, or borrow(range)");
    static_assert(mistake != Mistake::kind, "kiln: a Value parameter takes a number or an object of its own type, and "
                                            "a pointer parameter a Buffer, a Span or shared_size<T>(n)");
    static_assert(mistake != Mistake::element,
                  "kiln: the argument's element type differs from that of the kernel's pointer");
    static_assert(mistake != Mistake::space, "kiln: wrong address space: a GlobalPointer or ConstantPointer takes a "
                                             "buffer, and a SharedPointer takes shared_size<T>(n)");
    static_assert(
        mistake != Mistake::constness,
        "kiln: a const buffer cannot be passed for a writable pointer; declare the parameter GlobalPointer<const T>");
    static_assert(
        mistake != Mistake::narrowing,
        "kiln: this floating argument would narrow to the parameter's type; convert it first, or write 0.5f for 0.5");
    return mistake != Mistake::none;
}

/// Fails to compile if the arguments do not fit. The result lets the caller skip what would only add more errors.
template <class... Arguments, class Result, class... Parameters>
constexpr bool arguments_fit(Result (* /*signature*/)(Parameters...)) {
    return !refuse<first_mistake(hana::tuple_t<Parameters...>, hana::tuple_t<Arguments...>)>();
}

template <class Result>
constexpr void expect_no_result() {
    static_assert(std::is_void_v<Result>, "kiln: a kernel cannot return a value; store it in a buffer");
}

[[noreturn]] void throw_inexact_argument(std::size_t index, const std::string& value, Location where);
Argument shared_argument(std::size_t count, std::size_t element_size);

template <ScalarType To, ScalarType Given>
To convert_exactly(Given given, [[maybe_unused]] std::size_t index, [[maybe_unused]] Location where) {
    const To value = convert<To>(given);
    if constexpr (std::integral<Given> && !std::same_as<Given, To>) {
        static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold every integer exactly");
        if (static_cast<long double>(value) != static_cast<long double>(given))
            throw_inexact_argument(index, std::to_string(given), where);
    }
    return value;
}

/// Writes an `Argument` for each of the parameter's leaves.
template <class Parameter, bool owns, class Given>
void put_argument(Argument*& next, const Given& given, [[maybe_unused]] std::size_t index,
                  [[maybe_unused]] Location where) {
    if constexpr (BufferOrSpan<Given>) {
        *next++ = owns ? Storage::of(given) : Storage::of(given).borrowed();
        if constexpr (leaf_count<Parameter> > 1) (next++)->bits = given.size();
    } else if constexpr (is_shared_size<Given>) {
        *next++ = shared_argument(given.count, sizeof(typename Given::value_type));
    } else if constexpr (ScalarType<Given>) {
        (next++)->bits = to_bits(convert_exactly<Plain<Parameter>>(given, index, where));
    } else {
        for (const Operand& leaf : operands_of(given)) (next++)->bits = leaf.bits;
    }
}

/// Unless the result `owns` its buffers, none of the user's code may run while it is in use.
template <bool owns = true, class... Parameters, class... Given>
auto to_arguments(void (* /*signature*/)(Parameters...), [[maybe_unused]] Location where, const Given&... given) {
    std::array<Argument, leaf_count<Parameters...>> arguments;
    [[maybe_unused]] Argument* next = arguments.data();
    [[maybe_unused]] std::size_t index = 0;
    (put_argument<Parameters, owns>(next, given, index++, where), ...);
    return arguments;
}

}  // namespace detail
}  // namespace kiln
