#include "jit/passes/rewriter.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace kiln::detail {
namespace {

/// It neither has an effect nor stands in a row, so loads may move past it.
bool only_computes(Op op) { return (op >= Op::constant && op <= Op::load_pack) || op == Op::result; }

class Guard : Rewriter {
public:
    explicit Guard(const Tree& tree)
        : Rewriter(tree), users_(source.size()), owner_(source.size()), is_variable_(variables_of(source)) {}

    /// Gives each node that must move to the outermost `select` that guards it.
    bool find_loads_to_move() {
        for (NodeId id = 0; id < source.size(); ++id) {
            const Node& node = source[id];
            for (unsigned k = 0; k < operand_count(node.op); ++k) ++users_[node.operands()[k]];
        }
        bool has_work = false;
        NodeId after_effect = 0;
        for (NodeId id = 0; id < source.size(); ++id) {
            const Node& node = source[id];
            if (!only_computes(node.op)) after_effect = id + 1;
            if (!node.has(SelectHint::none) || !tests_integers(node.a)) continue;
            has_work |= claim(node.b, {id, true}, after_effect);
            has_work |= claim(node.c, {id, false}, after_effect);
        }
        return has_work;
    }

    Tree run() {
        for (NodeId id = 0; id < source.size(); ++id)
            if (owner_[id].select != 0) moved_[owner_[id]].push_back(id);
        for (NodeId id = 0; id < source.size(); ++id)
            if (owner_[id].select == 0) emit(id);
        return finish("guard_selected_loads");
    }

private:
    static constexpr unsigned longest_side = 256, deepest_nesting = 16;

    struct Side {
        NodeId select = 0;
        bool is_first = false;

        friend auto operator<=>(const Side&, const Side&) = default;
    };

    // A test of floating values chooses between numbers, and its loads are faster unguarded.
    bool tests_integers(NodeId condition, unsigned depth = 0) const {
        constexpr unsigned deepest = 8;
        const Node& node = source[condition];
        if (is_comparison(node.op)) return !is_floating(source[node.a].type);
        if (is_variable_[condition] || !is_pure(node.op) || depth == deepest) return !is_floating(node.type);
        const std::array operands = node.operands();
        return std::ranges::any_of(std::span(operands).first(operand_count(node.op)),
                                   [&](NodeId operand) { return tests_integers(operand, depth + 1); });
    }

    /// Takes the loads that only this side needs, and what is computed from them.
    bool claim(NodeId value, Side side, NodeId earliest) {
        std::map<NodeId, unsigned, std::greater<>> uses{{value, 1}};
        std::vector<NodeId> own;
        for (const auto& [id, count] : uses) {
            const Node& node = source[id];
            if (own.size() == longest_side) break;
            if (guarded_.contains(id) && guarded_[id] == deepest_nesting) continue;
            if (id < earliest || count != users_[id] || is_variable_[id] || node.op == Op::result) continue;
            own.push_back(id);
            // A guarded `select` has taken its sides already.
            for (unsigned k = 0; k < (guarded_.contains(id) ? 1 : operand_count(node.op)); ++k)
                ++uses[node.operands()[k]];
        }
        unsigned depth = 0;
        for (const NodeId id : own | std::views::reverse) {
            const Node& node = source[id];
            bool moves = node.op == Op::load || guarded_.contains(id);
            for (unsigned k = 0; k < operand_count(node.op); ++k) moves |= owner_[node.operands()[k]] == side;
            if (moves) owner_[id] = side;
            if (moves) depth = std::max(depth, guarded_.contains(id) ? guarded_[id] + 1 : 1);
        }
        if (depth != 0) guarded_[side.select] = std::max(guarded_[side.select], depth);
        return depth != 0;
    }

    void emit(NodeId id) {
        const Node& node = source[id];
        if (!guarded_.contains(id)) {
            copy(id);
            return;
        }
        move_to(id);
        renamed[id] = constant(node.type, 0);
        add({.op = Op::if_, .a = renamed[node.a]});
        for (const bool is_first : {true, false}) {
            for (const NodeId each : moved_[{id, is_first}]) emit(each);
            move_to(id);
            add({.op = Op::set, .a = renamed[id], .b = renamed[is_first ? node.b : node.c]});
            add({.op = is_first ? Op::else_ : Op::end});
        }
    }

    std::vector<unsigned> users_;
    std::vector<Side> owner_;
    std::vector<bool> is_variable_;
    /// For each `select` that becomes a branch: how deep its branches nest.
    std::map<NodeId, unsigned> guarded_;
    std::map<Side, std::vector<NodeId>> moved_;
};

}  // namespace

Tree guard_selected_loads(Tree tree) {
    Guard guard(tree);
    return guard.find_loads_to_move() ? guard.run() : std::move(tree);
}

}  // namespace kiln::detail
