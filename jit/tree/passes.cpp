#include "jit/tree/tree.hpp"

namespace kiln::detail {
namespace {

class Inliner {
public:
    explicit Inliner(const Tree& source) : source_(source), outline_(source), renamed_(source.size()) {
        result_.arguments = source.arguments;
        result_.literals = source.literals;
    }

    Tree run() && {
        copy_nodes(0, source_.size(), 0);
        return std::move(result_);
    }

private:
    void copy_nodes(NodeId begin, NodeId end, NodeId first_passed) {
        for (NodeId id = begin; id < end; ++id) {
            Node node = source_[id];
            switch (node.op) {
            case Op::nothing: continue;
            case Op::function: id = outline_.end[id]; continue;
            case Op::call: expand(id); continue;
            case Op::parameter:
                node = {.op = Op::copy, .type = node.type, .a = first_passed + static_cast<NodeId>(node.data)};
                break;
            default: rename_operands(node);
            }
            renamed_[id] = result_.append(node, source_.locations[id]);
        }
    }

    void rename_operands(Node& node) const {
        const unsigned count = operand_count(node.op);
        if (count > 0) node.a = renamed_[node.a];
        if (count > 1) node.b = renamed_[node.b];
        if (count > 2) node.c = renamed_[node.c];
    }

    // Only a function without a result can be left early, so only that kind needs a block around it.
    void expand(NodeId call) {
        const NodeId function = source_[call].a;
        const NodeId end = outline_.end[function];
        const NodeId first_passed = result_.size() - static_cast<NodeId>(source_[call].data);
        const bool has_result = source_[function].type != Type::none;
        if (!has_result) renamed_[function] = result_.append({.op = Op::block}, source_.locations[call]);
        copy_nodes(function + 1, end, first_passed);
        renamed_[call] = has_result ? renamed_[end - 1] : result_.append({.op = Op::end}, source_.locations[call]);
    }

    const Tree& source_;
    Outline outline_;
    std::vector<NodeId> renamed_;
    Tree result_;
};

bool commutes(Op op) {
    return op == Op::add || op == Op::multiply || op == Op::min || op == Op::max || op == Op::bit_and ||
           op == Op::bit_or || op == Op::bit_xor;
}

// Two nodes mirror each other if the same chain of copies and conversions leads to each from its own parameter.
bool mirror_each_other(const Tree& tree, NodeId left, NodeId right) {
    while (tree[left].op == Op::copy) left = tree[left].a;
    while (tree[right].op == Op::copy) right = tree[right].a;
    const Node &l = tree[left], &r = tree[right];
    if (l.op != r.op || l.type != r.type) return false;
    if (l.op == Op::parameter) return l.data != r.data;
    return l.op == Op::convert && mirror_each_other(tree, l.a, r.a);
}

}  // namespace

Tree bind_literals(Tree tree, std::span<const std::uint64_t> values, const std::vector<bool>& is_argument) {
    for (Node& node : tree.nodes) {
        if (node.op != Op::literal) continue;
        if (is_argument[node.data]) {
            node = {.op = Op::argument, .type = node.type, .data = tree.arguments.size()};
            tree.arguments.push_back(node.type);
        } else {
            node = {.op = Op::constant, .type = node.type, .data = values[node.data]};
        }
    }
    tree.literals.clear();
    return tree;
}

Tree inline_calls(const Tree& tree) { return Inliner(tree).run(); }

bool is_known_to_commute(const Tree& tree, Routine routine) {
    NodeId id = routine.node + 1;
    for (; tree[id].op != Op::pass; ++id)
        if (tree[id].op != Op::parameter && !is_pure(tree[id].op)) return false;
    if (tree[id + 1].op != Op::end) return false;
    id = tree[id].a;
    while (tree[id].op == Op::copy || tree[id].op == Op::convert) id = tree[id].a;
    return commutes(tree[id].op) && mirror_each_other(tree, tree[id].a, tree[id].b);
}

}  // namespace kiln::detail
