// A value that is computed twice would be differentiated twice, and the compilers cannot undo that.
#include "jit/gradients/problem.hpp"
#include "jit/passes/rewriter.hpp"

#include <algorithm>
#include <map>

namespace kiln::detail {

Tree with_common_values_merged(const Tree& tree) {
    using Key = std::tuple<Op, Type, std::array<NodeId, 3>, std::uint64_t>;
    const std::vector<bool> is_variable = variables_of(tree);
    Rewriter out(tree);
    std::map<Key, NodeId> known;
    std::vector<std::vector<Key>> made_in_open_blocks;
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& old = tree[id];
        if (old.op == Op::end || old.op == Op::else_) {
            for (const Key& key : made_in_open_blocks.back()) known.erase(key);
            made_in_open_blocks.pop_back();
        }
        if (opens_block(old.op) || old.op == Op::else_) made_in_open_blocks.emplace_back();
        const std::array operands = old.operands();
        const bool is_value = old.op == Op::constant || old.op == Op::argument || (is_pure(old.op) && old.data == 0);
        if (!is_value || is_pointer(old.type) || is_variable[id] ||
            std::ranges::any_of(std::span(operands).first(operand_count(old.op)),
                                [&](NodeId each) { return is_variable[each]; })) {
            out.copy(id);
        } else if (const Node node = with_operands_renamed(old, out.renamed); node.op == Op::copy) {
            out.renamed[id] = node.a;
        } else if (const auto [found, is_new] =
                       known.try_emplace({node.op, node.type, node.operands(), node.data}, out.next_id());
                   is_new) {
            out.copy(id);
            made_in_open_blocks.back().push_back(found->first);
        } else {
            out.renamed[id] = found->second;
        }
    }
    return out.finish("with_common_values_merged");
}

}  // namespace kiln::detail
