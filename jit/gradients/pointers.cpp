// A pointer that is assigned to becomes two integers, which can be kept like any other: its root, and how far from it.
#include "jit/gradients/problem.hpp"
#include "jit/passes/rewriter.hpp"

#include <map>
#include <numeric>
#include <set>

namespace kiln::detail {
namespace {

bool is_root(const Node& node) {
    return is_pointer(node.type) && (node.op == Op::argument || node.op == Op::shared_array ||
                                     node.op == Op::private_array || node.op == Op::constant);
}

class Rooter : Rewriter {
public:
    Rooter(const Tree& tree, unsigned subgroups)
        : Rewriter(tree), subgroups_(subgroups), is_variable_(variables_of(tree)), reaches_(tree.size()),
          paths_(tree.size()) {}

    Tree run() {
        copy(0);
        hoist_roots();
        find_reaches();
        for (NodeId id = 1; id < source.size(); ++id) {
            const Node& node = source[id];
            move_to(id);
            if (is_pointer(node.type)) define(id);
            else if (operand_count(node.op) == 0 || !is_pointer(source[node.a].type)) copy(id);
            else if (node.op == Op::set) assign(node);
            else id += access(id);
        }
        return finish("with_rooted_pointers");
    }

private:
    /// Wherever a register may point.
    struct Reach {
        std::set<NodeId> roots;
        /// Divides its distance from them. 0 if it never moves.
        std::uint64_t unit = 0;
    };

    struct Path {
        /// Without an index it is a member.
        struct Step {
            NodeId index;
            std::uint64_t bytes;
        };

        std::set<NodeId> roots;
        /// Holds the root's id, where there are several.
        NodeId chosen = 0;
        std::vector<Step> steps = {};
    };

    void hoist_roots() {
        std::map<std::tuple<Op, Type, std::uint64_t>, NodeId> known;
        for (NodeId id = 1; id < source.size(); ++id) {
            Node node = source[id];
            if (!is_root(node)) continue;
            const bool is_array = node.op == Op::shared_array || node.op == Op::private_array;
            NodeId& root = known[{node.op, node.type, is_array ? node.a : node.data}];
            if (node.op == Op::shared_array && std::exchange(node.b, 0) != 0) node.data *= subgroups_;
            move_to(id);
            if (root == 0) nodes_[root = add(node)] = node;
            renamed[id] = root;
            reaches_[id].roots = {root};
        }
    }

    void find_reaches() {
        for (bool changed = true; std::exchange(changed, false);)
            for (NodeId id = 1; id < source.size(); ++id) {
                const Node& node = source[id];
                const NodeId to = node.op == Op::set ? node.a : id, from = node.op == Op::set ? node.b : node.a;
                if (!is_pointer(source[to].type) || is_root(node)) continue;
                const Reach before = reaches_[to], flowing = reaches_[from];
                const std::uint64_t step = node.op == Op::offset || node.op == Op::member ? node.data : 0;
                reaches_[to].roots.insert(flowing.roots.begin(), flowing.roots.end());
                reaches_[to].unit = std::gcd(before.unit, std::gcd(flowing.unit, step));
                changed |= reaches_[to].roots != before.roots || reaches_[to].unit != before.unit;
            }
    }

    NodeId add_copy(NodeId of, Type type) { return add({.op = Op::copy, .type = type, .a = of}); }
    NodeId root_chosen_by(const Path& path) {
        return path.chosen != 0 ? add_copy(path.chosen, Type::i32) : constant(Type::i32, *path.roots.begin());
    }

    NodeId distance_of(const Path& path, std::uint64_t unit) {
        NodeId total = constant(Type::i64, 0);
        for (const auto [index, bytes] : path.steps) {
            NodeId term = constant(Type::i64, unit == 0 ? 0 : bytes / unit);
            if (index != 0) term = add({.op = Op::multiply, .type = Type::i64, .a = index, .b = term});
            total = add({.op = Op::add, .type = Type::i64, .a = total, .b = term});
        }
        return total;
    }

    /// As it is now.
    Path read(NodeId pointer) {
        Path path = paths_[pointer];
        if (!is_variable_[pointer]) return path;
        path.chosen = root_chosen_by(path);
        for (Path::Step& step : path.steps) step.index = add_copy(step.index, Type::i64);
        return path;
    }

