#include "jit/lower/variation.hpp"

#include <llvm/Support/MathExtras.h>

namespace kiln::detail {
namespace {

using Kind = Variation::Kind;

constexpr Variation uniform{}, varying{Kind::varying}, consecutive{Kind::linear, 1},
    likely_uniform{Kind::likely_linear, 0};

std::int64_t value_of(std::uint64_t bits, Type type) {
    const unsigned width = 8 * size_of(type);
    if (is_signed(type)) return llvm::SignExtend64(bits, width);
    return static_cast<std::int64_t>(bits & llvm::maskTrailingOnes<std::uint64_t>(width));
}

// Strides wrap as the integers themselves do, which keeps them exact.
Variation with_stride(Kind kind, std::uint64_t stride, Type type) {
    if (kind == Kind::varying) return varying;
    const std::int64_t wrapped = llvm::SignExtend64(stride, 8 * size_of(type));
    if (wrapped == 0 && kind == Kind::linear) return uniform;
    return {kind, wrapped};
}

Variation scaled(Variation a, std::uint64_t factor, Type type) {
    return with_stride(a.kind, static_cast<std::uint64_t>(a.stride) * factor, type);
}

Variation sum(Variation a, Variation b, Type type) {
    return with_stride(std::max(a.kind, b.kind),
                       static_cast<std::uint64_t>(a.stride) + static_cast<std::uint64_t>(b.stride), type);
}

constexpr std::uint64_t minus_one = ~std::uint64_t{0};

}  // namespace

bool subgroups_follow_rows(const GroupShape& group, unsigned lanes) {
    return group.size[0] % lanes == 0 || group.size[0] == group.work_items();
}

Divergence::Divergence(const Tree& tree, const GroupShape& group, unsigned lanes)
    : tree_(tree), outline_(tree), group_(group), lanes_(lanes), facts_(tree.size()) {
    find_uses_and_constants();
    if (lanes == 1) return;
    // Facts only ever move toward varying, so this ends.
    for (bool first_visit = true; first_visit || changed_; first_visit = false) {
        changed_ = first_visit;
        for (NodeId id = 0; id < tree.size(); ++id) visit(id, first_visit);
    }
}

void Divergence::find_uses_and_constants() {
    for (NodeId id = 0; id < tree_.size(); ++id) {
        const Node& node = tree_[id];
        if (node.op == Op::set) facts_[node.a].is_variable = true;
        for (unsigned k = node.op == Op::set ? 1 : 0; k < operand_count(node.op); ++k)
            facts_[node.operands()[k]].last_read = id;
    }
    for (NodeId id = 0; id < tree_.size(); ++id) {
        const Node& node = tree_[id];
        if (!is_integer(node.type) || is_variable(id)) continue;
        if (node.op == Op::constant) facts_[id].constant = value_of(node.data, node.type);
        if (node.op != Op::copy && node.op != Op::pass && node.op != Op::convert) continue;
        if (const auto source = facts_[node.a].constant)
            facts_[id].constant = value_of(static_cast<std::uint64_t>(*source), node.type);
    }
}

void Divergence::visit(NodeId id, bool first_visit) {
    const Node& node = tree_[id];
    if (node.op == Op::set) {
        visit_set(id);
    } else if (node.op == Op::leave) {
        visit_leave(id);
    } else if (node.op == Op::if_) {
        if (!variation(node.a).is_uniform()) raise(facts_[id].parks_lanes);
    } else if (node.type != Type::none) {
        const Variation derived = result_variation(id);
        if (first_visit) facts_[id].variation = derived;
        join(id, is_variable(id) && derived.is_likely_linear() ? varying : derived);
    }
}

void Divergence::visit_set(NodeId id) {
    const NodeId variable = tree_[id].a;
    bool lanes_are_parked = false;
    for (NodeId block = outline_.parent[id]; block > variable; block = outline_.parent[block]) {
        if (lanes_are_parked && tree_[block].op == Op::loop) raise(facts_[id].is_masked);
        if (!parks_lanes(block)) continue;
        lanes_are_parked = true;
        const NodeId resumption =
            id < outline_.first_branch_end[block] ? outline_.first_branch_end[block] : outline_.end[block];
        if (facts_[variable].last_read > resumption) raise(facts_[id].is_masked);
    }
    join(variable, is_masked(id) ? varying : variation(tree_[id].b));
}

void Divergence::visit_leave(NodeId id) {
    const NodeId target = tree_[id].a;
    for (NodeId block = outline_.parent[id]; block != target; block = outline_.parent[block])
        if (parks_lanes(block)) raise(facts_[id].is_masked);
    if (!is_masked(id)) return;
    raise(facts_[target].parks_lanes);
    for (NodeId block = outline_.parent[id]; block != target; block = outline_.parent[block])
        raise(facts_[block].loses_lanes);
}

void Divergence::join(NodeId id, Variation other) {
    if (variation(id) == other || variation(id).is_varying()) return;
    facts_[id].variation = varying;
    changed_ = true;
}

void Divergence::raise(bool& flag) {
    changed_ |= !flag;
    flag = true;
}

Variation Divergence::result_variation(NodeId id) const {
    if (lanes_ == 1) return uniform;
    const Node& node = tree_[id];
    switch (node.op) {
    case Op::position: return of_position(node);
    case Op::copy:
    case Op::member:
    case Op::pass: return variation(node.a);
    case Op::result: return result_variation(id - 1);
    case Op::ballot: return uniform;
    case Op::match: return varying;
    case Op::shuffle: return variation(node.a).is_uniform() || variation(node.b).is_uniform() ? uniform : varying;
    case Op::load:
    case Op::load_pack:
    case Op::atomic_load:
        return variation(node.a).is_uniform() && tree_[node.a].type != Type::private_pointer ? uniform : varying;
    default: break;
    }
    if (is_atomic(node.op)) return varying;
    bool all_uniform = true;
    for (unsigned k = 0; k < operand_count(node.op); ++k) all_uniform &= variation(node.operands()[k]).is_uniform();
    if (all_uniform || node.has(LessHint::quick_test) || node.has(ConsecutiveHint::any_lane)) return uniform;
    if (node.op == Op::offset && node.type != Type::private_pointer)
        return sum(variation(node.a), scaled(variation(node.b), node.data, Type::i64), Type::i64);
    return is_integer(node.type) ? of_integer_arithmetic(node) : varying;
}

Variation Divergence::of_position(const Node& node) const {
    switch (static_cast<Position>(node.data)) {
    case Position::lane_id: return consecutive;
    case Position::global_id:
    case Position::local_id:
        if (group_.is_grid() && !subgroups_follow_rows(group_, lanes_)) return varying;
        return node.a == 0 ? consecutive : uniform;
    default: return uniform;
    }
}

Variation Divergence::of_integer_arithmetic(const Node& node) const {
    const Variation a = variation(node.a), b = variation(node.b);
    const auto is_mostly_uniform = [](Variation v) { return v.is_uniform() || v == likely_uniform; };
    if (node.is_shortcut() || node.has(SelectHint::follows_quick_test))
        return b.is_varying() ? varying : Variation{Kind::likely_linear, b.stride};
    if (node.op != Op::select && is_mostly_uniform(a) && (operand_count(node.op) == 1 || is_mostly_uniform(b)))
        return likely_uniform;
    const auto constant_a = facts_[node.a].constant, constant_b = facts_[node.b].constant;
    switch (node.op) {
    case Op::add: return sum(a, b, node.type);
    case Op::subtract: return sum(a, scaled(b, minus_one, node.type), node.type);
    case Op::negate: return scaled(a, minus_one, node.type);
    case Op::multiply:
        if (constant_b) return scaled(a, static_cast<std::uint64_t>(*constant_b), node.type);
        return constant_a ? scaled(b, static_cast<std::uint64_t>(*constant_a), node.type) : varying;
    case Op::shift_left:
        if (!constant_b) return varying;
        return scaled(a, std::uint64_t{1} << (static_cast<unsigned>(*constant_b) % (8 * size_of(node.type))),
                      node.type);
    case Op::convert: return of_conversion(node);
    case Op::likely_consecutive: return a.is_varying() ? Variation{Kind::likely_linear, 1} : a;
    // A limit is seldom reached.
    case Op::min:
    case Op::max: return a.stride == 1 && b.is_uniform() ? Variation{Kind::likely_linear, 1} : varying;
    default: return varying;
    }
}

Variation Divergence::of_conversion(const Node& node) const {
    const Type from = tree_[node.a].type;
    const Variation source = variation(node.a);
    if (!is_integer(from) || source.is_varying()) return varying;
    if (size_of(node.type) <= size_of(from)) return scaled(source, 1, node.type);
    const bool span_fits = llvm::isIntN(8 * size_of(from), source.stride * static_cast<std::int64_t>(lanes_));
    return span_fits ? Variation{Kind::likely_linear, source.stride} : varying;
}

}  // namespace kiln::detail
