// Takes each differentiated function out of its kernel, and puts its derivative in the place of the call.
#include "jit/gradients/gradients.hpp"

#include "jit/gradients/problem.hpp"
#include "jit/tree/verifier.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

namespace kiln::detail {
namespace {

/// What the copies of one kernel's parts share.
struct Kernel {
    const Tree& tree;
    Outline outline;
    unsigned work_items, subgroups;
    NodeId private_arrays = 0;
};

NodeId function_around(const Kernel& kernel, NodeId id) {
    do id = kernel.outline.parent[id];
    while (id != 0 && kernel.tree[id].op != Op::function);
    return id;
}

/// The kernel itself counts as function 0.
std::vector<bool> functions_still_called(const Kernel& kernel) {
    std::vector<bool> is_called(kernel.tree.size());
    is_called[0] = true;
    for (NodeId id = kernel.tree.size(); id-- > 0;)
        if (const Node& node = kernel.tree[id];
            (node.op == Op::call || node.op == Op::tile) && is_called[function_around(kernel, id)])
            is_called[node.a] = true;
    return is_called;
}

class Copier {
public:
    Copier(Kernel& kernel, bool is_extract)
        : kernel_(kernel), source_(kernel.tree), is_extract_(is_extract), out_{.arguments = source_.arguments} {}

    Tree whole_kernel() {
        const std::vector<bool> is_called = functions_still_called(kernel_);
        for (NodeId id = 0; id < source_.size(); ++id) {
            if (!is_called[source_[id].op == Op::function ? id : function_around(kernel_, id)]) continue;
            if (source_[id].op == Op::gradient) id += splice_derivative(id);
            else copy(id);
        }
        NodeId shared_arrays = 0;
        for (Node& node : out_.nodes)
            if (node.op == Op::shared_array) node.a = shared_arrays++;
        return std::move(out_);
    }

private:
    NodeId add(const Node& node) { return out_.append(node, where_); }
    NodeId add_copy(NodeId of) { return add({.op = Op::copy, .type = out_[of].type, .a = of}); }

    /// What an extract has not defined comes from around it.
    NodeId read(NodeId id) {
        const auto known = renamed_.find(id);
        return known != renamed_.end() ? known->second
                                       : add({.op = Op::argument, .type = source_[id].type, .data = argument_for(id)});
    }

    std::size_t argument_for(NodeId outside) {
        const auto [known, is_new] = arguments_.try_emplace(outside, out_.arguments.size());
        if (is_new) out_.arguments.push_back(source_[outside].type);
        return known->second;
    }

    void copy(NodeId id) {
        where_ = source_.locations[id];
        Node node = source_[id];
        if (node.op == Op::set && !renamed_.contains(node.a))
            refuse_derivative(where_, "it assigns to a Value that was made outside the function");
        const std::array operands{&node.a, &node.b, &node.c};
        for (NodeId* operand : std::span(operands).first(operand_count(node.op))) *operand = read(*operand);
        renamed_[id] = add(node);
    }

    std::vector<NodeId> passed_to(NodeId id) {
        std::vector<NodeId> passed;
        for (auto each = static_cast<NodeId>(id - source_[id].data); each < id; ++each) passed.push_back(read(each));
        return passed;
    }

    /// Returns its results.
    std::vector<NodeId> inline_function(NodeId function, std::span<const NodeId> arguments) {
        const NodeId end = kernel_.outline.end[function], results = static_cast<NodeId>(source_[function].data);
        if (results == 0) renamed_[function] = add({.op = Op::block});
        for (NodeId id = function + 1; id < end; ++id) id += inline_node(id, arguments);
        if (results == 0) add({.op = Op::end});
        std::vector<NodeId> made;
        for (NodeId id = end - results; id < end; ++id) made.push_back(renamed_.at(id));
        return made;
    }

    /// Returns how many of the following nodes it has taken too.
    NodeId inline_node(NodeId id, std::span<const NodeId> arguments) {
        const Node& node = source_[id];
        where_ = source_.locations[id];
        switch (node.op) {
        case Op::function: return kernel_.outline.end[id] - id;
        case Op::gradient: return splice_derivative(id);
        case Op::call: return take_results(id, inline_function(node.a, passed_to(id)));
        case Op::parameter: renamed_[id] = add_copy(arguments[node.data]); break;
        case Op::pass: renamed_[id] = add_copy(read(node.a)); break;
        case Op::store_pack: store_one_by_one(read(node.a), passed_to(id)); break;
        case Op::tile:
        case Op::matrix: refuse_derivative(where_, "tiles have no derivatives");
        default:
            if (node.op > Op::group_as_subgroup && node.op != Op::pause) copy(id);
        }
        return 0;
    }

