#include "jit/passes/rewriter.hpp"

namespace kiln::detail {

Tree without_exchanges(Tree tree) {
    for (Node& node : tree.nodes) {
        if (node.op == Op::shuffle) node = {.op = Op::copy, .type = node.type, .a = node.a};
        if (node.op == Op::ballot) node = {.op = Op::convert, .type = node.type, .a = node.a};
        if (node.op == Op::match) node = {.op = Op::constant, .type = node.type, .data = 1};
    }
    return tree;
}

Tree place_by_subgroups(const Tree& tree, const GroupShape& group, unsigned lanes) {
    Rewriter out(tree);
    const auto position = [&](Position which, Type type, unsigned dimension = 0) {
        return out.add({.op = Op::position, .type = type, .a = dimension, .data = static_cast<std::uint64_t>(which)});
    };
    const auto convert = [&](NodeId value, Type type) {
        return out.add({.op = Op::convert, .type = type, .a = value});
    };
    const auto apply = [&](Op op, Type type, NodeId value, std::uint64_t number) {
        return out.add({.op = op, .type = type, .a = value, .b = out.constant(type, number)});
    };
    const auto counted = [&](Type type, NodeId block, std::uint64_t block_size, NodeId within) {
        return out.add({.op = Op::add, .type = type, .a = apply(Op::multiply, type, block, block_size), .b = within});
    };
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        const auto which = static_cast<Position>(node.data);
        if (node.op != Op::position || (which != Position::local_id && which != Position::global_id)) {
            out.copy(id);
            continue;
        }
        out.move_to(id);
        const unsigned d = node.a;
        const NodeId subgroup = position(Position::subgroup_id, Type::i32);
        NodeId place = convert(counted(Type::i32, subgroup, lanes, position(Position::lane_id, Type::i32)), Type::u32);
        std::uint32_t stride = 1;
        for (unsigned earlier = 0; earlier < d; ++earlier) stride *= group.size[earlier];
        if (stride > 1) place = apply(Op::divide, Type::u32, place, stride);
        if (stride * group.size[d] < group.work_items()) place = apply(Op::modulo, Type::u32, place, group.size[d]);
        place = convert(place, node.type);
        if (which == Position::global_id)
            place = counted(node.type, position(Position::group_id, node.type, d), group.size[d], place);
        out.renamed[id] = place;
    }
    return out.finish("place_by_subgroups");
}

}  // namespace kiln::detail
