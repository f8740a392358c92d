#include "jit/passes/passes.hpp"
#include "jit/tree/tile_instruction.hpp"

#include <utility>

namespace kiln::detail {
namespace {

// A function that is differentiated writes to no buffer.
Tree without_gradients(Tree tree) {
    for (NodeId id = 0; id < tree.size(); ++id) {
        if (tree[id].op != Op::gradient) continue;
        tree.nodes[id] = {};
        while (tree[id + 1].op == Op::result) tree.nodes[++id].op = Op::constant;
    }
    return tree;
}

}  // namespace

// Being written through flows backward, from each pointer to those that it was made from.
std::vector<bool> written_arguments(const Tree& tree) {
    const Tree flat = inline_calls(without_gradients(tree));
    std::vector<bool> is_written(flat.size()), arguments(flat.arguments.size());
    for (bool changed = true; std::exchange(changed, false);) {
        const auto mark = [&](NodeId pointer) {
            changed |= !is_written[pointer];
            is_written[pointer] = true;
        };
        for (NodeId id = flat.size(); id-- > 0;) {
            const Node& node = flat[id];
            if (node.op == Op::store || node.op == Op::store_pack || (is_atomic(node.op) && node.op != Op::atomic_load))
                mark(node.a);
            if (node.op == Op::tile && TileInstruction::of(node).kind == TileInstruction::Kind::store)
                mark(id - TileInstruction::of(node).operands + TileInstruction::pointer);
            if (node.op == Op::set && is_written[node.a]) mark(node.b);
            if (!is_written[id]) continue;
            if (node.op == Op::argument) arguments[node.data] = true;
            for (unsigned k = 0; k < operand_count(node.op); ++k)
                if (is_pointer(flat[node.operands()[k]].type)) mark(node.operands()[k]);
        }
    }
    return arguments;
}

}  // namespace kiln::detail
