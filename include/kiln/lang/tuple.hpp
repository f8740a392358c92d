// A tuple that kernels can hold. A std::tuple cannot be one: it is not plain data, and its layout is unspecified.
#pragma once

#include <kiln/lang/composite.hpp>

#include <tuple>

namespace kiln {
namespace detail {

template <std::size_t K, class T>
struct Slot {
    T item;
};

template <class Positions, class... Ts>
struct Slots;

/// The members of a `Tuple` or of its `Value`.
template <std::size_t... K, class... Ts>
struct Slots<std::index_sequence<K...>, Ts...> : Slot<K, Ts>... {
    Slots() = default;
    constexpr Slots(const Ts&... items) : Slot<K, Ts>{items}... {}
    explicit Slots(const Operand*& next) : Slot<K, Ts>{Access::take<Ts>(next)}... {}

    template <std::size_t J>
    constexpr auto& get() {
        return const_cast<std::remove_cvref_t<decltype(item_of<J>(*this))>&>(item_of<J>(*this));
    }

    template <std::size_t J>
    constexpr const auto& get() const {
        return item_of<J>(*this);
    }

private:
    template <std::size_t J, class T>
    static constexpr const T& item_of(const Slot<J, T>& slot) {
        return slot.item;
    }
};

}  // namespace detail

/// A tuple that kernels and buffers can hold. Read it with `get<K>(t)` or a structured binding. A functor that returns
/// a std::tuple or a std::pair gives one.
template <StorableType... Ts>
    requires(sizeof...(Ts) > 0)
struct Tuple : detail::Slots<std::index_sequence_for<Ts...>, Ts...> {
    Tuple() = default;
    constexpr Tuple(const Ts&... items) : detail::Slots<std::index_sequence_for<Ts...>, Ts...>(items...) {}
};

namespace detail {

template <class T>
inline constexpr std::size_t tuple_arity = 0;
template <class... Ts>
inline constexpr std::size_t tuple_arity<Tuple<Ts...>> = sizeof...(Ts);
template <class T>
inline constexpr std::size_t tuple_arity<Value<T>> = tuple_arity<T>;

template <class T>
inline constexpr bool is_standard_tuple = false;
template <class... Ts>
inline constexpr bool is_standard_tuple<std::tuple<Ts...>> = true;
template <class A, class B>
inline constexpr bool is_standard_tuple<std::pair<A, B>> = true;

template <StorableType... Ts>
struct Parts<Tuple<Ts...>> {
    static constexpr auto leaves = [] {
        std::size_t end = 0;
        const auto place = [&](std::size_t size, std::size_t alignment) {
            end = (end + alignment - 1) / alignment * alignment + size;
            return end - size;
        };
        return join_leaves<Ts...>({place(sizeof(Ts), alignof(Ts))...});
    }();
    using Types = TypeList<Ts...>;
    using Members = Slots<std::index_sequence_for<Ts...>, Value<Ts>...>;

    template <class Object, class F>
    static constexpr decltype(auto) unpack(Object& object, const F& f) {
        return [&]<std::size_t... K>(std::index_sequence<K...>) -> decltype(auto) {
            return f(object.template get<K>()...);
        }(std::index_sequence_for<Ts...>{});
    }
};

template <class... Tos, class... Froms>
    requires(sizeof...(Tos) == sizeof...(Froms) && !std::same_as<Tuple<Tos...>, Tuple<Froms...>>)
struct Conversion<Tuple<Tos...>, Tuple<Froms...>> {
    static constexpr bool is_implicit = true;

    template <class From>
    static constexpr auto apply(const From& from) {
        return Parts<Tuple<Froms...>>::unpack(from, [](const auto&... each) { return make<Tuple<Tos...>>(each...); });
    }
};

template <KernelData... Ts>
constexpr auto tuple_of(const Ts&... items) {
    return kiln::make<Tuple<Plain<Ts>...>>(items...);
}

/// `value`, but a `Tuple` for a std::tuple or a std::pair.
template <class T>
constexpr decltype(auto) as_data(const T& value) {
    if constexpr (is_standard_tuple<T>)
        return std::apply([](const auto&... each) { return detail::tuple_of(detail::as_data(each)...); }, value);
    else return value;
}

/// What a kernel can hold, or a std::tuple or std::pair of such.
template <class T>
concept DataOrTuple = KernelData<decltype(detail::as_data(std::declval<const T&>()))>;

/// Two `Tuple`s with as many members, plain or traced.
template <class A, class B>
concept TuplesOfOneArity = tuple_arity<A> != 0 && tuple_arity<A> == tuple_arity<B>;

template <std::size_t K, class A, class B>
constexpr auto is_less_from(const A& a, const B& b) {
    const auto &x = a.template get<K>(), &y = b.template get<K>();
    if constexpr (K + 1 == tuple_arity<A>) return x < y;
    else return kiln::select(y < x, false, kiln::select(x < y, true, is_less_from<K + 1>(a, b)));
}

}  // namespace detail

/// A member of a `Tuple`, plain or traced.
template <std::size_t K, class T>
    requires(K < detail::tuple_arity<std::remove_cvref_t<T>>)
constexpr auto& get(T&& tuple) {
    return tuple.template get<K>();
}

template <class A, class B>
    requires detail::TuplesOfOneArity<A, B>
constexpr auto operator==(const A& a, const B& b) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
        return kiln::cast<bool>((kiln::cast<int>(get<K>(a) == get<K>(b)) & ...));
    }(std::make_index_sequence<detail::tuple_arity<A>>{});
}

// The order is lexicographic.
#define KILN_X(symbol, ...)                                                                                            \
    template <class A, class B>                                                                                        \
        requires detail::TuplesOfOneArity<A, B>                                                                        \
    constexpr auto operator symbol(const A& a, const B& b) {                                                           \
        return __VA_ARGS__;                                                                                            \
    }
KILN_X(!=, !(a == b))
KILN_X(<, detail::is_less_from<0>(a, b))
KILN_X(>, b < a)
KILN_X(<=, !(b < a))
KILN_X(>=, !(a < b))
#undef KILN_X

}  // namespace kiln

template <class... Ts>
struct std::tuple_size<kiln::Tuple<Ts...>> : std::integral_constant<std::size_t, sizeof...(Ts)> {};
template <class... Ts>
struct std::tuple_size<kiln::Value<kiln::Tuple<Ts...>>> : std::tuple_size<kiln::Tuple<Ts...>> {};

template <std::size_t K, class... Ts>
struct std::tuple_element<K, kiln::Tuple<Ts...>> : std::tuple_element<K, std::tuple<Ts...>> {};
template <std::size_t K, class... Ts>
struct std::tuple_element<K, kiln::Value<kiln::Tuple<Ts...>>> : std::tuple_element<K, std::tuple<kiln::Value<Ts>...>> {
};
