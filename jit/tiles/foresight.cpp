#include "jit/tiles/foresight.hpp"

#include "jit/tree/tile_instruction.hpp"

#include <kiln/lang/control.hpp>

#include <algorithm>
#include <set>

namespace kiln::detail {
namespace {

bool only_computes(Op op) {
    return (op >= Op::constant && op <= Op::position) || is_pure(op) || op == Op::offset || op == Op::member;
}

std::span<const NodeId> used_of(const std::array<NodeId, 3>& operands, Op op) {
    return std::span(operands).first(operand_count(op));
}

}  // namespace

// A loop is `loop { ...; if (has_ended) leave; block { body } ... }`.
std::optional<Foresight> Foresight::of(const Tree& tree, const Outline& outline, NodeId loop) {
    NodeId test = loop + 1;
    while (only_computes(tree[test].op)) ++test;
    if (tree[test].op != Op::if_ || tree[test + 1].op != Op::leave || tree[test + 2].op != Op::end ||
        tree[test + 3].op != Op::block)
        return {};
    Foresight foresight(tree, outline, loop, test);
    if (!foresight.has_plain_body()) return {};
    foresight.find_what_is_known();
    for (NodeId id = foresight.body_end + 1; id < foresight.end_; ++id) {
        const Node& node = tree[id];
        if (node.op == Op::set ? !foresight.knows(node.a) || !foresight.knows(node.b) : !foresight.knows(id)) return {};
    }
    if (!foresight.knows(foresight.has_ended_)) return {};
    return foresight;
}

Foresight::Foresight(const Tree& tree, const Outline& outline, NodeId start, NodeId test)
    : loop(start), body(test + 3), body_end(outline.end[body]), tree_(&tree), has_ended_(tree[test].a),
      end_(outline.end[loop]) {}

bool Foresight::has_plain_body() const {
    const Tree& tree = *tree_;
    return std::ranges::none_of(std::span(tree.nodes).subspan(body, body_end - body), [&](const Node& node) {
        if (node.op == Op::store || node.op == Op::store_pack)
            return tree[node.a].type != Type::private_pointer && tree[node.a].type != Type::shared_pointer;
        if (node.op == Op::tile) return TileInstruction::of(node).kind == TileInstruction::Kind::store;
        return (node.op == Op::leave && node.a <= body) || node.op == Op::call || node.op == Op::fence ||
               is_atomic(node.op);
    });
}

void Foresight::find_what_is_known() {
    const Tree& tree = *tree_;
    changes_.resize(end_);
    for (NodeId id = loop; id < end_; ++id)
        if (tree[id].op == Op::set) {
            if (id > body_end && tree[id].a < loop) counters_.push_back(tree[id].a);
            else changes_[tree[id].a] = true;
        }
    for (NodeId id = loop; id < end_; ++id)
        is_known_.push_back(only_computes(tree[id].op) && !changes_[id] &&
                            std::ranges::all_of(used_of(tree[id].operands(), tree[id].op),
                                                [&](NodeId operand) { return knows(operand); }));
}

Foresight::Scout::Scout(const Foresight& foresight, const std::vector<NodeId>& renamed)
    : foresight_(foresight), renamed_(renamed) {
    for (const NodeId counter : foresight.counters_)
        counters_[counter] =
            Builder::current().add({.op = Op::copy, .type = (*foresight.tree_)[counter].type, .a = renamed[counter]});
}

NodeId Foresight::Scout::copy_of(NodeId id) const {
    if (id >= foresight_.loop) return computed_.at(id);
    return counters_.contains(id) ? counters_.at(id) : renamed_[id];
}

void Foresight::Scout::repeat(NodeId id) {
    Node node = (*foresight_.tree_)[id];
    const std::array operands{&node.a, &node.b, &node.c};
    for (NodeId* operand : std::span(operands).first(operand_count(node.op))) *operand = copy_of(*operand);
    computed_[id] = Builder::current().add(node);
}

Operand Foresight::Scout::value(NodeId id) {
    const Tree& tree = *foresight_.tree_;
    std::set<NodeId> needed;
    for (std::vector pending{id}; !pending.empty();) {
        const NodeId next = pending.back();
        pending.pop_back();
        if (next >= foresight_.loop && !computed_.contains(next) && needed.insert(next).second)
            std::ranges::copy(used_of(tree[next].operands(), tree[next].op), std::back_inserter(pending));
    }
    for (const NodeId each : needed) repeat(each);
    return {Ref{copy_of(id), Builder::current().serial()}, tree[id].type};
}

void Foresight::Scout::visit_next_trip(FunctionRef<void()> look) {
    computed_.clear();
    if_(!Access::adopt<Value<bool>>(value(foresight_.has_ended_).ref()), [&] {
        look();
        for (NodeId id = foresight_.body_end + 1; id < foresight_.end_; ++id) repeat(id);
    });
}

}  // namespace kiln::detail
