// Fences that keep the compiler of an OpenCL CPU from what it does badly.
#include "jit/passes/rewriter.hpp"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

bool is_store(Op op) { return op == Op::store || op == Op::store_pack; }
bool is_access(Op op) { return is_store(op) || op == Op::load || op == Op::load_pack; }

/// It compares every pair of a kernel's accesses, and gives up at a fence.
void mark_long_rows_of_stores(const Tree& tree, std::vector<bool>& follows_obstacle) {
    constexpr std::ptrdiff_t most_unfenced = 512, stores_between = 128;
    if (std::ranges::count_if(tree.nodes, is_store, &Node::op) <= most_unfenced) return;
    std::ptrdiff_t stores = 0;
    for (NodeId id = 0; id + 1 < tree.size(); ++id)
        if (is_store(tree[id].op) && ++stores % stores_between == 0) follows_obstacle[id + 1] = true;
}

/// The stores to an array that has three accesses or more, not all of them at known distances from each other.
std::vector<bool> entangled_stores(const Tree& tree, const Outline& outline) {
    constexpr NodeId fixed_place = 0;
    struct Array {
        unsigned accesses = 0;
        std::optional<NodeId> stem;
        bool has_two_stems = false;
    };
    boost::disjoint_sets_with_storage<> aliases(tree.size());
    const std::vector<bool> is_variable = variables_of(tree);
    std::vector<bool> is_in_loop(tree.size()), is_constant(tree.size());
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        const NodeId pointer = node.op == Op::set ? node.a : id;
        for (unsigned k = 0; is_pointer(tree[pointer].type) && k < operand_count(node.op); ++k)
            if (is_pointer(tree[node.operands()[k]].type)) aliases.union_set(pointer, node.operands()[k]);
    }
    std::vector<NodeId> stem(tree.size(), fixed_place);
    std::vector<Array> arrays(tree.size());
    for (NodeId id = 1; id < tree.size(); ++id) {
        const Node& node = tree[id];
        is_in_loop[id] = node.op == Op::loop || is_in_loop[outline.parent[id]];
        const bool is_alias = node.op == Op::copy || node.op == Op::convert || node.op == Op::member;
        is_constant[id] = !is_variable[id] && (node.op == Op::constant || (is_alias && is_constant[node.a]));
        const bool is_at_known_distance = is_alias || (node.op == Op::offset && is_constant[node.b]);
        if (is_at_known_distance && !is_variable[id]) stem[id] = stem[node.a];
        else if (is_variable[id] || operand_count(node.op) > 0) stem[id] = id;
        if (!is_access(node.op)) continue;
        Array& array = arrays[aliases.find_set(node.a)];
        array.accesses += is_in_loop[id] || node.op == Op::load_pack || node.op == Op::store_pack ? 2U : 1U;
        array.has_two_stems |= array.stem && (*array.stem != stem[node.a] || is_variable[stem[node.a]]);
        array.stem = stem[node.a];
    }
    std::vector<bool> is_entangled(tree.size());
    for (NodeId id = 0; id < tree.size(); ++id) {
        if (!is_store(tree[id].op)) continue;
        const Array& array = arrays[aliases.find_set(tree[id].a)];
        is_entangled[id] = array.accesses >= 3 && array.has_two_stems;
    }
    return is_entangled;
}

/// PoCL tells LLVM that a group's work-items are independent, and LLVM then joins one work-item's accesses to
/// neighbouring elements without a look at what lies between them. One obstacle stops that up to the next barrier.
void mark_entangled_stores(const Tree& tree, std::vector<bool>& follows_obstacle) {
    const Outline outline(tree);
    std::vector<bool> holds_barrier(tree.size()), holds_store = entangled_stores(tree, outline);
    for (NodeId id = tree.size(); --id > 0;) {
        if (tree[id].op == Op::barrier || holds_barrier[id])
            holds_barrier[id] = holds_barrier[outline.parent[id]] = true;
        if (holds_store[id]) holds_store[outline.parent[id]] = true;
    }
    bool has_obstacle = false;
    for (NodeId id = 1; id < tree.size(); ++id) {
        const Op op = tree[id].op;
        if (holds_barrier[id] || op == Op::else_ || op == Op::end) {
            has_obstacle = false;
            continue;
        }
        if (holds_store[id] && !std::exchange(has_obstacle, true))
            follows_obstacle[op == Op::store_pack ? id - tree[id].data : id] = true;
        if (opens_block(op)) id = outline.end[id];
    }
}

}  // namespace

Tree with_obstacles(const Tree& tree) {
    std::vector<bool> follows_obstacle(tree.size());
    mark_long_rows_of_stores(tree, follows_obstacle);
    mark_entangled_stores(tree, follows_obstacle);
    Rewriter fenced(tree);
    for (NodeId id = 0; id < tree.size(); ++id) {
        fenced.move_to(id);
        if (follows_obstacle[id])
            fenced.add({.op = Op::fence,
                        .order = Order::acquire_release,
                        .data = static_cast<std::uint64_t>(FenceHint::obstacle)});
        fenced.copy(id);
    }
    return fenced.finish("with_obstacles");
}

}  // namespace kiln::detail
