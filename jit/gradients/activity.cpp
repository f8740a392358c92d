#include "jit/gradients/activity.hpp"

#include "jit/gradients/rules.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

using Kind = GradientArray::Kind;

bool is_real(Type type) { return is_floating(type) || is_small_float(type); }

}  // namespace

Node Activity::origin_of(NodeId id) const {
    while (!is_variable_[id] &&
           (tree_[id].op == Op::copy || (tree_[id].op == Op::convert && is_integer(tree_[tree_[id].a].type))))
        id = tree_[id].a;
    return is_variable_[id] ? Node{} : tree_[id];
}

bool Activity::is_at_most_one(NodeId id) const {
    const Node node = origin_of(id);
    if (node.op == Op::select) return is_at_most_one(node.b) && is_at_most_one(node.c);
    if (node.op == Op::convert) return tree_[node.a].type == Type::boolean;
    return node.op == Op::constant &&
           (node.data <= 1 || std::countr_one(node.data) == static_cast<int>(8 * size_of(node.type)));
}

bool Activity::drops_fraction(const Node& node) const {
    if (node.op != Op::shift_right) return node.op == Op::countl_zero;
    const Node count = origin_of(node.b);
    return count.op == Op::constant && count.data >= (size_of(node.type) == 8 ? 52U : 23U);
}

Activity::Activity(const GradientProblem& problem, const Outline& outline,
                   const std::map<NodeId, GradientArray>& arrays)
    : problem_(problem), tree_(problem.tree), outline_(outline), arrays_(arrays), carried_(tree_.size()),
      is_useful_(tree_.size()), is_variable_(variables_of(tree_)) {
    for (const auto& [root, array] : arrays)
        if (array.kind == Kind::with_gradient) carried_[root] = Carried::derivative, is_useful_[root] = true;
    std::vector<NodeId> nodes;
    for (NodeId id = 0; id < tree_.size(); ++id)
        if (tree_[id].op == Op::else_ && tree_[outline_.parent[id]].has(IfHint::own_derivative)) id = outline_.end[id];
        else nodes.push_back(id);
    while (std::exchange(changed_, false)) {
        for (const NodeId id : nodes) carry_forward(id);
        std::for_each(nodes.rbegin(), nodes.rend(), [&](NodeId id) { carry_backward(id); });
    }
    for (const NodeId id : nodes) refuse_if_lost(id);
}

void Activity::raise(NodeId id, Carried carried) {
    changed_ |= carried > carried_[id];
    carried_[id] = std::max(carried_[id], carried);
}

NodeId Activity::own_derivative_around(NodeId id) const {
    do id = outline_.parent[id];
    while (id != 0 && !tree_[id].has(IfHint::own_derivative));
    return id;
}

// As `nextafter` and the rounding of a `double` to 16 bits do, a change of the last bit keeps the number.
bool Activity::keeps_bits(NodeId id, unsigned operand) const {
    const Node& node = tree_[id];
    if (node.op == Op::add || node.op == Op::subtract || node.op == Op::bit_or)
        return operand == 0 && is_at_most_one(node.b);
    return node.op == Op::copy || node.op == Op::bit_cast || (node.op == Op::select && operand != 0);
}

bool Activity::passes_on(NodeId id, unsigned operand) const {
    const Node& node = tree_[id];
    if (node.op == Op::shuffle || node.op == Op::pass) return operand == 0;
    if (node.has(CopyHint::stops_gradient) || (node.has(SelectHint::special_case) && operand == 1)) return false;
    if (!is_real(node.type)) return keeps_bits(id, operand);
    return has_slope(node.op, operand) && (node.op != Op::convert || is_real(tree_[node.a].type));
}

bool Activity::pulls_back(NodeId id, unsigned operand) const {
    return is_active(id) && passes_on(id, operand) && is_active(tree_[id].operands()[operand]);
}

Activity::Carried Activity::carried_by_integer(NodeId id) const {
    const Node& node = tree_[id];
    if (!is_pure(node.op) || !is_integer(node.type) || node.has(CopyHint::stops_gradient) || drops_fraction(node))
        return Carried::nothing;
    for (unsigned k = 0; k < operand_count(node.op); ++k)
        if (const NodeId operand = node.operands()[k];
            is_integer(tree_[operand].type) && carried_[operand] >= Carried::derivative && !passes_on(id, k))
            return Carried::spoiled_bits;
    return Carried::nothing;
}

void Activity::carry_forward(NodeId id) {
    const Node& node = tree_[id];
    const auto as_input = [](Type type) {
        return is_floating(type) ? Carried::derivative : type == Type::u16 ? Carried::suspect_bits : Carried::nothing;
    };
    if (const std::optional<ArrayAccess> access = ArrayAccess::at(tree_, id)) {
        const Kind kind = arrays_.at(access->root).kind;
        if (access->value == 0 && kind == Kind::with_gradient) raise(id, as_input(access->type));
        if (kind != Kind::own) return;
        if (is_floating(access->type))
            raise(access->value != 0 ? access->root : id, carried_[access->value != 0 ? access->value : access->root]);
        else if (access->value == 0 && spoiled_arrays_.contains(access->root)) raise(id, Carried::spoiled_bits);
        else if (access->value != 0 && carried_[access->value] >= Carried::derivative)
            changed_ |= spoiled_arrays_.insert(access->root).second;
    } else if (node.op == Op::argument) {
        if (std::ranges::count(problem_.parameters, node.data) != 0) raise(id, as_input(node.type));
    } else if (node.op == Op::set) {
        raise(node.a, carried_[node.b]);
    } else if (node.has(IfHint::own_derivative)) {
        const auto [begin, end] = rule_of(id);
        Carried inputs = Carried::nothing;
        for (NodeId each = begin; each < end; ++each)
            if (outline_.parent[each] == id && tree_[each].has(AddHint::to_gradient))
                inputs = std::max(inputs, carried_[tree_[each].a]);
        for (NodeId each = begin; each < end; ++each)
            if (outline_.parent[each] == id && tree_[each].has(CopyHint::gives_gradient)) raise(tree_[each].a, inputs);
    } else {
        for (unsigned k = 0; k < operand_count(node.op); ++k)
            if (passes_on(id, k)) raise(id, carried_[node.operands()[k]]);
        raise(id, carried_by_integer(id));
    }
}

