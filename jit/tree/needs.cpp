#include "jit/tree/needs.hpp"

namespace kiln::detail {
namespace {

bool needs_groups(const Node& node) {
    if (node.op == Op::position) return static_cast<Position>(node.data) > Position::global_size;
    return node.op == Op::shared_array || (node.op == Op::argument && node.type == Type::shared_pointer) ||
           node.op == Op::barrier || node.op == Op::shuffle || node.op == Op::ballot || node.op == Op::match;
}

}  // namespace

Needs::Needs(const Tree& tree, std::uint32_t subgroups) {
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        if (!groups && needs_groups(node)) groups = tree.locations[id];
        doubles |= node.type == Type::f64;
        wide_atomics |= is_atomic(node.op) && size_of(node.type) == 8;
        order_between_groups |= node.order != Order::relaxed && node.scope == Scope::device;
        barriers |= node.op == Op::barrier;
        loops |= node.op == Op::loop;
        streaming_stores |= node.op == Op::store_pack && node.is_streaming();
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
