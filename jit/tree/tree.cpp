#include "jit/tree/tree.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <string_view>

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

NodeId Tree::append(const Node& node, Location where) {
    if (nodes.size() == max_nodes)
        throw TraceError(fmt::format("kiln: {}: the kernel has more than {} operations. A plain loop is unrolled and "
                                     "a Function is inlined; use range() for a long loop.",
                                     describe(where), max_nodes));
    nodes.push_back(node);
    locations.push_back(where);
    return size() - 1;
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

std::string describe(Location where) {
    const std::string_view path = where.file != nullptr ? where.file : "unknown file";
    return fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), where.line);
}

std::string describe_work_item(const std::array<std::uint64_t, 3>& id, bool is_flat) {
    return is_flat ? fmt::format("{}", id[0]) : fmt::format("({}, {}, {})", id[0], id[1], id[2]);
}

}  // namespace kiln::detail
