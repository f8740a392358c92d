// Which registers and arrays have adjoints, and which values those need.
#pragma once

#include "jit/gradients/arrays.hpp"

namespace kiln::detail {

/// The nodes from `begin` up to `end`.
struct NodeRange {
    NodeId begin, end;
};

/// What the derivative of some nodes needs of the computation itself.
struct Recall {
    std::vector<bool> registers;
    /// Own ones.
    ArraySet arrays = {};
};

/// What is *active* depends on the inputs, and the outputs depend on it. The bits of a floating number can be.
class Activity {
public:
    /// Throws a `TraceError` where a derivative would be lost.
    Activity(const GradientProblem& problem, const Outline& outline, const std::map<NodeId, GradientArray>& arrays);

    /// Of a register or an array's root.
    bool is_active(NodeId id) const { return carried_[id] == Carried::derivative && is_useful_[id]; }
    /// Whether the node hands its adjoint on to this operand.
    bool pulls_back(NodeId id, unsigned operand) const;
    bool has_adjoint(const ArrayAccess& access) const { return is_floating(access.type) && is_active(access.root); }
    /// Whether going back through the nodes changes any adjoint outside them.
    bool matters(NodeRange range) const;
    bool writes_active_array(NodeRange range) const;
    /// The conditions of the branches that are `decided` are known otherwise.
    Recall recall(NodeRange range, const std::set<NodeId>& decided = {}) const;

    /// The nodes of the rule that a branch with `IfHint::own_derivative` has.
    NodeRange rule_of(NodeId branch) const { return {outline_.first_branch_end[branch] + 1, outline_.end[branch]}; }

private:
    enum class Carried : std::uint8_t {
        nothing,
        /// An input of 16 bits, which may be a `half` or a `bfloat16`.
        suspect_bits,
        derivative,
        /// An integer that was computed from the bits of an active number.
        spoiled_bits,
    };

    /// Behind copies and conversions between integers. Nothing for a variable.
    Node origin_of(NodeId id) const;
    /// Whether an integer is surely -1, 0 or 1.
    bool is_at_most_one(NodeId id) const;
    /// Whether it leaves only the sign and the exponent of a number's bits.
    bool drops_fraction(const Node& node) const;
    void raise(NodeId id, Carried carried);
    void carry_forward(NodeId id);
    Carried carried_by_integer(NodeId id) const;
    bool keeps_bits(NodeId id, unsigned operand) const;
    bool passes_on(NodeId id, unsigned operand) const;
    void carry_backward(NodeId id);
    void refuse_if_lost(NodeId id) const;
    /// The innermost branch with `IfHint::own_derivative` around the node, or 0.
    NodeId own_derivative_around(NodeId id) const;

    const GradientProblem& problem_;
    const Tree& tree_;
    const Outline& outline_;
    const std::map<NodeId, GradientArray>& arrays_;
    std::vector<Carried> carried_;
    std::vector<bool> is_useful_, is_variable_;
    /// Arrays whose integers may be such bits.
    ArraySet spoiled_arrays_;
    bool changed_ = true;
};

}  // namespace kiln::detail
