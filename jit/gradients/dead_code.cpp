// The reversal computes everything again wherever it might be needed, and leaves it to this to find out where.
#include "jit/gradients/problem.hpp"
#include "jit/passes/rewriter.hpp"

namespace kiln::detail {
namespace {

class Liveness {
public:
    explicit Liveness(const Tree& tree) : tree_(tree), outline_(tree), is_live_(tree.size()), is_read_(tree.size()) {
        while (std::exchange(changed_, false))
            for (NodeId id = tree.size(); id-- > 0;) {
                if (has_live_effect(id)) mark(id);
                if (is_live_[id]) mark_sources_of(id);
            }
    }

    bool operator[](NodeId id) const {
        const Op op = tree_[id].op;
        return is_live_[op == Op::end || op == Op::else_ ? outline_.parent[id] : id];
    }

private:
    void mark(NodeId id) {
        changed_ |= !is_live_[id];
        is_live_[id] = true;
    }

    bool has_live_effect(NodeId id) const {
        const Node& node = tree_[id];
        if (node.op == Op::set || node.op == Op::leave) return is_live_[node.a];
        if (node.op == Op::result) return is_live_[id - 1];
        if (node.has(AddHint::to_gradient)) return is_live_[outline_.parent[id]];
        if (node.op == Op::store || is_atomic(node.op)) {
            const NodeId root = root_of(tree_, node.a);
            return tree_[root].op == Op::argument || is_read_[root];
        }
        return id == 0 || node.op == Op::pass || node.op == Op::barrier;
    }

    void mark_sources_of(NodeId id) {
        const Node& node = tree_[id];
        mark(outline_.parent[id]);
        for (unsigned k = 0; k < operand_count(node.op); ++k) mark(node.operands()[k]);
        if (node.op == Op::result) mark(id - 1);
        if (node.op != Op::load && node.op != Op::atomic_load) return;
        const NodeId root = root_of(tree_, node.a);
        changed_ |= !is_read_[root];
        is_read_[root] = true;
    }

    const Tree& tree_;
    Outline outline_;
    std::vector<bool> is_live_, is_read_;
    bool changed_ = true;
};

}  // namespace

Tree without_dead_code(const Tree& tree) {
    const Liveness is_live(tree);
    Rewriter kept(tree);
    for (NodeId id = 0; id < tree.size(); ++id)
        if (is_live[id]) kept.copy(id);
    return kept.finish("without_dead_code");
}

}  // namespace kiln::detail
