#include "jit/passes/rewriter.hpp"

#include <numeric>

namespace kiln::detail {

Tree rename_straight_assignments(Tree tree) {
    const Outline outline(tree);
    std::vector<NodeId> latest(tree.size());
    std::iota(latest.begin(), latest.end(), 0);
    for (NodeId id = 0; id < tree.size(); ++id) {
        Node& node = tree.nodes[id];
        const NodeId variable = node.a;
        node = with_operands_renamed(node, latest);
        if (node.op != Op::set || outline.parent[id] != outline.parent[variable]) continue;
        node = {.op = Op::copy, .type = tree[variable].type, .a = node.b};
        latest[variable] = id;
    }
    verify(tree, "rename_straight_assignments");
    return tree;
}

}  // namespace kiln::detail
