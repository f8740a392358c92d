#include "jit/gradients/statements.hpp"

#include <algorithm>
#include <limits>

namespace kiln::detail {
namespace {

std::span<const Node> nodes_in(const Tree& tree, NodeRange range) {
    return std::span(tree.nodes).subspan(range.begin, range.end - range.begin);
}

}  // namespace

Structure::Structure(const Tree& flat)
    : tree(flat), outline(flat), is_variable_(variables_of(flat)), first_leave_of_(flat.size()) {
    for (NodeId id = tree.size(); id-- > 0;)
        if (tree[id].op == Op::leave) first_leave_of_[tree[id].a] = id;
}

std::vector<Statement> Structure::statements(NodeRange range) const {
    std::vector<Statement> all;
    for (NodeId id = range.begin; id < range.end;) {
        const NodeId end = (opens_block(tree[id].op) ? outline.end[id] : id) + 1, first_leave = first_leave_of_[id];
        std::vector<Statement> inner;
        if (tree[id].op == Op::block) inner = statements(inside(id));
        if (inner.empty() || (first_leave != 0 && first_leave < inner.back().begin)) inner = {{{id, end}, id}};
        inner.back().scope = id;
        all.insert(all.end(), inner.begin(), inner.end());
        id = end;
    }
    return all;
}

bool Structure::may_leave(const Statement& statement) const {
    return std::ranges::any_of(nodes_in(tree, statement),
                               [&](const Node& node) { return node.op == Op::leave && node.a < statement.scope; });
}

bool Structure::has(NodeRange range, Op op) const {
    return std::ranges::count(nodes_in(tree, range), op, &Node::op) != 0;
}

std::set<NodeId> Structure::variables_set_in(NodeRange range) const {
    std::set<NodeId> found;
    for (const Node& node : nodes_in(tree, range))
        if (node.op == Op::set && node.a < range.begin) found.insert(node.a);
    return found;
}

std::set<NodeId> Structure::registers_used_in(NodeRange range) const {
    std::set<NodeId> found;
    for (const Node& node : nodes_in(tree, range))
        for (unsigned k = 0; k < operand_count(node.op); ++k)
            if (const NodeId operand = node.operands()[k]; operand < range.begin && !is_pointer(tree[operand].type))
                found.insert(operand);
    return found;
}

ArraySet Structure::arrays_written_in(NodeRange range) const {
    ArraySet found;
    for (NodeId id = range.begin; id < range.end; ++id)
        if (const auto access = ArrayAccess::at(tree, id); access && access->value != 0) found.insert(access->root);
    return found;
}

std::set<NodeId> Structure::exit_tests_of(NodeId loop) const {
    std::set<NodeId> tests;
    for (const Statement& each : statements(inside(loop)))
        if (const NodeId id = each.begin;
            tree[id].op == Op::if_ && each.end == id + 3 && tree[id + 1].op == Op::leave && tree[id + 1].a < loop)
            tests.insert(id);
    return tests;
}

NodeId Structure::source_of(NodeId id, NodeId from) const {
    while (id > from && tree[id].op == Op::copy && !is_variable_[id]) id = tree[id].a;
    return id;
}

std::vector<Induction> Structure::inductions_of(NodeId loop) const {
    std::map<NodeId, unsigned> assignments;
    for (const Node& node : nodes_in(tree, inside(loop)))
        if (node.op == Op::set) ++assignments[node.a];
    std::vector<Induction> found;
    for (const Statement& each : statements(inside(loop))) {
        const Node& set = tree[each.begin];
        if (set.op != Op::set || set.a > loop || !is_integer(tree[set.a].type) || assignments[set.a] != 1) continue;
        const NodeId next = source_of(set.b, loop);
        const Node& change = tree[next];
        if (next < loop || is_variable_[next] || (change.op != Op::add && change.op != Op::subtract)) continue;
        const NodeId step = source_of(change.b, loop);
        const bool is_steady = !assignments.contains(step) &&
                               (step < loop || tree[step].op == Op::constant || tree[step].op == Op::argument);
        if (is_steady && source_of(change.a, loop) == set.a) found.push_back({set.a, change.op, step});
    }
    return found;
}

std::uint64_t Structure::most_trips_of(NodeId loop) const {
    const auto small_constant = [&](NodeId id) -> std::optional<std::int64_t> {
        id = source_of(id);
        const auto value = static_cast<std::int64_t>(tree[id].data);
        if (tree[id].op != Op::constant || is_variable_[id] || value != static_cast<std::int32_t>(value)) return {};
        return value;
    };
    for (const NodeId test : exit_tests_of(loop)) {
        const NodeId negation = source_of(tree[test].a, loop);
        if (tree[negation].op != Op::bit_not || is_variable_[negation]) continue;
        const NodeId is_inside = source_of(tree[negation].a, loop);
        if (tree[is_inside].op != Op::less || is_variable_[is_inside] || is_inside < loop) continue;
        const std::optional<std::int64_t> limit = small_constant(tree[is_inside].b);
        for (const auto [variable, op, step] : inductions_of(loop)) {
            const Node& made = tree[variable];
            const auto assigns_to_it = [variable](const Node& node) {
                return node.op == Op::set && node.a == variable;
            };
            if (!limit || variable != source_of(tree[is_inside].a, loop) || made.type != Type::i64 || op != Op::add ||
                small_constant(step) != 1 || std::ranges::count_if(tree.nodes, assigns_to_it) != 1)
                continue;
            const std::optional<std::int64_t> first = made == Node{.op = Op::constant, .type = Type::i64} ? 0
                                                      : made.op == Op::copy ? small_constant(made.a)
                                                                            : std::nullopt;
            if (first) return static_cast<std::uint64_t>(std::max(*limit - *first, std::int64_t{0})) + 1;
        }
    }
    return std::numeric_limits<std::uint64_t>::max();
}

bool Structure::is_sum_of_squares(NodeId id) const {
    id = source_of(id);
    const Node& node = tree[id];
    if (is_variable_[id]) return false;
    if (node.op == Op::add) return is_sum_of_squares(node.a) && is_sum_of_squares(node.b);
    return node.op == Op::multiply && source_of(node.a) == source_of(node.b);
}

}  // namespace kiln::detail