    void define(NodeId id) {
        const Node& node = source[id];
        Path path = is_root(node) ? Path{{renamed[id]}} : read(node.a);
        if (node.op == Op::offset) path.steps.push_back({add_copy(renamed[node.b], Type::i64), node.data});
        if (node.op == Op::member) path.steps.push_back({0, node.data});
        const auto& [roots, unit] = reaches_[id];
        paths_[id] = is_variable_[id] ? Path{roots, root_chosen_by(path)} : path;
        if (is_variable_[id] && unit != 0) paths_[id].steps.push_back({distance_of(path, unit), unit});
    }

    void assign(const Node& node) {
        const Path from = read(node.b), &to = paths_[node.a];
        add({.op = Op::set, .a = to.chosen, .b = root_chosen_by(from)});
        for (const auto [index, unit] : to.steps) add({.op = Op::set, .a = index, .b = distance_of(from, unit)});
    }

    NodeId follow(const Path& path, NodeId root, std::uint64_t more_bytes) {
        const Type type = nodes_.at(root).type;
        NodeId pointer = root;
        for (const auto [index, bytes] : path.steps)
            pointer = add(
                {.op = index != 0 ? Op::offset : Op::member, .type = type, .a = pointer, .b = index, .data = bytes});
        return more_bytes == 0 ? pointer : add({.op = Op::member, .type = type, .a = pointer, .data = more_bytes});
    }

    /// Returns the number of `result`s that it has taken too.
    NodeId access(NodeId id) {
        Node node = source[id];
        Path path = paths_[node.a];
        std::erase_if(path.roots, [&](NodeId root) {
            return (nodes_.at(root).op == Op::constant && node.op != Op::address) ||
                   (nodes_.at(root).op == Op::private_array && is_atomic(node.op));
        });
        if (path.roots.empty()) refuse_derivative(source.locations[id], "it uses a pointer that was never set");
        if (node.op != Op::load_pack) {
            renamed[id] = access_by_root(node, path, 0);
            return 0;
        }
        const auto count = static_cast<NodeId>(node.data);
        if (path.roots.size() == 1 && nodes_.at(*path.roots.begin()).op == Op::argument) {
            renamed[id] = access_by_root(node, path, 0);
            return 0;
        }
        node.op = Op::load;
        node.data = 0;
        for (NodeId k = 0; k < count; ++k)
            renamed[id + 1 + k] = access_by_root(node, path, std::uint64_t{k} * size_of(node.type));
        return count;
    }

    NodeId access_by_root(const Node& original, const Path& path, std::uint64_t more_bytes) {
        const auto through = [&](NodeId root) {
            Node node = with_operands_renamed(original, renamed);
            node.a = follow(path, root, more_bytes);
            if (node.op == Op::address && nodes_.at(root).type != source[original.a].type)
                node.a = add({.op = Op::convert, .type = Type::generic_pointer, .a = node.a});
            return add(node);
        };
        if (path.roots.size() == 1) return through(*path.roots.begin());
        const NodeId result = original.type != Type::none ? constant(original.type, 0) : 0;
        for (const NodeId root : path.roots) {
            const NodeId number = constant(Type::i32, root);
            add({.op = Op::if_, .a = add({.op = Op::equal, .type = Type::boolean, .a = path.chosen, .b = number})});
            const NodeId made = through(root);
            if (result != 0) add({.op = Op::set, .a = result, .b = made});
            add({.op = Op::end});
        }
        return result;
    }

    unsigned subgroups_;
    std::vector<bool> is_variable_;
    std::vector<Reach> reaches_;
    std::vector<Path> paths_;
    /// Of the roots, by their new ids.
    std::map<NodeId, Node> nodes_;
};

}  // namespace

Tree with_rooted_pointers(const Tree& tree, unsigned subgroups) { return Rooter(tree, subgroups).run(); }

NodeId root_of(const Tree& tree, NodeId pointer) {
    while (tree[pointer].op == Op::offset || tree[pointer].op == Op::member) pointer = tree[pointer].a;
    return pointer;
}

}  // namespace kiln::detail
