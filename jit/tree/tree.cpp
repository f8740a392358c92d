#include "jit/tree/tree.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <string_view>
#include <unordered_map>

namespace kiln::detail {
namespace {

struct OpInfo {
    const char* name;
    unsigned operands;
};

constexpr std::array op_table{
#define KILN_X(name, operands) OpInfo{#name, operands},
    KILN_OPS(KILN_X)
#undef KILN_X
};

}  // namespace

const char* name_of(Op op) { return op_table[static_cast<std::size_t>(op)].name; }
unsigned operand_count(Op op) { return op_table[static_cast<std::size_t>(op)].operands; }

void throw_too_many_nodes(Location where) {
    throw TraceError(fmt::format("kiln: {}: the kernel has more than {} operations. A plain loop is unrolled and a "
                                 "Function is inlined; use range() for a long loop.",
                                 describe(where), max_nodes));
}

void check_inlined_size(const Tree& tree) {
    struct Contents {
        NodeId block = 0;
        std::size_t nodes = 1, depth = 0, barriers = 0;
    };
    std::unordered_map<NodeId, Contents> functions;
    std::vector<Contents> open(1);
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        Contents added{.barriers = node.op == Op::barrier ? 1U : 0U};
        if (opens_block(node.op)) open.push_back({id});
        if (node.op == Op::call || node.op == Op::gradient) added = functions.at(node.a);
        if (node.op == Op::end) {
            added = open.back();
            open.pop_back();
            ++added.depth;
            if (tree[added.block].op == Op::function) {
                functions.emplace(added.block, added);
                continue;
            }
        }
        Contents& total = open.back();
        total = {total.block, total.nodes + added.nodes, std::max(total.depth, added.depth),
                 total.barriers + added.barriers};
        if (total.nodes > max_nodes) throw_too_many_nodes(tree.locations[id]);
        if (total.depth > max_nesting)
            throw TraceError(fmt::format("kiln: {}: blocks and calls nest more than {} deep.",
                                         describe(tree.locations[id]), max_nesting));
        if (total.barriers > max_barriers)
            throw TraceError(fmt::format("kiln: {}: the kernel's text has more than {} barriers. A plain loop is "
                                         "unrolled; use range() for a long one.",
                                         describe(tree.locations[id]), max_barriers));
    }
}

Node with_operands_renamed(Node node, std::span<const NodeId> renamed) {
    const unsigned count = operand_count(node.op);
    if (count > 0) node.a = renamed[node.a];
    if (count > 1) node.b = renamed[node.b];
    if (count > 2) node.c = renamed[node.c];
    return node;
}

Outline::Outline(const Tree& tree) : parent(tree.size()), end(tree.size()), first_branch_end(tree.size()) {
    NodeId open = 0;
    for (NodeId id = 1; id < tree.size(); ++id) {
        parent[id] = open;
        const Op op = tree[id].op;
        if (opens_block(op)) {
            open = id;
        } else if (op == Op::else_) {
            first_branch_end[open] = id;
        } else if (op == Op::end) {
            if (first_branch_end[open] == 0) first_branch_end[open] = id;
            end[open] = end[first_branch_end[open]] = id;
            open = parent[open];
        }
    }
}

NodeId end_of_block(const Tree& tree, NodeId opener) {
    NodeId id = opener;
    for (unsigned depth = 1; depth > 0;) {
        const Op op = tree[++id].op;
        if (opens_block(op)) ++depth;
        if (op == Op::end) --depth;
    }
    return id;
}

std::vector<NodeId> last_uses(const Tree& tree) {
    std::vector<NodeId> last(tree.size());
    for (NodeId id = 0; id < tree.size(); ++id)
        for (unsigned k = 0; k < operand_count(tree[id].op); ++k) last[tree[id].operands()[k]] = id;
    return last;
}

std::vector<bool> variables_of(const Tree& tree) {
    std::vector<bool> is_variable(tree.size());
    for (const Node& node : tree.nodes)
        if (node.op == Op::set) is_variable[node.a] = true;
    return is_variable;
}

std::string describe(Location where) {
    const std::string_view path = where.file != nullptr ? where.file : "unknown file";
    return fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), where.line);
}

std::string describe_work_item(const std::array<std::uint64_t, 3>& id, bool is_flat) {
    return is_flat ? fmt::format("{}", id[0]) : fmt::format("({}, {}, {})", id[0], id[1], id[2]);
}

}  // namespace kiln::detail
