#include "jit/passes/rewriter.hpp"

namespace kiln::detail {
namespace {

class Inliner : Rewriter {
public:
    explicit Inliner(const Tree& tree) : Rewriter(tree), outline_(tree) {}

    Tree run() {
        copy_nodes(0, source.size(), 0);
        return finish("inline_calls");
    }

private:
    void copy_nodes(NodeId begin, NodeId end, NodeId first_passed) {
        for (NodeId id = begin; id < end; ++id) {
            const Node& node = source[id];
            switch (node.op) {
            case Op::nothing:
            case Op::wide_subgroups:
            case Op::resident_groups: break;
            case Op::function: id = outline_.end[id]; break;
            case Op::call: id += expand(id); break;
            case Op::parameter:
                move_to(id);
                renamed[id] =
                    add({.op = Op::copy, .type = node.type, .a = first_passed + static_cast<NodeId>(node.data)});
                break;
            default: copy(id);
            }
        }
    }

    // Only a function without results can be left early, so only that kind needs a block around it.
    /// Returns the number of results.
    NodeId expand(NodeId call) {
        const NodeId function = source[call].a;
        const NodeId end = outline_.end[function];
        const NodeId first_passed = next_id() - static_cast<NodeId>(source[call].data);
        const auto results = static_cast<NodeId>(source[function].data);
        move_to(call);
        if (results == 0) renamed[function] = add({.op = Op::block});
        copy_nodes(function + 1, end, first_passed);
        move_to(call);
        if (results == 0) add({.op = Op::end});
        for (NodeId k = 0; k < results; ++k) renamed[call + 1 + k] = renamed[end - results + k];
        return results;
    }

    Outline outline_;
};

}  // namespace

Tree inline_calls(const Tree& tree) { return Inliner(tree).run(); }

}  // namespace kiln::detail
