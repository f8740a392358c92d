// A sequence is run forward, and then backward. There each branch or loop is such a sequence again, and starts from the
// values that it first met. So nothing is stored but what a loop's trips hand to each other, and the arrays.
#pragma once

#include "jit/gradients/adjoints.hpp"
#include "jit/gradients/copies.hpp"

namespace kiln::detail {

class Reversal {
public:
    explicit Reversal(const GradientProblem& problem);

    /// Into the open trace.
    void run();
    const Analysis& analysis() const { return analysis_; }

private:
    /// What a sequence is run for.
    struct Purpose {
        /// Writes to any other are left out.
        const ArraySet& arrays;
        /// Of a loop's trip: whether each of its exit tests holds.
        std::map<NodeId, Number> decided = {};
    };

    /// What a loop's run has left for its reversal.
    struct Trips {
        std::set<NodeId> tests;
        Recall recall;
        std::vector<Induction> inductions = {};
        /// The other variables that are needed.
        std::vector<NodeId> kept = {};
        std::optional<Checkpoints> checkpoints = {};
        std::uint64_t most = 0;
        /// The last, which was left, counts too. `exit` has the id of that `leave`.
        Number count = {}, exit = {};
    };

    using Copies = std::map<NodeId, Number>;
    using EarlierValues = std::vector<std::pair<NodeId, NodeId>>;

    /// A statement that has been run.
    struct Step {
        Statement statement;
        EarlierValues earlier = {};
        /// What a store has overwritten.
        Number overwritten = {};
        bool matters = false, is_uniform = false;
        /// Those that its reversal reads, and those that earlier statements' reversals do.
        ArraySet read = {}, wanted = {};
        Copies copies = {};
        std::optional<Trips> trips = {};
    };

    // In reversal.cpp. `is_uniform` says that the whole group gets there.
    void reverse(std::span<const Statement> statements, const Purpose& purpose, bool is_uniform);
    void reverse_rest(std::span<const Statement> rest, Number has_left, const Purpose& purpose, const ArraySet& wanted,
                      bool is_uniform);
    void run_node(Step& step, const Purpose& purpose);
    /// Returns whether it has left its sequence, if it can.
    Number run_construct(Step& step, const Purpose& purpose);
    void go_back_through(Step& step);
    void go_back_through_branches(const Step& step);
    void apply_own_derivative(NodeId branch, const ArraySet& arrays);

    void repeat_node(NodeId id, const ArraySet& arrays);
    /// `on_leave` stands for each `leave` of a block before the range. The `skipped` branches are left out.
    void repeat_nodes(NodeRange range, const ArraySet& arrays, FunctionRef<void(NodeId leave)> on_leave,
                      const std::set<NodeId>& skipped = {});
    EarlierValues values_assigned_in(NodeRange range) const;
    /// Lets the range assign to variables, and keeps their earlier values.
    EarlierValues with_new_variables(NodeRange range);
    void go_back_to(const EarlierValues& earlier);

    WholeArray whole(NodeId root) const;
    bool is_shared(NodeId root) const { return Number(values_[root]).type() == Type::shared_pointer; }
    Copies copy_arrays(NodeRange range, const ArraySet& wanted, bool is_uniform) const;
    void restore(const Copies& copies, const ArraySet& arrays) const;
    /// The shared arrays that would have to be copied inside the range, where only some work-items may be.
    ArraySet arrays_to_mirror(NodeRange range, const ArraySet& read) const;
    EarlierValues mirror(const ArraySet& arrays);

    // In loops.cpp.
    Trips plan_trips(NodeId loop) const;
    void repeat_for(const Trips& trips, NodeId exit, FunctionRef<void()> body) const;
    void run_loop(NodeId loop, Trips& trips, const ArraySet& arrays, NodeId exit, FunctionRef<void(NodeId)> on_leave);
    void go_back_through_loop(NodeId loop, const Trips& trips);
    /// From the checkpoint in the slot `top`, which is that of trip `first`.
    void advance(NodeId loop, const Trips& trips, const Index& first, const Index& trip, Index& top);
    /// From their values before the loop.
    void set_inductions(NodeId loop, const Trips& trips, const Index& trip);
    std::vector<Number> values_of(std::span<const NodeId> registers) const;

    Analysis analysis_;
    const Tree& tree_;
    const Structure& structure_;
    const Activity& activity_;
    /// For each register of the problem, the one that holds it now. Only a branch or a loop assigns to those.
    std::vector<NodeId> values_;
    Adjoints adjoints_;
    Number has_too_many_trips_;
    bool counts_trips_ = false;
};

}  // namespace kiln::detail
