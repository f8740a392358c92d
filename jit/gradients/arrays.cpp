#include "jit/gradients/arrays.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace kiln::detail {
namespace {

using Kind = GradientArray::Kind;

/// `x * global_id(0) + row * global_id(1) * global_size(0) + constant`.
struct Affine {
    Affine operator*(std::uint64_t factor) const { return {x * factor, row * factor, constant * factor}; }
    Affine operator+(const Affine& other) const { return {x + other.x, row + other.row, constant + other.constant}; }
    bool is_constant() const { return x == 0 && row == 0; }

    std::uint64_t x = 0, row = 0, constant = 0;
};

class Addresses {
public:
    explicit Addresses(const Tree& tree) : tree_(tree), is_variable_(variables_of(tree)), forms_(tree.size()) {
        for (NodeId id = 0; id < tree.size(); ++id)
            if (!is_variable_[id] && size_of(tree[id].type) >= 4 && !is_floating(tree[id].type))
                forms_[id] = form_of(id);
    }

    /// In bytes from its root.
    const std::optional<Affine>& operator[](NodeId pointer) const { return forms_[pointer]; }

private:
    bool is_position(NodeId id, Position which, unsigned dimension) const {
        while (tree_[id].op == Op::copy && !is_variable_[id]) id = tree_[id].a;
        const Node& node = tree_[id];
        return !is_variable_[id] && node.op == Op::position && node.a == dimension &&
               static_cast<Position>(node.data) == which;
    }

    bool is_start_of_row(NodeId row, NodeId width) const {
        return is_position(row, Position::global_id, 1) && is_position(width, Position::global_size, 0);
    }

    std::optional<Affine> form_of(NodeId id) const {
        const Node& node = tree_[id];
        if (is_position(id, Position::global_id, 0)) return Affine{.x = 1};
        if (node.op == Op::constant) return Affine{.constant = node.data};
        if (node.op == Op::argument && is_pointer(node.type)) return Affine{};
        if (node.op == Op::multiply && (is_start_of_row(node.a, node.b) || is_start_of_row(node.b, node.a)))
            return Affine{.row = 1};
        const std::optional<Affine> a = operand_count(node.op) > 0 ? forms_[node.a] : std::nullopt,
                                    b = operand_count(node.op) > 1 ? forms_[node.b] : Affine{};
        if (!a || !b) return {};
        switch (node.op) {
        case Op::copy:
        case Op::convert: return a;
        case Op::add: return *a + *b;
        case Op::member: return *a + Affine{.constant = node.data};
        case Op::offset: return *a + *b * node.data;
        case Op::multiply:
            if (a->is_constant()) return *b * a->constant;
            return b->is_constant() ? std::optional(*a * b->constant) : std::nullopt;
        default: return {};
        }
    }

