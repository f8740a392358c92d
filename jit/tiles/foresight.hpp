// What a counted loop will compute in later trips, so that their tiles can be fetched early.
#pragma once

#include "jit/tree/builder.hpp"

namespace kiln::detail {

class Foresight {
public:
    /// Nothing unless each trip runs the whole body, the body cannot change how many there are, and it writes no memory
    /// that a tile could come from.
    static std::optional<Foresight> of(const Tree& tree, const Outline& outline, NodeId loop);

    /// Whether the register follows from the trip's number, and from what does not change in the loop.
    bool knows(NodeId id) const { return id < loop ? !changes_[id] : is_known_[id - loop]; }

    /// A second copy of the loop's counters, in the open trace. `renamed` leads from the tree's registers to that
    /// one's.
    class Scout {
    public:
        /// Just before the loop.
        Scout(const Foresight& foresight, const std::vector<NodeId>& renamed);

        /// If there is a next trip, `look` can ask for its `value`s, and the scout then goes on.
        void visit_next_trip(FunctionRef<void()> look);
        Operand value(NodeId id);

    private:
        NodeId copy_of(NodeId id) const;
        void repeat(NodeId id);

        const Foresight& foresight_;
        const std::vector<NodeId>& renamed_;
        std::map<NodeId, NodeId> counters_, computed_;
    };

    NodeId loop, body, body_end;

private:
    Foresight(const Tree& tree, const Outline& outline, NodeId start, NodeId test);
    bool has_plain_body() const;
    void find_what_is_known();

    const Tree* tree_;
    NodeId has_ended_, end_;
    /// The variables that are set after the body.
    std::vector<NodeId> counters_;
    std::vector<bool> changes_, is_known_;
};

}  // namespace kiln::detail
