#include "jit/tree/operators.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

bool commutes(Op op) {
    return op == Op::add || op == Op::multiply || op == Op::min || op == Op::max || op == Op::bit_and ||
           op == Op::bit_or || op == Op::bit_xor;
}

// Two nodes mirror each other if the same chain of copies and conversions leads to each from its own parameter.
bool mirror_each_other(const Tree& tree, NodeId left, NodeId right, std::uint64_t leaves) {
    while (tree[left].op == Op::copy) left = tree[left].a;
    while (tree[right].op == Op::copy) right = tree[right].a;
    const Node &l = tree[left], &r = tree[right];
    if (l.op != r.op || l.type != r.type) return false;
    if (l.op == Op::parameter) return l.data + leaves == r.data || r.data + leaves == l.data;
    return l.op == Op::convert && mirror_each_other(tree, l.a, r.a, leaves);
}

}  // namespace

bool has_rounding(const Tree& tree, Routine routine) {
    const NodeId end = end_of_block(tree, routine.node);
    std::vector<NodeId> called;
    for (NodeId id = routine.node; id < end; ++id) {
        const Node& node = tree[id];
        const bool is_arithmetic =
            (node.op >= Op::add && node.op <= Op::divide) || node.op == Op::fma || is_library_math(node.op);
        if ((is_arithmetic && is_floating(node.type)) || node.op == Op::gradient) return true;
        // One that is defined inside has been looked through already.
        if (node.op == Op::call && node.a < routine.node) called.push_back(node.a);
    }
    return std::ranges::any_of(called, [&](NodeId function) { return has_rounding(tree, {function}); });
}

bool is_known_to_commute(const Tree& tree, Routine routine) {
    NodeId id = routine.node + 1;
    for (; tree[id].op != Op::pass; ++id)
        if (tree[id].op != Op::parameter && !is_pure(tree[id].op)) return false;
    const std::uint64_t leaves = tree[routine.node].data;
    for (std::uint64_t k = 0; k < leaves; ++k, ++id) {
        if (tree[id].op != Op::pass) return false;
        NodeId last = tree[id].a;
        while (tree[last].op == Op::copy || tree[last].op == Op::convert) last = tree[last].a;
        if (!commutes(tree[last].op) || !mirror_each_other(tree, tree[last].a, tree[last].b, leaves)) return false;
    }
    return tree[id].op == Op::end;
}

bool is_known_not_to_associate(const Tree& tree, Routine routine) {
    if (tree[routine.node].data != 1) return false;
    const auto source_of = [&](NodeId id) -> const Node& {
        while (tree[id].op == Op::copy || tree[id].op == Op::convert) id = tree[id].a;
        return tree[id];
    };
    const auto is_operand = [&](NodeId id, unsigned number) {
        return source_of(id).op == Op::parameter && source_of(id).data == number;
    };
    NodeId id = routine.node + 1;
    for (; tree[id].op != Op::pass; ++id)
        if (tree[id].op != Op::parameter && (tree[id].op < Op::constant || tree[id].op >= Op::shared_array))
            return false;
    if (tree[id].type == Type::boolean) return false;
    const Node& last = source_of(tree[id].a);
    if (last.op == Op::subtract || last.op == Op::divide) return is_operand(last.a, 0) && is_operand(last.b, 1);
    if (last.op != Op::add || !is_operand(last.a, 0)) return false;
    const Node& term = source_of(last.b);
    return term.op == Op::multiply && is_operand(term.a, 1) && is_operand(term.b, 1);
}

bool adds_leaves(const Tree& tree, Routine routine) {
    if (!is_known_to_commute(tree, routine)) return false;
    const auto source_of = [&](NodeId id) -> const Node& {
        while (tree[id].op == Op::copy) id = tree[id].a;
        return tree[id];
    };
    const std::uint64_t leaves = tree[routine.node].data;
    const NodeId end = end_of_block(tree, routine.node);
    for (NodeId k = 0; k < leaves; ++k) {
        const Node& sum = source_of(tree[static_cast<NodeId>(end - leaves) + k].a);
        if (sum.op != Op::add || source_of(sum.a).op != Op::parameter || source_of(sum.a).data % leaves != k)
            return false;
    }
    return true;
}

std::optional<Op> sole_operation(const Tree& tree, Routine routine) {
    if (tree[routine.node].data != 1 || !is_known_to_commute(tree, routine)) return {};
    const auto source_of = [&](NodeId id) -> const Node& {
        while (tree[id].op == Op::copy) id = tree[id].a;
        return tree[id];
    };
    NodeId result = routine.node;
    while (tree[result].op != Op::pass) ++result;
    const Node& operation = source_of(tree[result].a);
    return commutes(operation.op) && source_of(operation.a).op == Op::parameter ? std::optional(operation.op)
                                                                                : std::nullopt;
}

}  // namespace kiln::detail
