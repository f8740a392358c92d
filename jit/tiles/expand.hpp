#pragma once

#include "jit/tree/matrix_instruction.hpp"
#include "jit/tree/needs.hpp"

namespace kiln::detail {

/// All of a device that decides how tiles are written out.
struct TileDevice {
    unsigned subgroup_size;
    std::size_t shared_bytes;
    MatrixInstructions matrix_instructions;
    /// It holds tiles in registers, so the loops over their elements are unrolled.
    bool is_gpu;
};

std::string describe(const TileDevice& device);

/// Of a tree without literals: one in which each work-item works on its own elements of each tile.
Tree expand_tiles(Tree tree, const GroupShape& group, const TileDevice& device);

}  // namespace kiln::detail
