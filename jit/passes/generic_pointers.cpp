#include "jit/passes/rewriter.hpp"

#include <algorithm>
#include <bitset>

namespace kiln::detail {
namespace {

constexpr std::array spaces{Type::global_pointer, Type::shared_pointer, Type::private_pointer};
using Spaces = std::bitset<spaces.size()>;

std::size_t tag_of(Type space) { return static_cast<std::size_t>(std::ranges::find(spaces, space) - spaces.begin()); }

/// The spaces that each generic pointer can ever point into.
std::vector<Spaces> find_spaces(const Tree& tree) {
    std::vector<Spaces> found(tree.size());
    for (bool changed = true; changed;) {
        changed = false;
        for (NodeId id = 0; id < tree.size(); ++id) {
            const Node& node = tree[id];
            const NodeId target = node.op == Op::set ? node.a : id, source = node.op == Op::set ? node.b : node.a;
            if (tree[target].type != Type::generic_pointer || node.op == Op::constant) continue;
            const Spaces flowing = node.op == Op::convert ? Spaces().set(tag_of(tree[source].type)) : found[source];
            changed |= (flowing & ~found[target]).any();
            found[target] |= flowing;
        }
    }
    return found;
}

class Resolver : Rewriter {
public:
    explicit Resolver(const Tree& tree) : Rewriter(tree), spaces_(find_spaces(source)), parts_(source.size()) {}

    Tree run() {
        for (NodeId id = 0; id < source.size(); ++id) {
            const Node& node = source[id];
            move_to(id);
            const bool takes_generic = operand_count(node.op) > 0 && source[node.a].type == Type::generic_pointer;
            if (node.type == Type::generic_pointer) define(id);
            else if (!takes_generic) renamed[id] = add(with_operands_renamed(node, renamed));
            else if (node.op == Op::set) set(node);
            else id += access(id);
        }
        return finish("resolve_generic_pointers");
    }

private:
    struct Parts {
        NodeId tag = 0;
        std::array<NodeId, spaces.size()> pointers{};
    };

    void define(NodeId id) {
        const Node& node = source[id];
        const bool is_converted = node.op == Op::convert, is_derived = !is_converted && node.op != Op::constant;
        const std::size_t own_tag = is_converted ? tag_of(source[node.a].type) : 0;
        parts_[id].tag = is_derived ? add({.op = Op::copy, .type = Type::i32, .a = parts_[node.a].tag})
                                    : constant(Type::i32, own_tag);
        for (std::size_t tag = 0; tag < spaces.size(); ++tag) {
            if (!spaces_[id][tag]) continue;
            Node part{.op = Op::constant};
            if (is_converted && tag == own_tag) part = {.op = Op::copy, .a = renamed[node.a]};
            if (is_derived && spaces_[node.a][tag]) {
                part = with_operands_renamed(node, renamed);
                part.a = parts_[node.a].pointers[tag];
            }
            part.type = spaces[tag];
            parts_[id].pointers[tag] = add(part);
        }
    }

    void set(const Node& node) {
        const Parts &to = parts_[node.a], &from = parts_[node.b];
        add({.op = Op::set, .a = to.tag, .b = from.tag});
        for (std::size_t tag = 0; tag < spaces.size(); ++tag)
            if (spaces_[node.b][tag]) add({.op = Op::set, .a = to.pointers[tag], .b = from.pointers[tag]});
    }

    /// Repeats the node for each space. Returns the number of `result` nodes that follow it.
    NodeId access(NodeId id) {
        const Node& node = source[id];
        const auto count = static_cast<NodeId>(node.data);
        const NodeId following = node.op == Op::load_pack ? count : 0, first_value = following > 0 ? id + 1 : id;
        const NodeId values = node.type == Type::none ? 0 : std::max<NodeId>(following, 1);
        for (NodeId k = 0; k < values; ++k) renamed[first_value + k] = constant(node.type, 0);

        // Null can compare with other pointers, so an address keeps its test.
        const bool needs_test = spaces_[node.a].count() > 1 || node.op == Op::address;
        for (std::size_t tag = 0; tag < spaces.size(); ++tag) {
            if (!spaces_[node.a][tag] || (is_atomic(node.op) && spaces[tag] == Type::private_pointer)) continue;
            if (needs_test) {
                const NodeId number = constant(Type::i32, tag);
                add({.op = Op::if_,
                     .a = add({.op = Op::equal, .type = Type::boolean, .a = parts_[node.a].tag, .b = number})});
            }
            for (NodeId k = 0; node.op == Op::store_pack && k < count; ++k)
                add({.op = Op::pass, .type = source[id - 1].type, .a = renamed[id - count + k]});
            Node in_space = with_operands_renamed(node, renamed);
            in_space.a = parts_[node.a].pointers[tag];
            NodeId made = add(in_space);
            for (NodeId k = 0; k < following; ++k) add(source[id + 1]);
            if (node.op == Op::address) made = apart_from_other_spaces(made, tag);
            for (NodeId k = 0; k < values; ++k)
                add({.op = Op::set, .a = renamed[first_value + k], .b = made + (first_value - id) + k});
            if (needs_test) add({.op = Op::end});
        }
        return following;
    }

    // On a device, each space counts its addresses from 0.
    NodeId apart_from_other_spaces(NodeId address, std::size_t tag) {
        constexpr unsigned unused_bits = 60;
        return add({.op = Op::add,
                    .type = Type::i64,
                    .a = address,
                    .b = constant(Type::i64, std::uint64_t{tag} << unused_bits)});
    }

    std::vector<Spaces> spaces_;
    std::vector<Parts> parts_;
};

/// An array in shared or private memory may lie at address 0. A generic pointer has a tag that tells it from null.
Tree with_generic_pointers_for(Type space, Tree tree) {
    const auto is_null = [&](const Node& node) { return node.op == Op::constant && node.type == space; };
    if (std::ranges::none_of(tree.nodes, is_null) || std::ranges::count(tree.nodes, Op::address, &Node::op) == 0)
        return tree;
    Rewriter generic(tree);
    for (NodeId id = 0; id < tree.size(); ++id) {
        generic.move_to(id);
        Node node = with_operands_renamed(tree[id], generic.renamed);
        const bool is_array = node.op == Op::argument || node.op == Op::shared_array || node.op == Op::private_array;
        if (node.op == Op::convert && tree[tree[id].a].type == space) node.op = Op::copy;
        if (node.type == space && is_array) node = {.op = Op::convert, .type = space, .a = generic.add(node)};
        if (node.type == space) node.type = Type::generic_pointer;
        generic.renamed[id] = generic.add(node);
    }
    return generic.finish("with_generic_pointers_for");
}

}  // namespace

Tree resolve_generic_pointers(Tree tree) {
    tree = with_generic_pointers_for(Type::shared_pointer,
                                     with_generic_pointers_for(Type::private_pointer, std::move(tree)));
    if (std::ranges::count(tree.nodes, Type::generic_pointer, &Node::type) == 0) return tree;
    return Resolver(tree).run();
}

}  // namespace kiln::detail
