// A register of the open trace, whose type is known only at run time.
#pragma once

#include "jit/tree/builder.hpp"

#include <kiln/lang/control.hpp>

namespace kiln::detail {

struct Number {
    Number() = default;
    explicit Number(NodeId node) : id(node) {}
    explicit Number(const Node& node) : id(Builder::current().add(node)) {}
    template <ScalarType T>
    explicit Number(const Value<T>& value) : id(Access::operand(value).ref().node) {}

    static Number zero(Type type) { return Number({.op = Op::constant, .type = type}); }
    static Number truth(bool holds) { return Number({.op = Op::constant, .type = Type::boolean, .data = holds}); }

    explicit operator bool() const { return id != 0; }
    Node node() const { return Builder::current().tree[id]; }
    Type type() const { return node().type; }

    template <ScalarType T>
    Value<T> as() const {
        return Access::adopt<Value<T>>({id, Builder::current().serial()});
    }

    /// A floating constant of its own type.
    Number like(double value) const {
        return Number({.op = Op::constant,
                       .type = type(),
                       .data = type() == Type::f32 ? to_bits(static_cast<float>(value)) : to_bits(value)});
    }

    Number apply(Op op) const { return apply(op, Number(NodeId{0})); }
    Number apply(Op op, Number b) const {
        return Number({.op = op, .type = is_comparison(op) ? Type::boolean : type(), .a = id, .b = b.id});
    }

    Number converted(Type to) const { return to == type() ? *this : Number({.op = Op::convert, .type = to, .a = id}); }
    Number copy() const { return apply(Op::copy); }
    void set(Number value) const { Builder::current().add({.op = Op::set, .a = id, .b = value.id}); }

    // Of a pointer.
    Number load(Type element) const { return Number({.op = Op::load, .type = element, .a = id}); }
    void store(Number value) const { Builder::current().add({.op = Op::store, .a = id, .b = value.id}); }
    Number member(std::uint64_t bytes) const {
        return Number({.op = Op::member, .type = type(), .a = id, .data = bytes});
    }
    Number offset(Number index, std::uint64_t bytes) const {
        return Number({.op = Op::offset, .type = type(), .a = id, .b = index.id, .data = bytes});
    }

#define KILN_X(symbol, op)                                                                                             \
    friend Number operator symbol(Number a, Number b) { return a.apply(Op::op, b); }                                   \
    friend Number operator symbol(Number a, double b) { return a.apply(Op::op, a.like(b)); }                           \
    friend Number operator symbol(double a, Number b) { return b.like(a).apply(Op::op, b); }
    // clang-format off
    KILN_X(+, add) KILN_X(-, subtract) KILN_X(*, multiply) KILN_X(/, divide) KILN_X(&, bit_and) KILN_X(|, bit_or)
    KILN_X(<, less)
#undef KILN_X
    Number operator-() const { return apply(Op::negate); }
    // clang-format on
    Number negation() const { return apply(Op::bit_not); }
    Number equals(Number other) const { return apply(Op::equal, other); }
    Number is_not_zero() const { return apply(Op::not_equal, zero(type())); }
    Number choose(Number yes, Number no) const {
        return Number({.op = Op::select, .type = yes.type(), .a = id, .b = yes.id, .c = no.id});
    }

    NodeId id = 0;
};

/// A block, a loop or a branch.
inline void within(const Node& opener, FunctionRef<void(NodeId opened)> body) {
    body(Builder::current().add(opener));
    Builder::current().add({.op = Op::end});
}

inline void where(Number condition, FunctionRef<void()> body) {
    within({.op = Op::if_, .a = condition.id}, [&](NodeId /*branch*/) { body(); });
}

inline void leave(NodeId block) { Builder::current().add({.op = Op::leave, .a = block}); }

}  // namespace kiln::detail
