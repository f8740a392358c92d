#pragma once

#include <kiln/lang/access.hpp>

#include <limits>

namespace kiln {

template <class T>
class Value {
    static_assert(detail::never<T>,
                  "kiln: a kernel cannot hold this type; if it is a struct, name its members with KILN_STRUCT");
};

namespace detail {

struct NothingTraced {};

/// For a generic function of kiln's own, which runs traced or plain.
template <class... Ts>
using ConstantsIfTraced = std::conditional_t<all_plain<Ts...>, NothingTraced, ConstantLiterals>;

template <class T>
void refuse_const_store() {
    static_assert(never<T>,
                  "kiln: cannot store through a ConstantPointer, a pointer to const or a const buffer, nor assign "
                  "to a const Value; a lambda that assigns must capture by reference, with [&]");
}

template <class T>
void refuse_plain_variable() {
    static_assert(never<T>, "kiln: a plain variable cannot take a traced Value; declare it as in Value<float> s = 0");
}

/// `static_cast`, with the result that kernels give where C++ has none.
template <ScalarType To, ScalarType From>
constexpr To convert(From value) {
    if constexpr (std::floating_point<From> && is_integer(type_of<To>)) {
        using Limits = std::numeric_limits<To>;
        if (__builtin_isnan(value)) return 0;
        if (value <= static_cast<From>(Limits::min())) return Limits::min();
        if (value >= static_cast<From>(Limits::max())) return Limits::max();
    }
    return static_cast<To>(value);
}

/// A plain number is converted on the host, so that `float_value = 0.5` needs no `double` on the device.
template <ScalarType To, KernelNumber From>
Operand operand_as(const From& value) {
    if constexpr (ScalarType<From>) return Operand(convert<To>(value));
    else return Access::operand(value);
}

template <ScalarType T, KernelNumber... Numbers>
Value<T> compute(Op op, Location where, const Numbers&... operands) {
    return Access::adopt<Value<T>>(record::compute(op, type_of<T>, where, operand_as<T>(operands)...));
}

/// The type that C++'s arithmetic gives these.
template <class... Numbers>
using Promoted = decltype((0 + ... + Plain<Numbers>{}));

/// An operator cannot have a default argument, but the conversion of its operand can.
template <class T>
struct Located {
    template <class Exact>
        requires std::is_base_of_v<T, Exact> && std::is_const_v<T>
    Located(const Exact& operand, Location line = here()) : value(operand), where(line) {}

    template <std::same_as<T> Exact>
        requires(!std::is_const_v<T>)
    Located(Exact& operand, Location line = here()) : value(operand), where(line) {}

    T& value;
    Location where;
};

/// Any number, with its line.
struct AnyNumber {
    template <KernelNumber T>
    AnyNumber(const T& value, Location line = here()) : operand(Access::operand(value)), where(line) {}

    Operand operand;
    Location where;
};

}  // namespace detail

/// A `T` inside a kernel. It behaves as a `T` does in C++, and is either a variable or an element of memory.
template <ScalarType T>
class Value<T> {
    using In = detail::Located<const Value>;
    using InOut = detail::Located<Value>;

public:
    /// The plain type that it stands for.
    using value_type = T;

    /// Zero.
    Value(detail::Location where = detail::here()) : ref_(detail::record::constant(tree_type, 0, where)) {}

    Value(const Value& other, detail::Location where = detail::here())
        : ref_(detail::record::copy({other.ref_, tree_type}, tree_type, where)) {}

    template <KernelNumber From>
    Value(const From& other, detail::Location where = detail::here())
        : ref_(detail::record::copy(detail::operand_as<T>(other), tree_type, where)) {}

    template <detail::ConvertsTo<T> From>
    explicit(!detail::Conversion<T, detail::Plain<From>>::is_implicit)
        Value(const From& other, detail::Location where = detail::here())
        : Value(detail::Conversion<T, detail::Plain<From>>::apply(other), where) {}

    ~Value() = default;

