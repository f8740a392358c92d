// `Value` for types that are made of others, and two such types: enums and std::array.
#pragma once

#include <kiln/lang/value.hpp>

namespace kiln {
namespace detail {

template <class... Ts>
struct TypeList {};

/// The leaves of parts that lie at these offsets.
template <StorableType... Ts>
constexpr auto join_leaves(const std::array<std::size_t, sizeof...(Ts)>& offsets) {
    std::array<Leaf, leaf_count<Ts...>> leaves;
    std::size_t next = 0, part = 0;
    for (const std::span<const Leaf> of_part : {std::span<const Leaf>(leaves_of<Ts>)...}) {
        for (Leaf leaf : of_part) {
            leaf.offset += static_cast<std::uint32_t>(offsets[part]);
            leaves[next++] = leaf;
        }
        ++part;
    }
    return leaves;
}

template <StorableType T, std::size_t N>
constexpr auto repeat_leaves() {
    std::array<Leaf, N * leaf_count<T>> leaves;
    for (std::size_t k = 0; k < leaves.size(); ++k) {
        leaves[k] = leaves_of<T>[k % leaf_count<T>];
        leaves[k].offset += static_cast<std::uint32_t>(k / leaf_count<T> * sizeof(T));
    }
    return leaves;
}

/// Whether there is an argument for each member or component of `T`.
template <class T, class... Given>
constexpr bool has_as_many_parts() {
    if constexpr (!CompositeType<T>) return false;
    else
        return []<class... Part>(TypeList<Part...>) {
            return sizeof...(Part) == sizeof...(Given);
        }(typename Parts<T>::Types{});
}

template <CompositeType T, class... Given>
Operands<T> copies_of_parts(const Given&... given) {
    return [&]<class... Part>(TypeList<Part...>) {
        return operands_of(Value<Part>(given, {})...);
    }(typename Parts<T>::Types{});
}

struct PartsOnly {};

}  // namespace detail

/// A traced struct, vector or array. Its members have the names that `T`'s have, and are `Value`s themselves.
template <CompositeType T>
class Value<T> : public detail::Parts<T>::Members {
    using KilnMembers = typename detail::Parts<T>::Members;

public:
    using value_type = T;

    /// All zero.
    Value(detail::Location where = detail::here()) : Value(detail::PartsOnly{}, kiln_zeros(where).data()) {}

    Value(const Value& other, detail::Location where = detail::here())
        : Value(detail::PartsOnly{}, kiln_copies(other, where).data()) {}

    Value(const T& plain, detail::Location where = detail::here())
        : Value(detail::PartsOnly{}, kiln_copies(plain, where).data()) {}

    template <detail::ConvertsTo<T> From>
    explicit(!detail::Conversion<T, detail::Plain<From>>::is_implicit)
        Value(const From& other, detail::Location where = detail::here())
        : Value(detail::Conversion<T, detail::Plain<From>>::apply(other), where) {}

    template <KernelData... Given>
        requires(sizeof...(Given) > 1 && detail::has_as_many_parts<T, Given...>())
    Value(const Given&... parts) : Value(detail::PartsOnly{}, detail::copies_of_parts<T>(parts...).data()) {}

    ~Value() = default;

    Value& operator=(Value other) {
        detail::record::assign_leaves(detail::layout_of<T>, detail::operands_of(*this), detail::operands_of(other));
        return *this;
    }

    /// @internal
    const Value& operator=(Value) const {  // NOLINT(misc-unconventional-assign-operator): it only explains
        detail::refuse_const_store<T>();
        return *this;
    }

private:
    friend detail::Access;

    // The private names are prefixed so that they hide no member of the user's.
    Value(detail::Access, const detail::Operand*& next) : KilnMembers(next) {}
    Value(detail::PartsOnly, const detail::Operand* first) : KilnMembers(first) {}

    static detail::Operands<T> kiln_zeros(detail::Location where) {
        detail::Operands<T> leaves;
        detail::record::zero_leaves(detail::layout_of<T>, leaves, where);
        return leaves;
    }

    template <class Source>
    static detail::Operands<T> kiln_copies(const Source& source, detail::Location where) {
        detail::Operands<T> leaves = detail::operands_of(source);
        detail::record::copy_leaves(detail::layout_of<T>, leaves, where);
        return leaves;
    }
};

/// Between types of which one is a `CompositeType`.
template <StorableType To, KernelData From>
    requires(!(ScalarType<To> && KernelNumber<From>) &&
             (std::same_as<To, detail::Plain<From>> || detail::ConvertsTo<From, To>))
constexpr auto cast(const From& value) {
    if constexpr (std::same_as<To, detail::Plain<From>>) return value;
    else return detail::Conversion<To, detail::Plain<From>>::apply(value);
}

/// `T{parts...}`, plain if all the parts are, and otherwise traced.
template <CompositeType T, KernelData... Given>
    requires(detail::has_as_many_parts<T, Given...>())
constexpr auto make(const Given&... parts) {
    using namespace detail;
    if constexpr (all_plain<Given...>)
        return
            [&]<class... Part>(TypeList<Part...>) { return T{kiln::cast<Part>(parts)...}; }(typename Parts<T>::Types{});
    else return from_operands<Value<T>>(copies_of_parts<T>(parts...).data());
}

namespace detail {

/// A number, and two structs, vectors or arrays of one type.
template <class Condition, class A, class B>
concept ChoiceOfComposites = KernelNumber<Condition> && KernelData<A> && KernelData<B> && CompositeType<Plain<A>> &&
                             std::same_as<Plain<A>, Plain<B>>;

}  // namespace detail

template <class Condition, class A, class B>
    requires detail::ChoiceOfComposites<Condition, A, B>
constexpr auto select(const Condition& condition, const A& a, const B& b, detail::Location where = detail::here()) {
    using namespace detail;
    if constexpr (all_plain<Condition, A, B>) {
        return convert<bool>(condition) ? a : b;
    } else {
        const Operand is_first{record::copy(operand_as<bool>(condition), Type::boolean, where), Type::boolean};
        const auto first = operands_of(a), second = operands_of(b);
        return build<Value<Plain<A>>>([&](std::span<Operand> out) {
            for (std::size_t k = 0; k < out.size(); ++k)
                out[k] = {record::compute(Op::select, out[k].type, where, is_first, first[k], second[k]), out[k].type};
        });
    }
}

namespace detail {

/// The parts of a type that is one number in disguise.
template <ScalarType Raw>
struct WrappedParts {
    static constexpr auto leaves = leaves_of<Raw>;
    using Types = TypeList<>;

