#include "jit/tree/boxes.hpp"

#include <numeric>
#include <stdexcept>

namespace kiln::detail {

BoxedMatrix BoxedMatrix::of(const Tree& tree, std::span<const NodeId> operands) {
    const auto data_of = [&](std::size_t operand, Op expected) {
        NodeId id = operands[operand];
        while (tree[id].op == Op::pass || tree[id].op == Op::copy) id = tree[id].a;
        if (tree[id].op != expected) throw std::logic_error("kiln: a box's matrix is not known at its launch.");
        return tree[id].data;
    };
    return {data_of(0, Op::argument), data_of(1, Op::argument), data_of(2, Op::argument), data_of(3, Op::argument),
            static_cast<std::uint32_t>(data_of(4, Op::constant))};
}

std::vector<BoxedMatrix> boxed_matrices(const Tree& tree) {
    std::vector<BoxedMatrix> all;
    for (NodeId id = 0; id < tree.size(); ++id) {
        if (tree[id].op != Op::matrix) continue;
        const MatrixInstruction copy = MatrixInstruction::of(tree[id]);
        if (copy.kind != MatrixInstruction::Kind::start_box_copy || copy.amount < all.size()) continue;
        std::array<NodeId, 5> operands{};
        std::iota(operands.begin(), operands.end(), id - operands.size());
        all.push_back(BoxedMatrix::of(tree, operands));
    }
    return all;
}

}  // namespace kiln::detail
