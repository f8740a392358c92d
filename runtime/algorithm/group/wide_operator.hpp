#pragma once

#include "jit/lang/any_value.hpp"

namespace kiln::detail {

/// An operator again, with `double` for each `float`, for a total that must go through thousands of steps in a row.
/// It is the operator itself where that would gain nothing, or change what it means.
class WideOperator {
public:
    explicit WideOperator(const Combiner& narrow);
    WideOperator(const WideOperator&) = delete;
    WideOperator& operator=(const WideOperator&) = delete;
    ~WideOperator() = default;

    bool is_wider() const { return !leaves_.empty(); }
    const Combiner& op() const { return op_; }
    AnyValue widened(const AnyValue& value) const { return converted(value, op_.type()); }
    AnyValue narrowed(const AnyValue& value) const { return converted(value, narrow_type_); }

private:
    static AnyValue converted(const AnyValue& value, const Layout& type);

    const Layout& narrow_type_;
    std::vector<Leaf> leaves_;
    /// It says nothing of memory.
    Layout wide_type_{};
    Combiner op_;
};

}  // namespace kiln::detail
