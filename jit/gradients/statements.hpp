// A tree as sequences of statements.
#pragma once

#include "jit/gradients/activity.hpp"

namespace kiln::detail {

/// One node, or a whole branch, loop or block.
struct Statement : NodeRange {
    /// A `leave` of this block, or of a later one, only ends the statement. Others end its sequence too.
    NodeId scope;
};

/// An integer that each trip of a loop changes by the same amount.
struct Induction {
    NodeId variable;
    Op op;
    /// A constant, an argument, or a register outside the loop.
    NodeId step;
};

class Structure {
public:
    explicit Structure(const Tree& flat);

    /// A block that only its last statement can leave is taken apart.
    std::vector<Statement> statements(NodeRange range) const;
    NodeRange inside(NodeId opener) const { return {opener + 1, outline.end[opener]}; }

    bool may_leave(const Statement& statement) const;
    bool has(NodeRange range, Op op) const;
    /// Those that are made before the range.
    std::set<NodeId> variables_set_in(NodeRange range) const;
    std::set<NodeId> registers_used_in(NodeRange range) const;
    ArraySet arrays_written_in(NodeRange range) const;

    /// The loop's statements that are only `if (condition) leave`, and leave the loop.
    std::set<NodeId> exit_tests_of(NodeId loop) const;
    std::vector<Induction> inductions_of(NodeId loop) const;
    /// With the one that is left. The largest number, unless it counts up between constants.
    std::uint64_t most_trips_of(NodeId loop) const;
    bool is_sum_of_squares(NodeId id) const;

    const Tree& tree;
    const Outline outline;

private:
    /// Through the copies after `from`, unless they are assigned to.
    NodeId source_of(NodeId id, NodeId from = 0) const;

    std::vector<bool> is_variable_;
    std::vector<NodeId> first_leave_of_;
};

}  // namespace kiln::detail
