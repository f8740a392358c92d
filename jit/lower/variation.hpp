#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

/// How a register differs between the lanes that run as one instruction stream.
struct Variation {
    enum class Kind : std::uint8_t {
        uniform,
        linear,         ///< Lane k holds lane 0's value plus `k * stride`.
        likely_linear,  ///< Mostly linear, which is checked at run time. Its stride may be 0.
        varying,
    };

    Kind kind = Kind::uniform;
    std::int64_t stride = 0;

    bool is_uniform() const { return kind == Kind::uniform; }
    bool is_varying() const { return kind == Kind::varying; }
    bool is_likely_linear() const { return kind == Kind::likely_linear; }
    friend bool operator==(const Variation&, const Variation&) = default;
};

/// Whether every subgroup lies within one row of its group.
bool subgroups_follow_rows(const GroupShape& group, unsigned lanes);

/// Finds what varies in a tree without functions. With one lane, nothing does.
class Divergence {
public:
    Divergence(const Tree& tree, const GroupShape& group, unsigned lanes);

    const Outline& outline() const { return outline_; }
    Variation variation(NodeId id) const { return facts_[id].variation; }
    /// Of the value that the node computes. A `set` may make its register vary more.
    Variation result_variation(NodeId id) const;
    /// Whether any `set` writes this register.
    bool is_variable(NodeId id) const { return facts_[id].is_variable; }
    /// Of a `set`: lanes that sit it out may read the register later. Of a `leave`: other lanes have work left to do
    /// on the way, so it cannot be a jump.
    bool is_masked(NodeId id) const { return facts_[id].is_masked; }
    /// Of a block: lanes wait at its end, or at its `else`, while others go on.
    bool parks_lanes(NodeId id) const { return facts_[id].parks_lanes; }
    /// Of a block: a masked `leave` takes lanes past its end.
    bool loses_lanes(NodeId id) const { return facts_[id].loses_lanes; }

private:
    struct Facts {
        Variation variation;
        std::optional<std::int64_t> constant;
        NodeId last_read = 0;
        bool is_variable = false, is_masked = false, parks_lanes = false, loses_lanes = false;
    };

    void find_uses_and_constants();
    void visit(NodeId id, bool first_visit);
    void visit_set(NodeId id);
    void visit_leave(NodeId id);
    void join(NodeId id, Variation other);
    void raise(bool& flag);

    Variation of_position(const Node& node) const;
    Variation of_integer_arithmetic(const Node& node) const;
    Variation of_conversion(const Node& node) const;

    const Tree& tree_;
    Outline outline_;
    GroupShape group_;
    unsigned lanes_;
    std::vector<Facts> facts_;
    bool changed_ = false;
};

}  // namespace kiln::detail