void Activity::carry_backward(NodeId id) {
    const Node& node = tree_[id];
    const auto mark = [&](NodeId useful) {
        changed_ |= !is_useful_[useful];
        is_useful_[useful] = true;
    };
    if (node.op == Op::pass) mark(id);
    if (const std::optional<ArrayAccess> access = ArrayAccess::at(tree_, id)) {
        if (access->value == 0 && is_useful_[id] && is_floating(access->type)) mark(access->root);
        if (access->value != 0 && is_useful_[access->root] && is_floating(access->type)) mark(access->value);
    } else if (node.op == Op::set) {
        if (is_useful_[node.a]) mark(node.b);
    } else if (node.has(IfHint::own_derivative)) {
        for (NodeId each = rule_of(id).begin; each < rule_of(id).end; ++each)
            if (outline_.parent[each] == id && tree_[each].has(AddHint::to_gradient)) mark(tree_[each].a);
    } else if (is_useful_[id]) {
        for (unsigned k = 0; k < operand_count(node.op); ++k)
            if (passes_on(id, k)) mark(node.operands()[k]);
    }
}

void Activity::refuse_if_lost(NodeId id) const {
    const Node& node = tree_[id];
    const auto refuse = [&](const char* cause) { refuse_derivative(tree_.locations[id], cause); };
    const std::optional<ArrayAccess> access = ArrayAccess::at(tree_, id);
    if (access && access->value != 0 && access->type == Type::u16 && arrays_.at(access->root).kind != Kind::own &&
        carried_[access->value] >= Carried::derivative)
        refuse("a buffer's half and bfloat16 numbers have no gradients. Use float");
    if (!is_useful_[id]) return;
    if (is_real(node.type) && (node.op == Op::bit_cast || node.op == Op::convert) && is_integer(tree_[node.a].type)) {
        const Carried bits = carried_[node.a];
        if (bits == Carried::suspect_bits && is_small_float(node.type))
            refuse("the half and bfloat16 members of an input have no gradients. Use float, or stop_gradient");
        if (bits == Carried::spoiled_bits || (bits == Carried::derivative && node.op == Op::convert))
            refuse(
                "this number is computed from another one's bits, or has passed through an array of half or bfloat16. "
                "Give its Function a derivative of its own, or use stop_gradient");
    }
    if (node.op == Op::shuffle && is_active(id) && !problem_.is_adjoint())
        refuse("the function exchanges values between work-items. For a whole kernel, use launch_adjoint");
    if (is_active(id) && own_derivative_around(id) != 0)
        refuse("a Function with its own derivative depends on a value that is none of its parameters");
}

bool Activity::writes_active_array(NodeRange range) const {
    for (NodeId id = range.begin; id < range.end; ++id)
        if (const auto access = ArrayAccess::at(tree_, id); access && access->value != 0 && has_adjoint(*access))
            return true;
    return false;
}

bool Activity::matters(NodeRange range) const {
    for (NodeId id = range.begin; id < range.end; ++id)
        if (tree_[id].op == Op::set && tree_[id].a < range.begin && is_active(tree_[id].a)) return true;
    return writes_active_array(range);
}

Recall Activity::recall(NodeRange range, const std::set<NodeId>& decided) const {
    Recall needed{std::vector<bool>(tree_.size())};
    bool changed = true;
    const auto need = [&](NodeId id) {
        changed |= !needed.registers[id];
        needed.registers[id] = true;
    };
    const auto visit = [&](NodeId id) {
        const Node& node = tree_[id];
        if (const std::optional<ArrayAccess> access = ArrayAccess::at(tree_, id)) {
            const bool reads = access->value == 0, is_own = arrays_.at(access->root).kind == Kind::own;
            const bool is_repeated = reads ? needed.registers[id] : needed.arrays.contains(access->root);
            if (is_repeated || (has_adjoint(*access) && (!reads || is_active(id)))) need(access->pointer);
            if (is_repeated && !reads) need(access->value);
            if (is_repeated && is_own) changed |= needed.arrays.insert(access->root).second;
            return;
        }
        if (node.op == Op::if_ && !decided.contains(id)) need(node.a);
        if ((node.op == Op::set && needed.registers[node.a]) || node.has(AddHint::to_gradient) ||
            (node.op == Op::shuffle && is_active(id)))
            need(node.b);
        unsigned operands = needed.registers[id] ? 0b111 : 0;
        for (unsigned k = 0; is_pure(node.op) && k < operand_count(node.op); ++k)
            if (pulls_back(id, k)) operands |= operands_needed_for_slope(node.op, k);
        for (unsigned k = 0; k < operand_count(node.op); ++k)
            if ((operands >> k & 1) != 0) need(node.operands()[k]);
    };
    while (std::exchange(changed, false))
        for (NodeId id = range.end; id-- > range.begin;) visit(id);
    return needed;
}

}  // namespace kiln::detail