    // By value, so that the parameter's constructor converts the right side and notes its line.
    /// Changes the variable, or stores to the element of memory.
    Value& operator=(Value other) {
        detail::record::assign({ref_, tree_type}, {other.ref_, tree_type});
        return *this;
    }

    /// @internal
    const Value& operator=(Value) const {  // NOLINT(misc-unconventional-assign-operator): it only explains
        detail::refuse_const_store<T>();
        return *this;
    }

    /// @internal
    explicit operator bool() const {
        static_assert(detail::never<T>, "kiln: a plain if, while, for or ?: cannot test a traced Value; write "
                                        "if_(condition, [&] { ... }), while_ or range, or select");
        return false;
    }

    /// @internal
    template <ScalarType Plain>
        requires(!std::same_as<Plain, bool>)
    explicit operator Plain() const {
        static_assert(detail::never<Plain>, "kiln: a traced Value has no plain value while the kernel is traced; write "
                                            "cast<T>(value), and keep the result in auto or a Value<T>");
        return {};
    }

#define KILN_OPERATOR(symbol, op, Concept, ...)                                                                        \
    template <Concept B, Concept A = T>                                                                                \
    friend auto operator symbol(In a, const B& b) {                                                                    \
        return detail::compute<detail::Promoted<__VA_ARGS__>>(detail::Op::op, a.where, a.value, b);                    \
    }                                                                                                                  \
    template <Concept A, Concept B = T>                                                                                \
        requires ScalarType<A>                                                                                         \
    friend auto operator symbol(const A& a, In b) {                                                                    \
        return detail::compute<detail::Promoted<__VA_ARGS__>>(detail::Op::op, b.where, a, b.value);                    \
    }                                                                                                                  \
    template <Concept B, Concept A = T>                                                                                \
    friend Value& operator symbol##=(InOut a, const B & b) {                                                           \
        return a.value.update(detail::compute<detail::Promoted<__VA_ARGS__>>(detail::Op::op, a.where, a.value, b));    \
    }                                                                                                                  \
    template <Concept A, Concept B = T>                                                                                \
        requires ScalarType<A>                                                                                         \
    friend A& operator symbol##=(A & a, In) {                                                                          \
        detail::refuse_plain_variable<A>();                                                                            \
        return a;                                                                                                      \
    }
    /// As for a plain `T`, with C++'s promotions. The other operand may be plain.
    KILN_OPERATOR(+, add, KernelNumber, A, B)
    KILN_OPERATOR(-, subtract, KernelNumber, A, B)
    KILN_OPERATOR(*, multiply, KernelNumber, A, B)
    KILN_OPERATOR(/, divide, KernelNumber, A, B)
    KILN_OPERATOR(%, modulo, KernelInteger, A, B)
    KILN_OPERATOR(&, bit_and, KernelInteger, A, B)
    KILN_OPERATOR(|, bit_or, KernelInteger, A, B)
    KILN_OPERATOR(^, bit_xor, KernelInteger, A, B)
    KILN_OPERATOR(<<, shift_left, KernelInteger, A)
    KILN_OPERATOR(>>, shift_right, KernelInteger, A)
#undef KILN_OPERATOR

    friend Value<detail::Promoted<T>> operator+(In a) { return {a.value, a.where}; }
    friend auto operator-(In a) { return detail::compute<detail::Promoted<T>>(detail::Op::negate, a.where, a.value); }
    // A converted operand would tie with the built-in `!`, so this one takes the line last seen.
    /// Whether it is zero.
    Value<bool> operator!() const { return detail::compute<bool>(detail::Op::bit_not, {}, *this); }

    /// Each bit inverted, after C++'s promotions.
    template <KernelInteger A = T>
    friend auto operator~(In a) {
        return detail::compute<detail::Promoted<A>>(detail::Op::bit_not, a.where, a.value);
    }

    /// Adds one.
    friend Value& operator++(InOut a) { return a.value.step(detail::Op::add, a.where); }
    /// Subtracts one.
    friend Value& operator--(InOut a) { return a.value.step(detail::Op::subtract, a.where); }
    friend Value operator++(InOut a, int) { return a.value.step_after_copy(detail::Op::add, a.where); }
    friend Value operator--(InOut a, int) { return a.value.step_after_copy(detail::Op::subtract, a.where); }

