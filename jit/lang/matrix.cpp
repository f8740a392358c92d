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

void update_totals(MatrixInstruction instruction, std::vector<Operand> operands, std::span<const Operand> totals) {
    if (!instruction.has(MatrixInstruction::starts_anew)) operands.insert(operands.end(), totals.begin(), totals.end());
    const std::vector<Operand> results = record_matrix(instruction, operands, totals.size(), totals.front().type);
    for (std::size_t k = 0; k < totals.size(); ++k) record::assign(totals[k], results[k]);
}

}  // namespace kiln::detail