    struct Members {
        explicit Members(const Operand*& next) : bits(Access::take<Value<Raw>>(next)) {}

        Value<Raw> bits;
    };

    template <class Object, class F>
    static constexpr decltype(auto) unpack(Object& object, const F& f) {
        return f(object.bits);
    }
};

template <class T>
concept Enum = std::is_enum_v<T>;

template <Enum T>
struct Parts<T> : WrappedParts<std::underlying_type_t<T>> {};

template <ScalarType To, Enum From>
struct Conversion<To, From> {
    static constexpr bool is_implicit = std::is_convertible_v<From, To>;
    static constexpr To apply(From plain) { return static_cast<To>(plain); }
    static Value<To> apply(const Value<From>& traced) { return {traced.bits, {}}; }
};

template <Enum To, std::integral From>
struct Conversion<To, From> {
    static constexpr bool is_implicit = false;
    static constexpr To apply(From plain) { return static_cast<To>(plain); }

    static Value<To> apply(const Value<From>& traced) {
        return from_operands<Value<To>>(operands_of(Value<std::underlying_type_t<To>>(traced, {})).data());
    }
};

/// Two of one enum, of which at least one is traced.
template <class A, class B>
concept TracedEnums =
    KernelData<A> && KernelData<B> && Enum<Plain<A>> && std::same_as<Plain<A>, Plain<B>> && !all_plain<A, B>;

/// `elements[index]` for a traced index.
template <StorableType T, class Elements, TracedNumber I>
Value<T>& element_at(const Elements& operands, const I& index, Location where) {
    static_assert(KernelInteger<I>, "kiln: an index must be an integer");
    return build_in_arena<Value<T>>([&](std::span<Operand> out) {
        record::leaves_of_element(layout_of<T>, operands, Access::operand(index), out, where);
    });
}

template <class T, std::size_t>
using Each = T;

template <StorableType T, std::size_t N>
    requires(N > 0)
struct Parts<std::array<T, N>> {
    static constexpr auto leaves = repeat_leaves<T, N>();
    using Types = decltype([]<std::size_t... K>(std::index_sequence<K...>) {
        return TypeList<Each<T, K>...>{};
    }(std::make_index_sequence<N>{}));

    struct Members : std::array<Value<T>, N> {
        explicit Members(const Operand*& next) : Members(next, std::make_index_sequence<N>{}) {}

        using std::array<Value<T>, N>::operator[];

        template <TracedNumber I>
        Value<T>& operator[](const I& index) {
            return element_at<T>(all_leaves(), index, {});
        }

        template <TracedNumber I>
        const Value<T>& operator[](const I& index) const {
            return element_at<T>(all_leaves(), index, {});
        }

    private:
        template <std::size_t... K>
        Members(const Operand*& next, std::index_sequence<K...>)
            : std::array<Value<T>, N>{{Access::take<Each<Value<T>, K>>(next)...}} {}

        auto all_leaves() const {
            return unpack(*this, [](const auto&... element) { return operands_of(element...); });
        }
    };

    template <class Object, class F>
    static constexpr decltype(auto) unpack(Object& object, const F& f) {
        return [&]<std::size_t... K>(std::index_sequence<K...>) -> decltype(auto) {
            return f(object[K]...);
        }(std::make_index_sequence<N>{});
    }
};

}  // namespace detail

#define KILN_X(symbol)                                                                                                 \
    template <class A, class B>                                                                                        \
        requires detail::TracedEnums<A, B>                                                                             \
    Value<bool> operator symbol(const A & a, const B & b) {                                                            \
        using Raw = std::underlying_type_t<detail::Plain<A>>;                                                          \
        return kiln::cast<Raw>(a) symbol kiln::cast<Raw>(b);                                                           \
    }
// clang-format off
KILN_X(==) KILN_X(!=) KILN_X(<) KILN_X(<=) KILN_X(>) KILN_X(>=)
#undef KILN_X

}  // namespace kiln
// clang-format on

template <class T, std::size_t N>
struct std::tuple_size<kiln::Value<std::array<T, N>>> : std::integral_constant<std::size_t, N> {};

template <std::size_t K, class T, std::size_t N>
struct std::tuple_element<K, kiln::Value<std::array<T, N>>> {
    using type = kiln::Value<T>;
};
