// A kernel's operations on tiles, without the copies that nothing could notice.
#pragma once

#include "jit/tiles/arrangement.hpp"

#include <map>

namespace kiln::detail {

/// A factor of a product: a tile, and which of its axes is the depth.
struct TileFactor {
    NodeId tile;
    unsigned depth_axis;
};

struct TileStep {
    using Kind = TileInstruction::Kind;

    TileInstruction instruction;
    Type type;
    TileSides sides;
    Routine function;
    /// Tiles and numbers. A product has its factors apart, and here the tile that it is added to, if any.
    std::vector<NodeId> operands;
    std::vector<TileFactor> factors = {};
    bool is_variable = false;

    bool is(Kind kind) const { return instruction.kind == kind; }
    bool has_effect() const { return is(Kind::assign) || is(Kind::store); }
};

/// By their nodes. Those whose result nothing needs are left out.
using TileSteps = std::map<NodeId, TileStep>;

TileSteps tile_steps_of(const Tree& tree, const Outline& outline);

}  // namespace kiln::detail
