// `&&` and `||` that short-circuit.
#pragma once

#include <kiln/lang/value.hpp>

namespace kiln {
namespace detail {

/// The left operand is converted before the right one is evaluated. Its conversion opens a branch, so that the right
/// operand is recorded inside, and the operator closes it.
template <bool RightRunsWhen>
class LeftOperand {
public:
    template <TracedNumber T>
    LeftOperand(const T& left, Location where = here())
        : result_(record::copy(Access::operand(left), Type::boolean, where)) {
        const Ref runs =
            RightRunsWhen ? result_ : record::compute(Op::bit_not, Type::boolean, where, {result_, Type::boolean});
        record::begin_if({runs, Type::boolean}, where);
    }

    Value<bool> join(Operand right) const {
        record::assign({result_, Type::boolean}, right);
        record::end_if();
        return Access::adopt<Value<bool>>(result_);
    }

private:
    Ref result_;
};

template <class Plain>
Value<bool> refuse_plain_left_operand() {
    static_assert(never<Plain>, "kiln: a plain bool left of && or || cannot guard a traced right side; write "
                                "Value<bool>(flag) && ..., or a plain if");
    return {};
}

}  // namespace detail

/// It short-circuits: a work-item computes the right side only where the left one holds.
template <TracedNumber Right>
Value<bool> operator&&(detail::LeftOperand<true> left, const Right& right) {
    return left.join(detail::Access::operand(right));
}

/// It short-circuits: a work-item computes the right side only where the left one fails.
template <TracedNumber Right>
Value<bool> operator||(detail::LeftOperand<false> left, const Right& right) {
    return left.join(detail::Access::operand(right));
}

// A plain right side records nothing, so it needs no branch.
template <TracedNumber Left, ScalarType Right>
Value<bool> operator&&(const Left& left, Right right) {
    return detail::compute<bool>(detail::Op::bit_and, {}, left, right);
}

template <TracedNumber Left, ScalarType Right>
Value<bool> operator||(const Left& left, Right right) {
    return detail::compute<bool>(detail::Op::bit_or, {}, left, right);
}

/// @internal
template <ScalarType Left, TracedNumber Right>
Value<bool> operator&&(Left, const Right&) {
    return detail::refuse_plain_left_operand<Left>();
}

/// @internal
template <ScalarType Left, TracedNumber Right>
Value<bool> operator||(Left, const Right&) {
    return detail::refuse_plain_left_operand<Left>();
}

}  // namespace kiln
