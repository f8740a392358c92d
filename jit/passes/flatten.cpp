#include "jit/tree/tree.hpp"

#include <algorithm>
#include <utility>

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
            case Op::nothing:
            case Op::wide_subgroups:
            case Op::resident_groups: continue;
            case Op::function: id = outline_.end[id]; continue;
            case Op::call: id += expand(id); continue;
            case Op::parameter:
                node = {.op = Op::copy, .type = node.type, .a = first_passed + static_cast<NodeId>(node.data)};
                break;
            default: node = with_operands_renamed(node, renamed_);
            }
            renamed_[id] = result_.append(node, source_.locations[id]);
        }
    }

    // Only a function without results can be left early, so only that kind needs a block around it.
    /// Returns the number of results.
    NodeId expand(NodeId call) {
        const NodeId function = source_[call].a;
        const NodeId end = outline_.end[function];
        const NodeId first_passed = result_.size() - static_cast<NodeId>(source_[call].data);
        const auto results = static_cast<NodeId>(source_[function].data);
        if (results == 0) renamed_[function] = result_.append({.op = Op::block}, source_.locations[call]);
        copy_nodes(function + 1, end, first_passed);
        if (results == 0) result_.append({.op = Op::end}, source_.locations[call]);
        for (NodeId k = 0; k < results; ++k) renamed_[call + 1 + k] = renamed_[end - results + k];
        return results;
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
bool mirror_each_other(const Tree& tree, NodeId left, NodeId right, std::uint64_t leaves) {
    while (tree[left].op == Op::copy) left = tree[left].a;
    while (tree[right].op == Op::copy) right = tree[right].a;
    const Node &l = tree[left], &r = tree[right];
    if (l.op != r.op || l.type != r.type) return false;
    if (l.op == Op::parameter) return l.data + leaves == r.data || r.data + leaves == l.data;
    return l.op == Op::convert && mirror_each_other(tree, l.a, r.a, leaves);
}

}  // namespace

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
    return tree;
}

Tree inline_calls(const Tree& tree) { return Inliner(tree).run(); }

bool has_too_much_math_to_inline(const Tree& tree) {
    constexpr std::ptrdiff_t most_inlined = 256;
    return std::ranges::count_if(tree.nodes, is_library_math, &Node::op) > most_inlined;
}

// Being written through flows backward, from each pointer to those that it was made from.
std::vector<bool> written_arguments(const Tree& tree) {
    const Tree flat = inline_calls(tree);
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
            if (node.op == Op::set && is_written[node.a]) mark(node.b);
            if (!is_written[id]) continue;
            if (node.op == Op::argument) arguments[node.data] = true;
            for (unsigned k = 0; k < operand_count(node.op); ++k)
                if (is_pointer(flat[node.operands()[k]].type)) mark(node.operands()[k]);
        }
    }
    return arguments;
}

// A driver may put barriers of its own into the loops of a kernel that has any.
std::size_t bytes_across_barriers(const Tree& tree) {
    std::vector<NodeId> barriers_before(tree.size() + 1), last_use(tree.size());
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        barriers_before[id + 1] = barriers_before[id] + (node.op == Op::barrier || node.op == Op::loop ? 1 : 0);
        for (unsigned k = 0; k < operand_count(node.op); ++k) last_use[node.operands()[k]] = id;
    }
    std::size_t bytes = 0;
    for (NodeId id = 0; id < tree.size(); ++id) {
        const bool is_free = tree[id].op == Op::argument || tree[id].op == Op::shared_array;
        if (!is_free && barriers_before[last_use[id]] > barriers_before[id]) bytes += size_of(tree[id].type);
    }
    return bytes;
}

NodeId end_of_block(const Tree& tree, NodeId opener) {
    NodeId id = opener;
    for (unsigned depth = 1; depth > 0;) {
        const Op op = tree[++id].op;
        if (opens_block(op)) ++depth;
        if (op == Op::end) --depth;
    }
    return id;
}

bool has_rounding(const Tree& tree, Routine routine) {
    const NodeId end = end_of_block(tree, routine.node);
    std::vector<NodeId> called;
    for (NodeId id = routine.node; id < end; ++id) {
        const Node& node = tree[id];
        const bool is_arithmetic =
            (node.op >= Op::add && node.op <= Op::divide) || node.op == Op::fma || is_library_math(node.op);
        if (is_arithmetic && is_floating(node.type)) return true;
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
