#pragma once

#include "jit/tree/builder.hpp"

#include <kiln/lang/math.hpp>

namespace kiln::detail {

/// The operation that the hint is for.
template <class Result, class... Operands>
Value<Result> hinted(Hint auto hint, const Value<Operands>&... operands) {
    Builder& builder = Builder::current();
    const std::array<NodeId, 3> nodes{builder.read(Access::operand(operands), type_of<Operands>)...};
    return Access::adopt<Value<Result>>(builder.emit({.op = op_of(hint),
                                                      .type = type_of<Result>,
                                                      .a = nodes[0],
                                                      .b = nodes[1],
                                                      .c = nodes[2],
                                                      .data = static_cast<std::uint64_t>(hint)}));
}

template <class I>
Value<bool> is_surely_inside(const Value<I>& index, const Value<I>& length) {
    using Unsigned = std::make_unsigned_t<I>;
    return hinted<bool>(LessHint::quick_test, cast<Unsigned>(index), cast<Unsigned>(length));
}

}  // namespace kiln::detail
