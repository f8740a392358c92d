// The adjoints of registers and arrays, as the reversal goes back through single nodes.
#pragma once

#include "jit/gradients/rules.hpp"
#include "jit/gradients/statements.hpp"

namespace kiln::detail {

/// All that is known of a problem before its reversal.
struct Analysis {
    explicit Analysis(const GradientProblem& given)
        : problem(given), structure(given.tree), arrays(arrays_of(given)), activity(given, structure.outline, arrays) {}

    const GradientProblem& problem;
    Structure structure;
    std::map<NodeId, GradientArray> arrays;
    Activity activity;
};

class Adjoints {
public:
    /// `values` leads from the problem's registers to those that hold them in the open trace.
    Adjoints(const Analysis& analysis, const std::vector<NodeId>& values);

    /// Once the roots have their values: gives each active array a *shadow* with its adjoints.
    void make_shadows();
    /// The values are those that the node met.
    void go_back_through(NodeId id);

    Adjoint take(NodeId id) { return std::exchange(of_[id], {}); }
    void add(NodeId id, const Adjoint& more) { of_[id] = of_[id] + more; }
    /// As a number, which may be 0.
    Number settled(NodeId id, const Adjoint& adjoint) const;

    /// In straight code an adjoint is a new register after each change. Across a branch or a loop it is a variable.
    class Variables {
    public:
        /// Before the branch or loop.
        Variables(Adjoints& adjoints, NodeRange range);
        /// Inside it, for each branch or trip.
        void around(FunctionRef<void()> go_back);
        /// Whether the result depends on any variable that the range assigns to.
        Number any_counts() const;
        /// After it.
        void finish();

    private:
        struct Held {
            NodeId id;
            Number value, counts;
            bool is_assigned;
            Adjoint before;
            bool has_changed = false;
        };

        Adjoints& adjoints_;
        std::vector<Held> held_;
    };

private:
    void go_back_through_access(NodeId id, const ArrayAccess& access);
    void go_back_through_shuffle(NodeId id);
    Number shadow_of(Number pointer, NodeId root) const;

    const Analysis& analysis_;
    const Tree& tree_;
    const std::vector<NodeId>& values_;
    std::vector<Adjoint> of_;
    std::map<NodeId, Number> shadows_;
};

}  // namespace kiln::detail
