#include "jit/passes/rewriter.hpp"

#include <algorithm>
#include <utility>

namespace kiln::detail {
namespace {

/// Whole statements of one block.
struct Section {
    NodeId begin, end;
};

bool needs_other_lanes(Op op) { return op >= Op::barrier && op <= Op::match; }
bool writes_memory(Op op) { return op == Op::store || (is_atomic(op) && op != Op::atomic_load); }

class SectionFinder {
public:
    explicit SectionFinder(const Tree& tree) : tree_(tree), outline_(tree), root_(tree.size()) {
        for (NodeId id = 0; id < tree.size(); ++id) {
            const Node& node = tree[id];
            const bool is_derived =
                node.op == Op::offset || node.op == Op::member || node.op == Op::copy || node.op == Op::pass;
            root_[id] = is_derived ? root_[node.a] : id;
        }
    }

    std::vector<Section> run() const {
        std::vector<Section> sections;
        for (NodeId id = 0; id < tree_.size(); ++id) {
            const std::optional<Section> section = can_wait(tree_[id].op) ? section_for(id) : std::nullopt;
            if (!section) continue;
            while (!sections.empty() && sections.back().begin >= section->begin) sections.pop_back();
            sections.push_back(*section);
            id = section->end - 1;
        }
        return sections;
    }

private:
    static bool can_wait(Op op) {
        return op == Op::atomic_load || op == Op::atomic_exchange || op == Op::atomic_compare_exchange ||
               op == Op::atomic_or || op == Op::atomic_and;
    }

    bool is_same_array(NodeId a, NodeId b) const { return tree_[root_[a]] == tree_[root_[b]]; }

    /// From the loop round this operation to the last write to its array, short of any barrier.
    std::optional<Section> section_for(NodeId attempt) const {
        NodeId loop = attempt;
        while (loop != 0 && tree_[loop].op != Op::loop) loop = outline_.parent[loop];
        if (loop == 0 || !is_same_in_each_trip(attempt, loop) || !can_be_left_by(attempt, loop)) return {};
        std::optional<Section> found;
        for (NodeId id = outline_.end[loop]; id < tree_.size() && !needs_other_lanes(tree_[id].op); ++id)
            if (writes_memory(tree_[id].op) && is_same_array(tree_[id].a, tree_[attempt].a)) found = {loop, id};
        if (!found) return {};
        const auto holds_both = [&](NodeId block) {
            const NodeId middle = outline_.first_branch_end[block];
            return block < found->begin && found->end < outline_.end[block] &&
                   (found->end < middle || middle < found->begin);
        };
        NodeId first = loop, last = found->end;
        while (!holds_both(outline_.parent[first])) first = outline_.parent[first];
        while (outline_.parent[last] != outline_.parent[first]) last = outline_.parent[last];
        const Section section{first, (opens_block(tree_[last].op) ? outline_.end[last] : last) + 1};
        const std::span nodes = std::span(tree_.nodes).subspan(section.begin, section.end - section.begin);
        return std::ranges::none_of(nodes, needs_other_lanes, &Node::op) ? std::optional(section) : std::nullopt;
    }

    /// A loop that probes a table, or retries with what it has found, waits for nobody.
    bool is_same_in_each_trip(NodeId attempt, NodeId loop) const {
        std::vector<bool> changes(outline_.end[loop]);
        for (NodeId id = loop + 1; id < outline_.end[loop]; ++id)
            if (tree_[id].op == Op::set) changes[tree_[id].a] = true;
        for (NodeId id = loop + 1; id < attempt; ++id) {
            const Node& node = tree_[id];
            if (is_atomic(node.op)) changes[id] = true;
            for (unsigned k = 0; k < operand_count(node.op); ++k)
                if (changes[node.operands()[k]]) changes[id] = true;
        }
        const Node& node = tree_[attempt];
        return !changes[node.a] && (node.op != Op::atomic_compare_exchange || !changes[node.c]);
    }

    /// Whether the operation's result can decide that the loop ends.
    bool can_be_left_by(NodeId attempt, NodeId loop) const {
        std::vector<bool> depends(outline_.end[loop]);
        depends[attempt] = true;
        // The second sweep is the next trip.
        for (int sweep = 0; sweep < 2; ++sweep)
            for (NodeId id = loop + 1; id < outline_.end[loop]; ++id) {
                const Node& node = tree_[id];
                bool is_reached = depends[id] || depends[outline_.parent[id]];
                if (node.op == Op::leave && node.a < loop && is_reached) return true;
                for (unsigned k = 0; node.op != Op::leave && k < operand_count(node.op); ++k)
                    is_reached = is_reached || depends[node.operands()[k]];
                if (is_reached) depends[node.op == Op::set ? node.a : id] = true;
            }
        return false;
    }

    const Tree& tree_;
    Outline outline_;
    std::vector<NodeId> root_;
};

class TurnTaker : Rewriter {
public:
    TurnTaker(const Tree& tree, Position lane, unsigned lanes)
        : Rewriter(tree), lane_(lane), lanes_(lanes), last_use_(last_uses(tree)) {}

    Tree run(std::span<const Section> sections) {
        NodeId done = 0;
        for (const Section& section : sections) {
            copy_all({done, section.begin});
            take_turns(section);
            done = section.end;
        }
        copy_all({done, source.size()});
        return finish("take_turns_at_locks");
    }

private:
    void copy_all(const Section& section) {
        for (NodeId id = section.begin; id < section.end; ++id) copy(id);
    }

    void take_turns(const Section& section) {
        move_to(section.begin);
        std::vector<std::pair<NodeId, NodeId>> outliving;
        for (NodeId id = section.begin; id < section.end; ++id)
            if (last_use_[id] >= section.end) outliving.emplace_back(id, constant(source[id].type, 0));
        const NodeId position = add({.op = Op::position, .type = Type::i32, .data = static_cast<std::uint64_t>(lane_)});
        const NodeId own =
            add({.op = Op::bit_and, .type = Type::i32, .a = position, .b = constant(Type::i32, lanes_ - 1)});
        repeat(Type::i32, lanes_, [&](NodeId turn) {
            add({.op = Op::if_, .a = add({.op = Op::equal, .type = Type::boolean, .a = turn, .b = own})});
            copy_all(section);
            for (const auto& [id, variable] : outliving)
                add({.op = Op::set, .a = variable, .b = std::exchange(renamed[id], variable)});
            add({.op = Op::end});
        });
    }

    Position lane_;
    unsigned lanes_;
    std::vector<NodeId> last_use_;
};

}  // namespace

Tree take_turns_at_locks(Tree tree, Position lane, unsigned lanes) {
    if (std::ranges::none_of(tree.nodes, is_atomic, &Node::op)) return tree;
    const std::vector<Section> sections = SectionFinder(tree).run();
    return sections.empty() ? std::move(tree) : TurnTaker(tree, lane, lanes).run(sections);
}

}  // namespace kiln::detail
