#include "jit/passes/passes.hpp"
#include "jit/tree/verifier.hpp"

namespace kiln::detail {

Tree bind_literals(Tree tree, std::span<const std::uint64_t> values, const std::vector<bool>& is_argument) {
    std::vector<std::size_t> argument_of(values.size(), 0);
    std::vector<bool> is_bound(values.size());
    for (Node& node : tree.nodes) {
        if (node.op != Op::literal) continue;
        if (!is_argument[node.data]) {
            node = {.op = Op::constant, .type = node.type, .data = values[node.data]};
            continue;
        }
        // A copy of a function has its literals again.
        if (!is_bound[node.data]) {
            is_bound[node.data] = true;
            argument_of[node.data] = tree.arguments.size();
            tree.arguments.push_back(node.type);
        }
        node = {.op = Op::argument, .type = node.type, .data = argument_of[node.data]};
    }
    tree.literals.clear();
    verify(tree, "bind_literals");
    return tree;
}

}  // namespace kiln::detail
