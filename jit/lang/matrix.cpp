#include "jit/lang/matrix.hpp"

#include "jit/tree/builder.hpp"

namespace kiln::detail {

std::vector<Operand> record_matrix(MatrixInstruction instruction, std::span<const Operand> operands,
                                   std::size_t results, Type result_type) {
    instruction.operands = static_cast<std::uint16_t>(operands.size());
    instruction.results = static_cast<std::uint16_t>(results);
    Builder& builder = Builder::current();
    builder.pass(operands);
    builder.add({.op = Op::matrix, .data = std::bit_cast<std::uint64_t>(instruction)});
    std::vector<Operand> made(results);
    for (Operand& result : made) result = {builder.emit({.op = Op::result, .type = result_type}), result_type};
    return made;
}

}  // namespace kiln::detail