private:
    friend detail::Access;
    static constexpr detail::Type tree_type = detail::type_of<T>;

    Value(detail::Access, detail::Ref ref) : ref_(ref) {}

    template <ScalarType From>
    Value& update(const Value<From>& result) {
        detail::record::assign({ref_, tree_type}, detail::Access::operand(result));
        return *this;
    }

    Value& step(detail::Op op, detail::Location where) {
        using Wide = detail::Promoted<T>;
        const auto one = detail::record::constant(detail::type_of<Wide>, detail::to_bits(Wide{1}), where);
        return update(detail::compute<Wide>(op, where, *this, detail::Access::adopt<Value<Wide>>(one)));
    }

    Value step_after_copy(detail::Op op, detail::Location where) {
        Value before(*this, where);
        step(op, where);
        return before;
    }

    detail::Ref ref_;
};

template <StorableType T>
Value(T) -> Value<T>;

/// The type of positions, sizes and loop counters inside a kernel.
using Index = Value<std::int64_t>;

namespace detail {

inline Value<bool> compare(Op op, const AnyNumber& a, const AnyNumber& b) {
    const Type common = common_type(a.operand.type, b.operand.type);
    return Access::adopt<Value<bool>>(record::compute(op, common, a.where, a.operand, b.operand));
}

}  // namespace detail

inline Value<bool> operator==(detail::AnyNumber a, detail::AnyNumber b) { return compare(detail::Op::equal, a, b); }
inline Value<bool> operator!=(detail::AnyNumber a, detail::AnyNumber b) { return compare(detail::Op::not_equal, a, b); }
inline Value<bool> operator<(detail::AnyNumber a, detail::AnyNumber b) { return compare(detail::Op::less, a, b); }
inline Value<bool> operator>(detail::AnyNumber a, detail::AnyNumber b) { return compare(detail::Op::less, b, a); }
inline Value<bool> operator<=(detail::AnyNumber a, detail::AnyNumber b) {
    return compare(detail::Op::less_equal, a, b);
}
inline Value<bool> operator>=(detail::AnyNumber a, detail::AnyNumber b) {
    return compare(detail::Op::less_equal, b, a);
}

/// `static_cast`. Floating to integer saturates, and NaN gives 0.
template <ScalarType To, KernelNumber From>
constexpr auto cast(const From& value, detail::Location where = detail::here()) {
    if constexpr (ScalarType<From>) return detail::convert<To>(value);
    else return Value<To>(value, where);
}

/// `std::bit_cast`, of a plain or traced number.
template <ScalarType To, KernelNumber From>
    requires(sizeof(To) == sizeof(detail::Plain<From>) && !std::same_as<To, bool> &&
             !std::same_as<detail::Plain<From>, bool>)
constexpr auto bit_cast(const From& value, detail::Location where = detail::here()) {
    using namespace detail;
    if constexpr (ScalarType<From>) return std::bit_cast<To>(value);
    else return Access::adopt<Value<To>>(record::bit_cast(Access::operand(value), type_of<To>, where));
}

/// `condition ? a : b`, with both sides evaluated.
template <KernelNumber Condition, KernelNumber A, KernelNumber B>
constexpr auto select(const Condition& condition, const A& a, const B& b, detail::Location where = detail::here()) {
    using namespace detail;
    using Common = std::common_type_t<Plain<A>, Plain<B>>;
    if constexpr (ScalarType<Condition> && ScalarType<A> && ScalarType<B>)
        return convert<bool>(condition) ? convert<Common>(a) : convert<Common>(b);
    else
        return Access::adopt<Value<Common>>(record::compute(Op::select, type_of<Common>, where,
                                                            operand_as<bool>(condition), operand_as<Common>(a),
                                                            operand_as<Common>(b)));
}

}  // namespace kiln