    const Tree& tree_;
    std::vector<bool> is_variable_;
    std::vector<std::optional<Affine>> forms_;
};

bool are_apart(const Addresses& addresses, std::span<const ArrayAccess> accesses, unsigned rank) {
    constexpr std::uint64_t widest = 1U << 20;
    std::uint64_t step = 0;
    return rank != 0 && std::ranges::all_of(accesses, [&](const ArrayAccess& access) {
               const std::optional<Affine>& form = addresses[access.pointer];
               if (form && step == 0) step = form->x;
               return form && form->x == step && step < widest && (rank == 1 || form->row == step) &&
                      form->constant < step && form->constant + access.more_bytes < step;
           });
}

void find_layout(const Tree& tree, NodeId root, std::span<const ArrayAccess> accesses, GradientArray& array) {
    const auto total_of = [&](NodeId pointer, Op steps, auto combine) {
        std::uint64_t total = 0;
        for (; pointer != root; pointer = tree[pointer].a)
            if (tree[pointer].op == steps) total = combine(total, tree[pointer].data);
        return total;
    };
    array.element_bytes = tree[root].data;
    for (const ArrayAccess& access : accesses)
        array.element_bytes = std::gcd(
            array.element_bytes, total_of(access.pointer, Op::offset, [](auto a, auto b) { return std::gcd(a, b); }));
    array.elements = tree[root].data / array.element_bytes;
    for (const ArrayAccess& access : accesses) {
        Type& leaf = array.leaves[total_of(access.pointer, Op::member, std::plus<>{}) % array.element_bytes];
        if (leaf != Type::none && size_of(leaf) != size_of(access.type))
            refuse_derivative(tree.locations[root], "this array's elements mix arrays with numbers of other sizes");
        if (!is_floating(leaf)) leaf = access.type;
    }
}

void check_access(const GradientProblem& problem, NodeId id, const ArrayAccess& access, Kind kind, bool is_used) {
    const Op op = problem.tree[id].op;
    const auto refuse = [&](const char* cause) { refuse_derivative(problem.tree.locations[id], cause); };
    if (kind == Kind::log || access.value == 0) return;
    if (!problem.is_adjoint() && (kind != Kind::own || problem.tree[access.root].op == Op::shared_array))
        refuse("the function writes to memory that is not its own. For a whole kernel, use launch_adjoint");
    if (is_atomic(op) && is_used) refuse("it uses what an atomic operation has found, which differs from run to run");
    if (!is_floating(access.type)) return;
    if (kind == Kind::constant)
        refuse("it writes floating numbers to a buffer that has no gradient. Pass the buffer as an argument, in "
               "with_gradient");
    if (op != Op::store && op != Op::atomic_add) refuse("of the atomic operations, only atomic_add has a derivative");
}

}  // namespace

std::optional<ArrayAccess> ArrayAccess::at(const Tree& tree, NodeId id) {
    NodeId own = id;
    while (tree[own].op == Op::result) --own;
    const Node& node = tree[own];
    const bool reads = node.op == Op::load || node.op == Op::atomic_load || own != id;
    if (!reads && node.op != Op::store && !is_atomic(node.op)) return {};
    return ArrayAccess{root_of(tree, node.a), node.a, own == id ? 0 : std::uint64_t{id - own - 1} * size_of(node.type),
                       node.op == Op::store ? tree[node.b].type : node.type, reads ? 0 : node.b};
}

std::map<NodeId, GradientArray> arrays_of(const GradientProblem& problem) {
    const Tree& tree = problem.tree;
    const std::vector<NodeId> last_use = last_uses(tree);
    const auto buffer_at = [&](NodeId root) {
        return std::ranges::find(problem.buffers, tree[root].data, &GradientProblem::Buffer::values);
    };
    std::map<NodeId, GradientArray> arrays;
    std::map<NodeId, std::vector<ArrayAccess>> accesses;
    for (NodeId id = 0; id < tree.size(); ++id) {
        if (tree[id].op == Op::barrier && !problem.is_adjoint())
            refuse_derivative(tree.locations[id], "the function has a barrier. For a whole kernel, use launch_adjoint");
        const std::optional<ArrayAccess> access = ArrayAccess::at(tree, id);
        if (!access) continue;
        const Node& root = tree[access->root];
        GradientArray& array = arrays[access->root];
        array.kind = root.op != Op::argument                                    ? Kind::own
                     : static_cast<ArgumentRole>(root.a) != ArgumentRole::plain ? Kind::log
                     : buffer_at(access->root) != problem.buffers.end()         ? Kind::with_gradient
                                                                                : Kind::constant;
        array.is_written |= access->value != 0;
        check_access(problem, id, *access, array.kind, last_use[id] != 0);
        accesses[access->root].push_back(*access);
    }
    const Addresses addresses(tree);
    for (auto& [root, array] : arrays) {
        if (array.kind == Kind::own) find_layout(tree, root, accesses[root], array);
        if (array.kind != Kind::with_gradient) continue;
        array.gradient = buffer_at(root)->gradient;
        array.is_read_apart = are_apart(addresses, accesses[root], buffer_at(root)->rank);
    }
    return arrays;
}

}  // namespace kiln::detail
