// A function without branches, calls or effects, taken apart into what each of its registers is made from.
#pragma once

#include "jit/tree/builder.hpp"

namespace kiln::detail {

class Formula {
public:
    /// Of the open trace.
    explicit Formula(Routine routine);

    /// Whether it is such a function, and has one result. The rest may be asked only then.
    bool is_plain() const { return tree()[pass_].op == Op::pass && tree()[pass_ + 1].op == Op::end; }

    /// The node behind any copies.
    NodeId source_of(NodeId id) const;
    NodeId result() const { return source_of(tree()[pass_].a); }
    const Tree& tree() const { return builder_->tree; }

    bool depends_on(NodeId id, FunctionRef<bool(std::size_t parameter)> is_meant) const;
    /// True only if the two have one value in this trace, though another trace of the same shape may differ.
    bool are_equal(NodeId left, NodeId right, FunctionRef<bool(std::size_t, std::size_t)> are_equal_parameters) const;
    /// The last node that `are_equal` takes for the result of a formula that was traced later.
    std::optional<NodeId>
    find_result_of(const Formula& later,
                   FunctionRef<bool(std::size_t own, std::size_t theirs)> are_equal_parameters) const;
    bool has_library_math() const;
    /// Whether some `select` may test other than floating values.
    bool selects_by_integers() const;

    /// Those of global memory whose addresses need no such parameter.
    std::vector<NodeId> loads_without(FunctionRef<bool(std::size_t parameter)> is_meant) const;

    struct Known {
        NodeId node;
        Operand value;
    };
    /// Records just what this node needs, with these arguments.
    Operand compute(NodeId id, std::span<const Operand> arguments, std::span<const Known> known = {}) const;

private:
    /// For each node from `first_` up to this one.
    std::vector<bool> needs_of(NodeId id) const;

    Builder* builder_ = &Builder::current();
    NodeId first_, pass_;
};

}  // namespace kiln::detail
