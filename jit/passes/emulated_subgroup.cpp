// Each exchange has one barrier. Its slots are in two halves that take turns, so no work-item writes to one before all
// have passed the next barrier, and so have read it.
#include "jit/passes/rewriter.hpp"

#include "jit/tree/needs.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

class Emulator : Rewriter {
public:
    Emulator(const Tree& tree, NodeId marker) : Rewriter(tree), marker_(marker), width_(tree[marker].data) {}

    Tree run() {
        copy(0);
        declare_slots();
        for (NodeId id = 1; id < source.size();) {
            move_to(id);
            const Op op = id > marker_ ? source[id].op : Op::nothing;
            const NodeId end = op == Op::shuffle ? end_of_exchange(id).end : id + 1;
            if (op == Op::shuffle) shuffle(id, end);
            else if (op == Op::ballot) ballot(id);
            else if (source[id].op == Op::shared_array) renumber_array(id);
            else if (source[id].op != Op::group_as_subgroup) copy(id);
            id = end;
        }
        return finish("emulate_subgroup");
    }

private:
    struct Exchange {
        NodeId end;
        std::uint64_t bytes_per_lane;
    };

    static std::uint64_t slot_size(Type type) { return std::max(size_of(type), 4U); }

    /// The leaves of one value share a barrier, as far as there is room.
    Exchange end_of_exchange(NodeId first) const {
        Exchange exchange{first + 1, slot_size(source[first].type)};
        for (; source[exchange.end].op == Op::shuffle; ++exchange.end) {
            const Node& next = source[exchange.end];
            const std::uint64_t bytes = exchange.bytes_per_lane + slot_size(next.type);
            if (std::max(next.a, next.b) >= first || 2 * bytes * width_ > emulated_subgroup_bytes) break;
            exchange.bytes_per_lane = bytes;
        }
        return exchange;
    }

    /// They are the first shared array.
    void declare_slots() {
        std::uint64_t bytes_per_lane = 1;
        for (NodeId id = marker_; id < source.size(); ++id)
            if (source[id].op == Op::shuffle)
                bytes_per_lane = std::max(bytes_per_lane, end_of_exchange(id).bytes_per_lane);
        half_bytes_ = bytes_per_lane * width_;
        slots_ = add({.op = Op::shared_array, .type = Type::shared_pointer, .data = 2 * half_bytes_});
        half_ = constant(Type::i32, 0);
        lane_ = add({.op = Op::position, .type = Type::i64, .data = static_cast<std::uint64_t>(Position::local_id)});
    }

    void renumber_array(NodeId id) {
        Node array = source[id];
        ++array.a;
        renamed[id] = add(array);
    }

    NodeId with(NodeId a, Op op, Type type, std::uint64_t number) {
        return add({.op = op, .type = type, .a = a, .b = constant(type, number)});
    }
    NodeId as(Type type, NodeId a) { return add({.op = Op::convert, .type = type, .a = a}); }

    NodeId moved(NodeId pointer, NodeId index, std::uint64_t stride) {
        return add({.op = Op::offset, .type = Type::shared_pointer, .a = pointer, .b = index, .data = stride});
    }

    NodeId next_half() {
        add({.op = Op::set, .a = half_, .b = with(half_, Op::bit_xor, Type::i32, half_bytes_)});
        return moved(slots_, as(Type::i64, half_), 1);
    }

    void shuffle(NodeId first, NodeId end) {
        std::vector<NodeId> columns;
        NodeId column = next_half();
        for (NodeId id = first; id < end; ++id) {
            const std::uint64_t size = slot_size(source[id].type);
            add({.op = Op::store, .a = moved(column, lane_, size), .b = renamed[source[id].a]});
            columns.push_back(std::exchange(column, moved(column, constant(Type::i64, width_), size)));
        }
        add({.op = Op::barrier});
        for (NodeId id = first; id < end; ++id) {
            const NodeId lane = as(Type::i64, with(renamed[source[id].b], Op::bit_and, Type::i32, width_ - 1));
            renamed[id] = add({.op = Op::load,
                               .type = source[id].type,
                               .a = moved(columns[id - first], lane, slot_size(source[id].type))});
        }
    }

    // A multiplication gathers the lowest bits of a word's four bytes in its top byte.
    void ballot(NodeId id) {
        const NodeId flags = next_half();
        add({.op = Op::store, .a = moved(flags, lane_, 1), .b = as(Type::u8, renamed[source[id].a])});
        add({.op = Op::barrier});
        NodeId votes = constant(Type::u64, 0);
        for (std::uint64_t lane = 0; lane < width_; lane += 4) {
            const NodeId word =
                add({.op = Op::load, .type = Type::u32, .a = moved(flags, constant(Type::i64, lane), 1)});
            const NodeId four =
                as(Type::u64, with(with(word, Op::multiply, Type::u32, 0x01020408), Op::shift_right, Type::u32, 24));
            votes = add(
                {.op = Op::bit_or, .type = Type::u64, .a = votes, .b = with(four, Op::shift_left, Type::u64, lane)});
        }
        renamed[id] = votes;
    }

    NodeId marker_;
    std::uint64_t width_, half_bytes_ = 0;
    NodeId slots_ = 0, half_ = 0, lane_ = 0;
};

}  // namespace

Tree emulate_subgroup(Tree tree) {
    const auto marker = std::ranges::find(tree.nodes, Op::group_as_subgroup, &Node::op);
    if (marker == tree.nodes.end()) return tree;
    return Emulator(tree, static_cast<NodeId>(marker - tree.nodes.begin())).run();
}

}  // namespace kiln::detail