    void store_one_by_one(NodeId pointer, std::span<const NodeId> values) {
        for (std::size_t k = 0; k < values.size(); ++k) {
            const Node member{
                .op = Op::member, .type = out_[pointer].type, .a = pointer, .data = k * size_of(out_[values[k]].type)};
            add({.op = Op::store, .a = add(member), .b = values[k]});
        }
    }

    NodeId take_results(NodeId call, std::span<const NodeId> results) {
        for (NodeId k = 0; k < results.size(); ++k) renamed_[call + 1 + k] = results[k];
        return static_cast<NodeId>(results.size());
    }

    GradientProblem extract(NodeId id, bool is_nested) {
        const Node& node = source_[id];
        GradientProblem problem{
            .is_nested = is_nested, .work_items = kernel_.work_items, .subgroups = kernel_.subgroups};
        const auto first = static_cast<NodeId>(id - node.data);
        const bool is_adjoint = source_[node.a].data == 0;
        where_ = source_.locations[id];
        add({.op = Op::block});
        std::vector<NodeId> parameters;
        for (NodeId passed = first; passed < id && !is_adjoint; ++passed) {
            parameters.push_back(read(passed));
            problem.parameters.push_back(argument_for(passed));
        }
        for (NodeId passed = first; passed < id && is_adjoint; passed += 3)
            problem.buffers.push_back({source_[source_[passed].a].data, argument_for(passed + 1),
                                       static_cast<unsigned>(source_[source_[passed + 2].a].data)});
        for (const NodeId value : inline_function(node.a, parameters))
            add({.op = Op::pass, .type = out_[value].type, .a = value});
        add({.op = Op::end});
        verify(out_, "extracting a function");
        problem.tree = with_common_values_merged(with_rooted_pointers(out_, kernel_.subgroups));
        return problem;
    }

    NodeId splice_derivative(NodeId id) {
        Copier extractor(kernel_, true);
        const GradientProblem problem = extractor.extract(id, is_extract_);
        std::map<std::size_t, NodeId> outside;
        for (const auto& [node, number] : extractor.arguments_) outside[number] = node;
        std::vector<NodeId> results = splice(reversed(problem), outside);
        where_ = source_.locations[id];
        if (results.size() > (problem.is_adjoint() ? 0 : problem.parameters.size() + 1)) {
            inline_function(source_[id].b, std::span(results).last(1));
            results.pop_back();
        }
        return take_results(id, results);
    }

    std::vector<NodeId> splice(const Tree& part, const std::map<std::size_t, NodeId>& outside) {
        std::vector<NodeId> places(part.size()), results;
        for (NodeId id = 1; id + 1 < part.size(); ++id) {
            where_ = part.locations[id];
            Node node = with_operands_renamed(part[id], places);
            if (node.op == Op::private_array) node.a = kernel_.private_arrays++;
            if (node.op == Op::argument && outside.contains(node.data))
                places[id] = add_copy(read(outside.at(node.data)));
            else if (node.op == Op::pass) results.push_back(add_copy(node.a));
            else places[id] = add(node);
        }
        return results;
    }

    Kernel& kernel_;
    const Tree& source_;
    bool is_extract_;
    Tree out_;
    Location where_;
    std::unordered_map<NodeId, NodeId> renamed_;
    /// For each register around an extract, the argument that stands for it.
    std::map<NodeId, std::size_t> arguments_;
};

}  // namespace

void refuse_derivative(Location where, std::string_view cause) {
    throw TraceError(fmt::format("kiln: {}: this cannot be differentiated: {}.", describe(where), cause));
}

Tree expand_gradients(Tree tree, const GroupShape& group, unsigned subgroup_size) {
    const auto first = std::ranges::find(tree.nodes, Op::gradient, &Node::op);
    if (first == tree.nodes.end()) return tree;
    Kernel kernel{tree, Outline(tree), std::max(group.work_items(), 1U), std::max(group.subgroups(subgroup_size), 1U)};
    for (const Node& node : tree.nodes)
        if (node.op == Op::private_array) kernel.private_arrays = std::max(kernel.private_arrays, node.a + 1);
    Tree expanded = Copier(kernel, false).whole_kernel();
    if (const std::uint64_t bytes = Needs(expanded, kernel.subgroups).private_bytes; bytes > max_private_bytes)
        refuse_derivative(tree.locations[static_cast<std::size_t>(first - tree.nodes.begin())],
                          fmt::format("keeping the arrays that its loops change takes {} bytes in each work-item, and "
                                      "the limit is {}",
                                      bytes, max_private_bytes));
    check_inlined_size(expanded);
    verify(expanded, "expand_gradients");
    return expanded;
}

}  // namespace kiln::detail
