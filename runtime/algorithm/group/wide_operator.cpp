#include "runtime/algorithm/group/wide_operator.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/operators.hpp"

#include <algorithm>
#include <map>

namespace kiln::detail {
namespace {

Type wider(Type type) { return type == Type::f32 ? Type::f64 : type; }

bool works_on_any_width(Op op) {
    return op == Op::copy || op == Op::pass || op == Op::set || op == Op::parameter || op == Op::result ||
           (op >= Op::select && op <= Op::divide) || (op >= Op::min && op <= Op::fma) || is_comparison(op);
}

/// Calls `visit` with each node of the function, but not of those that are defined inside it.
void for_each_node(const Tree& tree, NodeId function, FunctionRef<void(NodeId)> visit) {
    const NodeId end = end_of_block(tree, function);
    for (NodeId id = function; id <= end; ++id) {
        if (id != function && tree[id].op == Op::function) id = end_of_block(tree, id);
        else visit(id);
    }
}

// A compensated sum subtracts from its own rounded results. With more digits there, it would lose them at the end.
bool can_widen(const Tree& tree, NodeId function) {
    const auto is_rounded = [&](NodeId id) {
        while (tree[id].op == Op::copy) id = tree[id].a;
        return tree[id].op == Op::add || tree[id].op == Op::multiply;
    };
    bool can = true;
    for_each_node(tree, function, [&](NodeId id) {
        const Node& node = tree[id];
        const bool subtracts = node.type == Type::f32 && (node.op == Op::subtract || node.op == Op::negate);
        can &= node.op != Op::load_pack && node.op != Op::store_pack && node.op != Op::home && node.op != Op::gradient;
        if (node.op == Op::call) can = can && can_widen(tree, node.a);
        for (unsigned k = 0; node.op != Op::call && k < operand_count(node.op); ++k)
            can &= node.operands()[k] >= function && !(subtracts && is_rounded(node.operands()[k]));
    });
    return can;
}

NodeId define_wide(Builder& builder, NodeId function) {
    const Tree& tree = builder.tree;
    std::map<NodeId, NodeId> renamed;
    for_each_node(tree, function, [&](NodeId id) {
        const Node node = tree[id];
        if (node.op == Op::call && !renamed.contains(node.a)) renamed[node.a] = define_wide(builder, node.a);
    });
    for_each_node(tree, function, [&](NodeId id) {
        Node node = tree[id];
        const bool is_widened = works_on_any_width(node.op);
        const std::array operands{&node.a, &node.b, &node.c};
        for (NodeId* operand : std::span(operands).first(operand_count(node.op))) {
            const bool must_narrow = !is_widened && tree[*operand].type == Type::f32;
            *operand = renamed.at(*operand);
            if (must_narrow) *operand = builder.add({.op = Op::convert, .type = Type::f32, .a = *operand});
        }
        if (is_widened) node.type = wider(node.type);
        renamed[id] = builder.add(node);
        if (node.type == Type::f32) renamed[id] = builder.add({.op = Op::convert, .type = Type::f64, .a = renamed[id]});
    });
    return renamed[function];
}

}  // namespace

WideOperator::WideOperator(const Combiner& narrow) : narrow_type_(narrow.type()), op_(narrow) {
    Builder& builder = Builder::current();
    if (std::ranges::count(narrow_type_.leaves, Type::f32, &Leaf::type) == 0 ||
        !has_rounding(builder.tree, narrow.routine) || !can_widen(builder.tree, narrow.routine.node))
        return;
    for (const Leaf& leaf : narrow_type_.leaves) leaves_.push_back({wider(leaf.type)});
    wide_type_.leaves = leaves_;
    op_ = {{define_wide(builder, narrow.routine.node)}, &wide_type_, narrow.commutes};
}

AnyValue WideOperator::converted(const AnyValue& value, const Layout& type) {
    std::vector<Operand> leaves;
    for (std::size_t k = 0; k < type.leaves.size(); ++k)
        leaves.emplace_back(record::copy(value.leaves()[k], type.leaves[k].type), type.leaves[k].type);
    return {type, std::move(leaves)};
}

}  // namespace kiln::detail
