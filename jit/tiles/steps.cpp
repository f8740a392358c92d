#include "jit/tiles/steps.hpp"

#include <algorithm>
#include <ranges>

namespace kiln::detail {
namespace {

using Kind = TileInstruction::Kind;

TileSteps as_traced(const Tree& tree) {
    TileSteps steps;
    for (NodeId id = 0; id < tree.size(); ++id) {
        if (tree[id].op != Op::tile) continue;
        const TileInstruction instruction = TileInstruction::of(tree[id]);
        TileStep step{instruction, tree[id].type, {instruction.sides[0], instruction.sides[1]}, {tree[id].a}};
        for (NodeId passed = id - instruction.operands; passed < id; ++passed) step.operands.push_back(tree[passed].a);
        if (step.is(Kind::assign)) steps.at(step.operands.front()).is_variable = true;
        steps.emplace(id, std::move(step));
    }
    return steps;
}

/// Whether the step only gives another name to a tile, turned or not.
bool renames(const TileSteps& steps, NodeId id, Kind kind) {
    const auto step = steps.find(id);
    if (step == steps.end() || !step->second.is(kind) || step->second.function.node != 0) return false;
    const auto source = steps.find(step->second.operands.front());
    return source != steps.end() && !step->second.is_variable && !source->second.is_variable &&
           (kind == Kind::transposed || source->second.sides == step->second.sides);
}

void look_through_names(TileSteps& steps) {
    for (TileStep& step : steps | std::views::values) {
        for (NodeId& operand : step.operands)
            if (renames(steps, operand, Kind::map)) operand = steps.at(operand).operands.front();
        if (!step.is(Kind::product)) continue;
        step.factors = {{step.operands[0], 1}, {step.operands[1], 0}};
        step.operands.clear();
        for (TileFactor& factor : step.factors)
            while (renames(steps, factor.tile, Kind::transposed))
                factor = {steps.at(factor.tile).operands.front(), 1 - factor.depth_axis};
    }
}

/// Returns how often each of the others is used.
std::map<NodeId, unsigned> drop_unused(TileSteps& steps) {
    std::map<NodeId, unsigned> uses;
    for (const auto& [id, step] : steps | std::views::reverse) {
        if (!step.has_effect() && !uses.contains(id)) continue;
        for (const NodeId operand : step.operands) ++uses[operand];
        for (const TileFactor& factor : step.factors) ++uses[factor.tile];
    }
    std::erase_if(steps, [&](const auto& each) { return !each.second.has_effect() && !uses.contains(each.first); });
    return uses;
}

/// Whether every way from the one node leads straight to the other, and changes no tile.
bool leads_straight_to(const Tree& tree, const Outline& outline, NodeId from, NodeId to) {
    for (NodeId id = from; id < to; ++id) {
        const Node& node = tree[id];
        if (node.op == Op::function) id = outline.end[id];
        else if ((node.op >= Op::block && node.op <= Op::leave) ||
                 (node.op == Op::tile && TileInstruction::of(node).kind == Kind::assign))
            return false;
    }
    return true;
}

void add_products_in_place(TileSteps& steps, const std::map<NodeId, unsigned>& uses, const Tree& tree,
                           const Outline& outline) {
    for (auto& [id, sum] : steps) {
        const auto is_like_the_sum = [&like = sum, &steps](NodeId operand) {
            const auto found = steps.find(operand);
            return found != steps.end() && found->second.type == like.type && found->second.sides == like.sides;
        };
        if (!sum.instruction.has(TileInstruction::is_sum) || !std::ranges::all_of(sum.operands, is_like_the_sum))
            continue;
        for (const std::size_t k : {1U, 0U}) {
            const NodeId term = sum.operands[k];
            const TileStep& product = steps.at(term);
            if (!product.is(Kind::product) || !product.operands.empty() || uses.at(term) != 1 ||
                !leads_straight_to(tree, outline, term, id))
                continue;
            sum = {product.instruction,   sum.type,        sum.sides,      {},
                   {sum.operands[1 - k]}, product.factors, sum.is_variable};
            steps.erase(term);
            break;
        }
    }
}

}  // namespace

TileSteps tile_steps_of(const Tree& tree, const Outline& outline) {
    TileSteps steps = as_traced(tree);
    look_through_names(steps);
    add_products_in_place(steps, drop_unused(steps), tree, outline);
    return steps;
}

}  // namespace kiln::detail
