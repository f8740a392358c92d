#pragma once

#include "jit/tree/tile_instruction.hpp"

#include <kiln/lang/tile.hpp>

namespace kiln::detail {

/// Sets the instruction's count of operands itself.
Ref record_tile(TileInstruction instruction, Type type, tile::Sides sides, Routine function,
                std::span<const Operand> operands, Location where);

/// A number has one row and one column.
tile::Sides sides_of(Operand operand, Location where);

}  // namespace kiln::detail
