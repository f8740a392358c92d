// What an array expression is, and how one is evaluated.
#pragma once

#include <kiln/array/fusion.hpp>
#include <kiln/lang/tuple.hpp>
#include <kiln/runtime/buffer.hpp>

namespace kiln {

/// The base of every expression. It stands in this namespace so that lookup finds the operators from any other.
struct ExpressionTag {};

/// A lazy array. It holds its operands alive, and runs only when it is assigned or handed to an algorithm.
template <class T>
concept ArrayExpression = std::derived_from<std::remove_cvref_t<T>, ExpressionTag>;

/// An array: a `Buffer`, a `Span` or an expression.
template <class T>
concept ArrayLike = BufferOrSpan<T> || ArrayExpression<T>;

/// An array, or a value that stands for each element.
template <class T>
concept ArrayOperand = ArrayLike<T> || StorableType<std::remove_cvref_t<T>>;

/// A `Buffer` or a `Span` that can be written, a view of one, or a `tie` of several.
template <class T>
concept WritableArray =
    (BufferOrSpan<T> && std::convertible_to<T&, Span<typename std::remove_cvref_t<T>::value_type>>) ||
    (ArrayExpression<T> && std::remove_cvref_t<T>::is_writable);

namespace detail {

/// Empty for an operand that fits any size.
using Extent = std::optional<std::size_t>;

/// The type of an array's elements.
template <ArrayLike A>
using ElementOf = typename std::remove_cvref_t<A>::value_type;

template <StorableType T>
Value<T> as_argument(const T& value) {
    Operands<T> leaves = operands_of(value);
    for (Operand& leaf : leaves) leaf = {record::hidden_argument(leaf.type, {nullptr, leaf.bits, 0}), leaf.type};
    return from_operands<Value<T>>(leaves.data());
}

inline Index as_index(std::size_t size) { return as_argument(static_cast<std::int64_t>(size)); }

template <ArrayLike Out>
Destination destination(const Out& out) {
    if constexpr (BufferOrSpan<Out>) return {Storage::of(out), layout_of<ElementOf<Out>>};
    else return out.destination();
}

/// The call of an algorithm on the elements of `X`, as `T`s. `Others` are the other types that it works on.
/// `X` may be a reference.
template <StorableType T, ArrayExpression X, class... Others>
class CallOn : public AlgorithmCall {
public:
    CallOn(X x, std::size_t count, const Plan& layout, Location line)
        : AlgorithmCall{type_signature<T, X, Others...>(), count, layout_of<T>, *this, layout, line},
          x_(std::forward<X>(x)) {
        totals = x_.own_totals();
        if constexpr (is_all_built_in) {
            x_.list_operands(operands_.data(), numbers_);
            if (!numbers_.are_complete()) return;
            operands = operands_;
            view_numbers = numbers_.all();
        }
    }
    CallOn(const CallOn&) = delete;
    CallOn& operator=(const CallOn&) = delete;
    ~CallOn() = default;

    void operator()(const Cursor& cursor) const { cursor.yield(operands_of(Value<T>(x_.at(cursor), {}))); }

private:
    static constexpr std::size_t operand_count = std::remove_cvref_t<X>::built_in_operands;
    static constexpr bool is_all_built_in = operand_count != 0;

    X x_;
    std::array<Argument, operand_count> operands_;
    ViewNumbers numbers_;
};

template <StorableType Out, ArrayExpression X>
void write_elements(const X& x, const Destination& out, const Plan& plan, Location where) {
    run_map(CallOn<Out, const X&>(x, x.extent().value_or(out.size()), plan, where), &out);
}

// `Derived` has `extent()`, `home()`, which is the device of its first buffer, and `at(cursor)`. One that `is_shaped`
// has `own_shape()` too.
//
// A *built-in* expression runs none of the user's code, so its type says what it would trace. It counts its buffers
// and numbers in `built_in_operands`, and `list_operands` writes them out and returns their end.
/// What every expression and view offers.
template <class Derived, StorableType T>
class ExpressionBase : public ExpressionTag {
public:
    using value_type = T;
    static constexpr bool is_shaped = false, is_writable = false;
    static constexpr std::size_t built_in_operands = 0;

    /// The number of elements. Throws a `LaunchError` if the operands' sizes differ.
    std::size_t size() const { return self().extent().value_or(1); }

    /// An array without a shape counts as one axis.
    Shape shape() const {
        if constexpr (Derived::is_shaped) return self().own_shape();
        else return self().extent() ? Shape(size()) : Shape();
    }

    /// That of its first buffer, or else the one that work without a buffer runs on.
    Device device() const {
        const std::optional<Device> home = self().home();
        return home ? *home : current_device();
    }

    /// Computes the elements, and waits for them.
    std::vector<T> to_vector(Location where = here()) const {
        const auto elements = Storage::view<T>(allocate_scratch(device(), size(), sizeof(T)));
        write_elements<T>(self(), detail::destination(elements), {}, where);
        return elements.to_vector(where);
    }

