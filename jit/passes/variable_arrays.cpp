// A large array of variables that has a traced index becomes a private array.
#include "jit/tree/tree.hpp"

#include <algorithm>
#include <map>

namespace kiln::detail {
namespace {

class Mover {
public:
    explicit Mover(const Tree& source) : source_(source), renamed_(source.size()), homes_(source.size()) {
        result_.arguments = source.arguments;
        for (const Node& node : source.nodes)
            if (node.op == Op::home) homes_[node.a] = &node;
    }

    Tree run() && {
        copy(0);
        for (const Node* home : homes_)
            if (home != nullptr && !arrays_.contains(home->b))
                arrays_[home->b] =
                    add({.op = Op::private_array, .type = Type::private_pointer, .a = home->b, .data = home->c});
        for (NodeId id = 1; id < source_.size();) id = visit(id);
        return std::move(result_);
    }

private:
    NodeId add(const Node& node) { return result_.append(node, where_); }

    void copy(NodeId id) {
        where_ = source_.locations[id];
        renamed_[id] = add(source_[id]);
    }

    NodeId address_of(NodeId variable) {
        const Node& home = *homes_[variable];
        return add({.op = Op::member, .type = Type::private_pointer, .a = arrays_.at(home.b), .data = home.data});
    }

    NodeId read(NodeId id) {
        if (homes_[id] == nullptr) return renamed_[id];
        return add({.op = Op::load, .type = source_[id].type, .a = address_of(id)});
    }

    Node with_operands_read(Node node) {
        const std::array operands{&node.a, &node.b, &node.c};
        for (unsigned k = 0; k < operand_count(node.op); ++k) *operands[k] = read(*operands[k]);
        return node;
    }

    /// Returns the next node to visit. Nothing may come between a row of `pass`es, their node and its `result`s.
    NodeId visit(NodeId id) {
        const Node& node = source_[id];
        where_ = source_.locations[id];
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
        while (source_[end].op == Op::pass) ++end;
        for (++end; end < source_.size() && source_[end].op == Op::result;) ++end;
        std::vector<Node> row;
        for (NodeId each = id; each < end; ++each)
            row.push_back(source_[each].op == Op::address_of
                              ? Node{.op = Op::copy, .type = Type::private_pointer, .a = address_of(source_[each].a)}
                              : with_operands_read(source_[each]));
        for (NodeId each = id; each < end; ++each)
            renamed_[each] = result_.append(row[each - id], source_.locations[each]);
        for (NodeId each = id; each < end; ++each)
            if (homes_[each] != nullptr) add({.op = Op::store, .a = address_of(each), .b = renamed_[each]});
        return end;
    }

    NodeId end_of_equal_constants(NodeId first) const {
        if (source_[first].op != Op::constant || homes_[first] == nullptr) return first;
        NodeId id = first;
        while (source_[id] == source_[first] && homes_[id] != nullptr && homes_[id]->b == homes_[first]->b &&
               homes_[id]->data == homes_[first]->data + std::uint64_t{id - first} * size_of(source_[first].type))
            ++id;
        return id;
    }

    // In a loop, since a driver is slow to compile hundreds of stores.
    void fill(NodeId first, NodeId count) {
        const auto number = [&](std::uint64_t bits) {
            return add({.op = Op::constant, .type = Type::i64, .data = bits});
        };
        const NodeId value = add(source_[first]), start = address_of(first), block = add({.op = Op::block}),
                     index = number(0);
        add({.op = Op::loop});
        add({.op = Op::if_, .a = add({.op = Op::less_equal, .type = Type::boolean, .a = number(count), .b = index})});
        add({.op = Op::leave, .a = block});
        add({.op = Op::end});
        const NodeId place = add({.op = Op::offset,
                                  .type = Type::private_pointer,
                                  .a = start,
                                  .b = index,
                                  .data = size_of(source_[first].type)});
        add({.op = Op::store, .a = place, .b = value});
        add({.op = Op::set, .a = index, .b = add({.op = Op::add, .type = Type::i64, .a = index, .b = number(1)})});
        add({.op = Op::end});
        add({.op = Op::end});
    }

    static constexpr NodeId shortest_filled = 16;

    const Tree& source_;
    std::vector<NodeId> renamed_;
    std::vector<const Node*> homes_;
    std::map<NodeId, NodeId> arrays_;
    Location where_;
    Tree result_;
};

}  // namespace

Tree move_variables_to_memory(Tree tree) {
    if (std::ranges::count(tree.nodes, Op::home, &Node::op) == 0) return tree;
    return Mover(tree).run();
}

}  // namespace kiln::detail
