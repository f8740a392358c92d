#include "jit/tree/needs.hpp"

#include "jit/tree/matrix_instruction.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <utility>

namespace kiln::detail {
namespace {

bool needs_subgroups(const Node& node) {
    if (node.op == Op::position) return static_cast<Position>(node.data) >= Position::lane_id;
    return node.op == Op::shuffle || node.op == Op::ballot || node.op == Op::match || node.op == Op::matrix ||
           node.op == Op::tile;
}

bool needs_groups(const Node& node) {
    if (node.op == Op::position) return static_cast<Position>(node.data) > Position::global_size;
    return node.op == Op::shared_array || (node.op == Op::argument && node.type == Type::shared_pointer) ||
           node.op == Op::barrier || needs_subgroups(node);
}

}  // namespace

bool uses_subgroups(const Tree& tree) { return std::ranges::any_of(tree.nodes, needs_subgroups); }

bool orders_between_groups(const Tree& tree) {
    return std::ranges::any_of(
        tree.nodes, [](const Node& node) { return node.order != Order::relaxed && node.scope == Scope::device; });
}

std::size_t estimated_nodes(const Tree& tree) {
    constexpr std::size_t in_library_function = 100, in_small_conversion = 24, passes_of_a_gradient = 2;
    struct Block {
        NodeId start = 0;
        std::size_t nodes = 0;
        bool is_called = false;
    };
    // `open` has the counts of the blocks round the current one.
    boost::container::small_vector<Block, 8> open, functions;
    std::size_t nodes = 0;
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        if (opens_block(node.op)) open.push_back({id, std::exchange(nodes, 0)});
        nodes += 1 + (is_library_math(node.op) ? in_library_function : 0) +
                 (is_small_float(node.type) ? in_small_conversion : 0);
        if (node.op == Op::call || node.op == Op::gradient) {
            Block& callee = *std::ranges::find(functions, node.a, &Block::start);
            callee.is_called = true;
            nodes +=
                std::min<std::size_t>(callee.nodes * (node.op == Op::gradient ? passes_of_a_gradient : 1), max_nodes);
        } else if (node.op == Op::end) {
            const Block outer = open.back();
            open.pop_back();
            if (tree[outer.start].op == Op::function) functions.push_back({outer.start, std::exchange(nodes, 0)});
            nodes += outer.nodes;
        }
    }
    for (const Block& block : open) nodes += block.nodes;
    for (const Block& function : functions) nodes += function.is_called ? 0 : function.nodes;
    return nodes;
}

// 64-bit numbers fill two registers already. A loop that accesses memory waits for that instead.
bool gains_from_wide_subgroups(const Tree& tree) {
    constexpr std::size_t longest_tree = 1000, shortest_chain = 40, in_exp_or_log = 20;
    if (tree.size() > longest_tree) return false;
    std::size_t operations = 0, open_in_loop = 0;
    bool has_loop = false;
    for (const Node& node : tree.nodes) {
        if (needs_groups(node) || is_atomic(node.op) || node.op == Op::private_array || node.type == Type::f64)
            return false;
        has_loop |= node.op == Op::loop;
        if (open_in_loop > 0 ? opens_block(node.op) : node.op == Op::loop) ++open_in_loop;
        else if (open_in_loop > 0 && node.op == Op::end) --open_in_loop;
        if (open_in_loop > 0 && node.op >= Op::load && node.op <= Op::store_pack) return false;
        if (node.type != Type::f32 || !is_pure(node.op) || node.op < Op::select) continue;
        operations += node.op == Op::exp || node.op == Op::log ? in_exp_or_log : 1;
    }
    return operations >= shortest_chain || (has_loop && operations > 0);
}

// A driver may put barriers of its own into the loops of a kernel that has any.
std::size_t bytes_across_barriers(const Tree& tree) {
    std::vector<NodeId> barriers_before(tree.size() + 1);
    for (NodeId id = 0; id < tree.size(); ++id)
        barriers_before[id + 1] = barriers_before[id] + (tree[id].op == Op::barrier || tree[id].op == Op::loop ? 1 : 0);
    const std::vector<NodeId> last_use = last_uses(tree);
    std::size_t bytes = 0;
    for (NodeId id = 0; id < tree.size(); ++id) {
        const bool is_free = tree[id].op == Op::argument || tree[id].op == Op::shared_array;
        if (!is_free && barriers_before[last_use[id]] > barriers_before[id]) bytes += size_of(tree[id].type);
    }
    return bytes;
}

Needs::Needs(const Tree& tree, std::uint32_t subgroups) {
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        if (!groups && needs_groups(node)) groups = tree.locations[id];
        doubles |= node.type == Type::f64;
        wide_atomics |= is_atomic(node.op) && size_of(node.type) == 8;
        barriers |= node.op == Op::barrier;
        loops |= node.op == Op::loop;
        streaming_stores |= node.op == Op::store_pack && node.is_streaming();
        wide_subgroups |= node.op == Op::wide_subgroups;
        squads |= node.op == Op::matrix && MatrixInstruction::of(node).works_on_bands();
        if (node.op == Op::resident_groups) resident_groups = static_cast<unsigned>(node.data);
        if (node.op == Op::private_array) private_bytes += node.data;
        if (node.op == Op::shared_array) {
            const std::uint64_t bytes = node.data * (node.b != 0 ? subgroups : 1);
            shared_arrays.push_back({shared_bytes, bytes});
            shared_bytes += round_up(bytes, array_alignment);
        }
    }
}

}  // namespace kiln::detail