    // The first reduction that it reads for the element that it is asked for, or for that one's line.
    const LineTotals* own_totals() const { return nullptr; }
    // True only if the two surely have the same elements.
    bool repeats(const Derived& /*other*/) const { return false; }

    template <StorableType Out>
    void write_to(const Span<Out>& out) const {
        write_elements<Out>(self(), detail::destination(out), {}, {});
    }

private:
    friend Derived;
    ExpressionBase() = default;

    const Derived& self() const { return static_cast<const Derived&>(*this); }
};

/// A buffer or a span, as an expression.
template <StorableType T>
class Elements : public ExpressionBase<Elements<T>, T> {
public:
    static constexpr std::size_t built_in_operands = ScalarType<T> ? 1 : 0;

    explicit Elements(MemoryRange elements) : elements_(std::move(elements)) {}

    Argument* list_operands(Argument* next, ViewNumbers& /*numbers*/) const {
        *next = elements_.borrowed();
        return next + 1;
    }
    bool repeats(const Elements& other) const { return elements_ == other.elements_; }
    const MemoryRange& memory_range() const { return elements_; }
    friend void swap(Elements& a, Elements& b) noexcept { swap_views(a.elements_, b.elements_); }
    Extent extent() const { return elements_.bytes / sizeof(T); }
    std::optional<Device> home() const { return elements_.memory ? std::optional(device_of(elements_)) : std::nullopt; }
    Value<T> at(const Cursor& cursor) const {
        return build<Value<T>>([&](std::span<Operand> out) { cursor.read(elements_, layout_of<T>, out); });
    }

private:
    MemoryRange elements_;
};

template <StorableType T>
class Repeated : public ExpressionBase<Repeated<T>, T> {
public:
    static constexpr std::size_t built_in_operands = ScalarType<T> ? 1 : 0;

    Repeated(const T& value, Extent count) : value_(value), count_(count) {}

    Argument* list_operands(Argument* next, ViewNumbers& numbers) const {
        numbers.add(static_cast<std::int64_t>(count_.value_or(SIZE_MAX)));
        next->bits = to_bits(value_);
        return next + 1;
    }
    bool repeats(const Repeated& other) const {
        if constexpr (ScalarType<T>) return to_bits(value_) == to_bits(other.value_) && count_ == other.count_;
        else return false;
    }
    Extent extent() const { return count_; }
    std::optional<Device> home() const { return {}; }
    Value<T> at(const Cursor& /*cursor*/) const { return as_argument(value_); }

private:
    T value_;
    Extent count_;
};

template <ArrayOperand A>
auto as_expression(const A& operand) {
    if constexpr (ArrayExpression<A>) return operand;
    else if constexpr (BufferOrSpan<A>) return Elements<ElementOf<A>>(Storage::of(operand));
    else return Repeated<A>(operand, {});
}

/// The same without a copy of what is an expression already, for as long as that lives.
template <ArrayOperand A>
decltype(auto) seen_as_expression(const A& operand) {
    if constexpr (ArrayExpression<A>) return operand;
    else return detail::as_expression(operand);
}

template <ArrayOperand A>
using AsExpression = decltype(detail::as_expression(std::declval<const A&>()));

template <StorableType T, class... Others, ArrayLike X>
auto call_on(const X& x, const Plan& plan, Location where) {
    return CallOn<T, AsExpression<X>, Others...>(detail::as_expression(x), at_line(where, [&] { return x.size(); }),
                                                 plan, where);
}

/// The device that an algorithm on these arrays runs on.
template <ArrayLike... Arrays>
Device device_for(const Plan& plan, const Arrays&... arrays) {
    std::optional<Device> first;
    ((first = first ? first : detail::as_expression(arrays).home()), ...);
    if (plan.queue) return plan.queue->device();
    return first ? *first : current_device();
}

}  // namespace detail

/// `out = source`, with a plan. The result is as if all of the source was read first.
template <WritableArray Out, ArrayOperand Source>
void assign(Out&& out, const Source& source, const Plan& plan = {}, detail::Location where = detail::here()) {
    using namespace detail;
    at_line(where, [&] {
        if constexpr (BufferOrSpan<Out>)
            write_elements<ElementOf<Out>>(seen_as_expression(source), destination(out), plan, where);
        else out.write_from(seen_as_expression(source), plan, where);
    });
}

/// A new buffer with the array's elements.
template <ArrayLike A>
Buffer<detail::ElementOf<A>> eval(const A& array, const Plan& plan = {}, detail::Location where = detail::here()) {
    Buffer<detail::ElementOf<A>> result(detail::at_line(where, [&] { return array.size(); }), uninitialized,
                                        detail::device_for(plan, array));
    kiln::assign(result, array, plan, where);
    return result;
}

}  // namespace kiln
