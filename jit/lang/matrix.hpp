#pragma once

#include "jit/tree/matrix_instruction.hpp"

namespace kiln::detail {

/// Sets the instruction's counts itself.
std::vector<Operand> record_matrix(MatrixInstruction instruction, std::span<const Operand> operands = {},
                                   std::size_t results = 0, Type result_type = Type::none);

/// For an instruction whose last operands, and whose results, are these variables.
void update_totals(MatrixInstruction instruction, std::vector<Operand> operands, std::span<const Operand> totals);

}  // namespace kiln::detail
