// A large array of variables that has a traced index becomes a private array.
#include "jit/passes/rewriter.hpp"

#include <algorithm>
#include <map>

namespace kiln::detail {
namespace {

class Mover : Rewriter {
public:
    explicit Mover(const Tree& tree) : Rewriter(tree), homes_(source.size()) {
        for (const Node& node : source.nodes)
            if (node.op == Op::home) homes_[node.a] = &node;
    }

    Tree run() {
        copy(0);
        for (NodeId id = 1; id < source.size();) id = visit(id);
        return finish("move_variables_to_memory");
    }

private:
    // An array is made with its first variable, and so belongs to the same function.
    NodeId address_of(NodeId variable) {
        const Node& home = *homes_[variable];
        if (!arrays_.contains(home.b))
            arrays_[home.b] =
                add({.op = Op::private_array, .type = Type::private_pointer, .a = home.b, .data = home.c});
        return add({.op = Op::member, .type = Type::private_pointer, .a = arrays_.at(home.b), .data = home.data});
    }

    NodeId read(NodeId id) {
        if (homes_[id] == nullptr) return renamed[id];
        return add({.op = Op::load, .type = source[id].type, .a = address_of(id)});
    }

    Node with_operands_read(Node node) {
        const std::array operands{&node.a, &node.b, &node.c};
        for (unsigned k = 0; k < operand_count(node.op); ++k) *operands[k] = read(*operands[k]);
        return node;
    }

    /// Returns the next node to visit. Nothing may come between a row of `pass`es, their node and its `result`s.
    NodeId visit(NodeId id) {
        const Node& node = source[id];
        move_to(id);
        if (node.op == Op::home) return id + 1;
        if (node.op == Op::set && homes_[node.a] != nullptr) {
            add({.op = Op::store, .a = address_of(node.a), .b = read(node.b)});
            return id + 1;
        }
        if (const NodeId end = end_of_equal_constants(id); end - id >= shortest_filled) {
            fill(id, end - id);
            return end;
        }
        NodeId end = id;
        while (source[end].op == Op::pass) ++end;
        for (++end; end < source.size() && source[end].op == Op::result;) ++end;
        std::vector<Node> row;
        for (NodeId each = id; each < end; ++each)
            row.push_back(source[each].op == Op::address_of
                              ? Node{.op = Op::copy, .type = Type::private_pointer, .a = address_of(source[each].a)}
                              : with_operands_read(source[each]));
        for (NodeId each = id; each < end; ++each) renamed[each] = add(row[each - id]);
        for (NodeId each = id; each < end; ++each)
            if (homes_[each] != nullptr) add({.op = Op::store, .a = address_of(each), .b = renamed[each]});
        return end;
    }

    NodeId end_of_equal_constants(NodeId first) const {
        if (source[first].op != Op::constant || homes_[first] == nullptr) return first;
        NodeId id = first;
        while (source[id] == source[first] && homes_[id] != nullptr && homes_[id]->b == homes_[first]->b &&
               homes_[id]->data == homes_[first]->data + std::uint64_t{id - first} * size_of(source[first].type))
            ++id;
        return id;
    }

    // In a loop, since a driver is slow to compile hundreds of stores.
    void fill(NodeId first, NodeId count) {
        const NodeId value = add(source[first]), start = address_of(first);
        repeat(Type::i64, count, [&](NodeId index) {
            const NodeId place = add({.op = Op::offset,
                                      .type = Type::private_pointer,
                                      .a = start,
                                      .b = index,
                                      .data = size_of(source[first].type)});
            add({.op = Op::store, .a = place, .b = value});
        });
    }

    static constexpr NodeId shortest_filled = 16;

    std::vector<const Node*> homes_;
    std::map<NodeId, NodeId> arrays_;
};

}  // namespace

Tree move_variables_to_memory(Tree tree) {
    if (std::ranges::count(tree.nodes, Op::home, &Node::op) == 0) return tree;
    return Mover(tree).run();
}

}  // namespace kiln::detail
