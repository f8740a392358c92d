// What an array expression is, and how one is evaluated.
#pragma once

#include <kiln/array/fusion.hpp>
#include <kiln/runtime/buffer.hpp>

namespace kiln {

/// The base of every expression. It stands in this namespace so that lookup finds the operators from any other.
struct ExpressionTag {};

/// A lazy array. It holds its operands alive, and runs only when it is assigned or handed to an algorithm.
template <class T>
concept ArrayExpression = std::derived_from<std::remove_cvref_t<T>, ExpressionTag>;

template <class T>
concept ArrayLike = BufferOrSpan<T> || ArrayExpression<T>;

/// An array, or a value that stands for each element.
template <class T>
concept ArrayOperand = ArrayLike<T> || StorableType<std::remove_cvref_t<T>>;

/// A `Buffer` or a `Span` that can be written.
template <class T>
concept WritableArray = BufferOrSpan<T> && std::convertible_to<T&, Span<typename std::remove_cvref_t<T>::value_type>>;

namespace detail {

/// Empty for an operand that fits any size.
using Extent = std::optional<std::size_t>;

template <ArrayLike A>
using ElementOf = typename std::remove_cvref_t<A>::value_type;

template <StorableType T>
Value<T> as_argument(const T& value) {
    Operands<T> leaves = operands_of(value);
    for (Operand& leaf : leaves) leaf = {record::hidden_argument(leaf.type, {nullptr, leaf.bits, 0}), leaf.type};
    return from_operands<Value<T>>(leaves.data());
}

template <WritableArray Out>
Destination destination(const Out& out) {
    return {Storage::of(out), layout_of<ElementOf<Out>>};
}

/// `Derived` has `extent()`, `home()`, which is the device of its first buffer, and `at(cursor)`.
template <class Derived, StorableType T>
class ExpressionBase : public ExpressionTag {
public:
    using value_type = T;

    /// Throws a `LaunchError` if the operands' sizes differ.
    std::size_t size() const { return self().extent().value_or(1); }

    Device device() const {
        const std::optional<Device> home = self().home();
        return home ? *home : default_device();
    }

    template <StorableType Out>
    void write_to(const Span<Out>& out, const Plan& plan = {}, Location where = {}) const {
        const auto element = [this](const Cursor& cursor) {
            record::yield(operands_of(Value<Out>(self().at(cursor), {})));
        };
        run_map({type_signature<Derived, Out>(), self().extent().value_or(out.size()), layout_of<Out>, element, plan,
                 where},
                destination(out));
    }

private:
    friend Derived;
    ExpressionBase() = default;

    const Derived& self() const { return static_cast<const Derived&>(*this); }
};

template <StorableType T>
class Elements : public ExpressionBase<Elements<T>, T> {
public:
    explicit Elements(Stretch elements) : elements_(std::move(elements)) {}

    Extent extent() const { return elements_.bytes / sizeof(T); }
    std::optional<Device> home() const { return elements_.memory ? std::optional(device_of(elements_)) : std::nullopt; }
    Value<T> at(const Cursor& cursor) const {
        return build<Value<T>>([&](std::span<Operand> out) { cursor.read(elements_, layout_of<T>, out); });
    }

private:
    Stretch elements_;
};

template <StorableType T>
class Repeated : public ExpressionBase<Repeated<T>, T> {
public:
    Repeated(const T& value, Extent count) : value_(value), count_(count) {}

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

template <ArrayOperand A>
using AsExpression = decltype(detail::as_expression(std::declval<const A&>()));

}  // namespace detail

/// `out = source`, with a plan. The result is as if all of the source was read first.
template <WritableArray Out, ArrayOperand Source>
void assign(Out&& out, const Source& source, const Plan& plan = {}, detail::Location where = detail::here()) {
    detail::as_expression(source).write_to(Span<detail::ElementOf<Out>>(out), plan, where);
}

/// A new buffer with the array's elements.
template <ArrayLike A>
Buffer<detail::ElementOf<A>> eval(const A& array, const Plan& plan = {}, detail::Location where = detail::here()) {
    Buffer<detail::ElementOf<A>> result(array.size(), uninitialized,
                                        plan.queue ? plan.queue->device() : array.device());
    kiln::assign(result, array, plan, where);
    return result;
}

}  // namespace kiln
