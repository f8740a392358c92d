#include "jit/tree/formula.hpp"

#include <algorithm>
#include <set>

namespace kiln::detail {

Formula::Formula(Routine routine) : first_(routine.node + 1), pass_(first_) {
    const auto only_computes = [](Op op) {
        return op == Op::parameter || (op >= Op::constant && op <= Op::argument) || is_pure(op) || op == Op::offset ||
               op == Op::member || op == Op::load || op == Op::nothing;
    };
    while (only_computes(tree()[pass_].op)) ++pass_;
}

NodeId Formula::source_of(NodeId id) const {
    while (id >= first_ && tree()[id].op == Op::copy) id = tree()[id].a;
    return id;
}

std::vector<bool> Formula::needs_of(NodeId id) const {
    if (id < first_) return {};
    std::vector<bool> is_needed(id - first_ + 1);
    is_needed.back() = true;
    for (; id >= first_; --id)
        for (unsigned k = 0; is_needed[id - first_] && k < operand_count(tree()[id].op); ++k)
            if (const NodeId operand = tree()[id].operands()[k]; operand >= first_) is_needed[operand - first_] = true;
    return is_needed;
}

bool Formula::depends_on(NodeId id, FunctionRef<bool(std::size_t)> is_meant) const {
    const std::vector<bool> is_needed = needs_of(id);
    for (NodeId k = 0; k < is_needed.size(); ++k)
        if (const Node& node = tree()[first_ + k]; is_needed[k] && node.op == Op::parameter && is_meant(node.data))
            return true;
    return false;
}

bool Formula::are_equal(NodeId left, NodeId right,
                        FunctionRef<bool(std::size_t, std::size_t)> are_equal_parameters) const {
    const auto do_alike = [&](const Node& l, const Node& r) {
        if (l.op != r.op || l.type != r.type) return false;
        if (l.op == Op::parameter) return are_equal_parameters(l.data, r.data);
        if (l.op == Op::literal) return tree().literals[l.data] == tree().literals[r.data];
        if (l.op == Op::argument) return builder_->arguments[l.data] == builder_->arguments[r.data];
        return l.data == r.data;
    };
    // The largest pair comes first, so none is met twice.
    std::set<std::pair<NodeId, NodeId>, std::greater<>> pending{{source_of(left), source_of(right)}};
    while (!pending.empty()) {
        const auto [l, r] = pending.extract(pending.begin()).value();
        if (l == r) continue;
        if (l < first_ || r < first_ || !do_alike(tree()[l], tree()[r])) return false;
        for (unsigned k = 0; k < operand_count(tree()[l].op); ++k)
            pending.emplace(source_of(tree()[l].operands()[k]), source_of(tree()[r].operands()[k]));
    }
    return true;
}

std::optional<NodeId> Formula::find_result_of(const Formula& later,
                                              FunctionRef<bool(std::size_t, std::size_t)> are_equal_parameters) const {
    const NodeId wanted = later.result();
    for (NodeId id = pass_; id-- > first_;)
        if (tree()[id].op == tree()[wanted].op && are_equal(id, wanted, are_equal_parameters)) return id;
    return {};
}

bool Formula::has_library_math() const {
    return std::ranges::any_of(std::span(tree().nodes).subspan(first_, pass_ - first_), is_library_math, &Node::op);
}

bool Formula::selects_by_integers() const {
    return std::ranges::any_of(std::span(tree().nodes).subspan(first_, pass_ - first_), [&](const Node& node) {
        if (node.op != Op::select) return false;
        const Node& test = tree()[source_of(node.a)];
        return !is_comparison(test.op) || !is_floating(tree()[test.a].type);
    });
}

std::vector<NodeId> Formula::loads_without(FunctionRef<bool(std::size_t)> is_meant) const {
    std::vector<NodeId> loads;
    for (NodeId id = first_; id < pass_; ++id)
        if (tree()[id].op == Op::load && tree()[tree()[id].a].type == Type::global_pointer && !depends_on(id, is_meant))
            loads.push_back(id);
    return loads;
}

Operand Formula::compute(NodeId id, std::span<const Operand> arguments, std::span<const Known> known) const {
    const std::vector<bool> is_needed = needs_of(id);
    std::vector<NodeId> copies(is_needed.size());
    const auto copy_of = [&](NodeId old) { return old < first_ ? old : copies[old - first_]; };
    for (NodeId k = 0; k < is_needed.size(); ++k) {
        Node node = tree()[first_ + k];
        if (!is_needed[k] && node.op != Op::nothing) continue;
        const std::array operands{&node.a, &node.b, &node.c};
        for (NodeId* operand : std::span(operands).first(operand_count(node.op))) *operand = copy_of(*operand);
        if (const auto given = std::ranges::find(known, first_ + k, &Known::node); given != known.end())
            copies[k] = builder_->read(given->value, node.type);
        else if (node.op == Op::parameter) copies[k] = builder_->read(arguments[node.data], node.type);
        else copies[k] = Builder::current(tree().locations[first_ + k]).add(node);
    }
    return {Ref{copy_of(id), builder_->serial()}, tree()[id].type};
}

}  // namespace kiln::detail
