#include "jit/gradients/adjoints.hpp"

#include "jit/gradients/copies.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>

namespace kiln::detail {

Adjoints::Adjoints(const Analysis& analysis, const std::vector<NodeId>& values)
    : analysis_(analysis), tree_(analysis.problem.tree), values_(values), of_(tree_.size()) {}

void Adjoints::make_shadows() {
    for (const auto& [root, array] : analysis_.arrays) {
        if (!analysis_.activity.is_active(root)) continue;
        const Node& node = tree_[root];
        if (node.op == Op::argument) {
            shadows_[root] = Number({.op = Op::argument, .type = node.type, .data = array.gradient});
            continue;
        }
        shadows_[root] = node.op == Op::private_array ? new_private_array(node.data) : Number(node);
        WholeArray(shadows_[root], array, analysis_.problem.work_items).clear(true);
    }
}

Number Adjoints::settled(NodeId id, const Adjoint& adjoint) const {
    return adjoint ? adjoint.settled().computed() : Number::zero(size_of(tree_[id].type) == 8 ? Type::f64 : Type::f32);
}

void Adjoints::go_back_through(NodeId id) {
    const Node& node = tree_[id];
    const Activity& activity = analysis_.activity;
    if (const std::optional<ArrayAccess> access = ArrayAccess::at(tree_, id))
        return go_back_through_access(id, *access);
    if (node.op == Op::barrier) return barrier({});
    if (node.op == Op::set) {
        if (const Adjoint moved = take(node.a); activity.is_active(node.b)) add(node.b, moved);
        return;
    }
    if (node.op == Op::pass && activity.is_active(node.a))
        add(node.a, {Product::of_value(Number(values_[id]).like(1))});
    if (!of_[id] || node.op == Op::argument) return;
    if (node.op == Op::shuffle) return go_back_through_shuffle(id);
    const Adjoint own = take(id);
    Operation operation{node.op, {}, Number(values_[id])};
    for (unsigned k = 0; k < operand_count(node.op); ++k) operation.operands[k] = Number(values_[node.operands()[k]]);
    for (unsigned k = 0; k < operand_count(node.op); ++k)
        if (activity.pulls_back(id, k))
            add(node.operands()[k], node.has(SelectHint::special_case) ? own : pull_back(operation, k, own));
}

Number Adjoints::shadow_of(Number pointer, NodeId root) const {
    Node step = pointer.node();
    if (step.op != Op::offset && step.op != Op::member) return shadows_.at(root);
    const Number base = shadow_of(Number(step.a), root);
    step.a = base.id;
    step.type = base.type();
    return Number(step);
}

// Between two barriers, the only work-item that touches an element which it stores is that one itself.
void Adjoints::go_back_through_access(NodeId id, const ArrayAccess& access) {
    const Adjoint own = take(id);
    if (!analysis_.activity.has_adjoint(access) || (access.value == 0 && !own)) return;
    const Number place = shadow_of(Number(values_[access.pointer]), access.root).member(access.more_bytes);
    if (access.value != 0) {
        const Number found = place.load(access.type);
        if (tree_[id].op == Op::store) place.store(Number::zero(access.type));
        // An adjoint that just happens to be 0 may still have a slope.
        if (analysis_.activity.is_active(access.value))
            add(access.value, {found, analysis_.problem.is_nested ? Number() : found.is_not_zero(), true});
        return;
    }
    const Number more = own.settled().computed();
    if (place.type() == Type::private_pointer || analysis_.arrays.at(access.root).is_read_apart)
        return place.store(place.load(access.type) + more);
    where(more.is_not_zero(), [&] {
        Builder::current().add({.op = Op::atomic_add,
                                .type = access.type,
                                .scope = place.type() == Type::shared_pointer ? Scope::group : Scope::device,
                                .a = place.id,
                                .b = more.id,
                                .data = static_cast<std::uint64_t>(AtomicHint::merges)});
    });
}

// Any number of lanes may have read this one.
void Adjoints::go_back_through_shuffle(NodeId id) {
    const Node& node = tree_[id];
    const Number own = take(id).settled().computed(), total = Number::zero(own.type());
    if (!analysis_.activity.pulls_back(id, 0)) return;
    const Value<int> source = Number(values_[node.b]).as<int>() & (subgroup_size({}) - 1);
    const Value<std::uint64_t> present = subgroup_ballot(Value<bool>(true));
    for (const Index lane : range(subgroup_size({}))) {
        const Value<int> other = cast<int>(lane);
        const Number theirs({.op = Op::shuffle, .type = own.type(), .a = own.id, .b = Number(other).id});
        const Value<bool> has_read = (subgroup_shuffle(source, other) == lane_id({})) & ((present >> other & 1U) != 0U);
        total.set(Number(has_read).choose(total + theirs, total));
    }
    add(node.a, {total, total.is_not_zero(), true});
}

Adjoints::Variables::Variables(Adjoints& adjoints, NodeRange range) : adjoints_(adjoints) {
    const Analysis& analysis = adjoints.analysis_;
    const std::set<NodeId> assigned = analysis.structure.variables_set_in(range);
    for (const NodeId id : analysis.structure.registers_used_in(range)) {
        if (!analysis.activity.is_active(id)) continue;
        const Adjoint before = adjoints.take(id);
        held_.push_back({id, adjoints.settled(id, before).copy(),
                         before.counts ? before.counts.copy() : Number::truth(bool(before)), assigned.contains(id),
                         before});
    }
}

void Adjoints::Variables::around(FunctionRef<void()> go_back) {
    std::vector<Adjoint> first;
    for (const Held& each : held_) {
        first.push_back(each.is_assigned ? Adjoint{each.value.copy(), each.counts.copy(), true} : Adjoint{});
        adjoints_.add(each.id, first.back());
    }
    go_back();
    for (std::size_t k = 0; k < held_.size(); ++k) {
        Held& each = held_[k];
        const Adjoint last = adjoints_.take(each.id);
        if (last.value == first[k].value && last.counts.id == first[k].counts.id) continue;
        const Number value = adjoints_.settled(each.id, last),
                     counts = last.counts ? last.counts : Number::truth(bool(last));
        each.value.set(each.is_assigned ? value : each.value + value);
        each.counts.set(each.is_assigned ? counts : each.counts | counts);
        each.has_changed = true;
    }
}

Number Adjoints::Variables::any_counts() const {
    Number any = Number::truth(false);
    for (const Held& each : held_)
        if (each.is_assigned) any = any | each.counts;
    return any;
}

void Adjoints::Variables::finish() {
    for (const Held& each : held_) {
        const bool always_counts = each.before && !each.before.counts && !each.is_assigned;
        adjoints_.add(each.id, each.has_changed ? Adjoint{each.value, always_counts ? Number() : each.counts, true}
                                                : each.before);
    }
}

}  // namespace kiln::detail
