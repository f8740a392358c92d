// Many of LLVM's passes take quadratic time in a function's length.
#include "jit/passes/passes.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

constexpr NodeId longest_uncut = 4096, longest_piece = 1536, shortest_piece = 128;

struct Cutter {
    void cut(NodeId begin, NodeId end) {
        if (end <= begin + longest_piece) return;
        while (begin < end) {
            const NodeId piece_end = end_of_piece(begin, end), stop = std::max(piece_end, after(begin));
            if (piece_end - begin >= shortest_piece) ends[begin] = stop;
            else
                for (NodeId id = begin; id < stop; id = after(id)) cut_inside(id);
            begin = stop;
        }
    }

    void cut_inside(NodeId statement) {
        if (!opens_block(tree[statement].op)) return;
        cut(statement + 1, outline.first_branch_end[statement]);
        cut(outline.first_branch_end[statement] + 1, outline.end[statement]);
    }

    NodeId after(NodeId statement) const {
        return (opens_block(tree[statement].op) ? outline.end[statement] : statement) + 1;
    }

    NodeId end_of_piece(NodeId begin, NodeId end) const {
        NodeId id = begin;
        for (; id < end && after(id) - begin <= longest_piece; id = after(id)) {
            const std::span statement = std::span(tree.nodes).subspan(id, after(id) - id);
            if (std::ranges::count(statement, Op::barrier, &Node::op) != 0) break;
        }
        return id;
    }

    const Tree& tree;
    const Outline& outline;
    std::vector<NodeId> ends;
};

}  // namespace

std::vector<NodeId> cut_into_pieces(const Tree& tree, const Outline& outline) {
    Cutter cutter{tree, outline, std::vector<NodeId>(tree.size())};
    if (tree.size() > longest_uncut) cutter.cut_inside(0);
    return std::move(cutter.ends);
}

bool has_too_much_math_to_inline(const Tree& tree) {
    constexpr std::ptrdiff_t most_inlined = 256;
    return std::ranges::count_if(tree.nodes, is_library_math, &Node::op) > most_inlined;
}

}  // namespace kiln::detail
