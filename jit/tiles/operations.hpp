// The operations on tiles that are more than a loop over each work-item's own elements.
#pragma once

#include "jit/lang/box_copies.hpp"
#include "jit/tiles/group.hpp"

namespace kiln::detail {

// In transfers.cpp. `window` has the operands of that name, and the function is the instruction's.
struct TileWindow {
    const TileStep& step;
    std::span<const Operand> operands;
    std::optional<Routine> function;
};
void load_held(const TileGroup& group, const TileWindow& window, const HeldTile& out);
void store_held(const TileGroup& group, const TileWindow& window, const HeldTile& tile);
/// In the background, as far as the alignment allows. The image's depth is the window's columns.
void start_loading(const TileGroup& group, const TileWindow& window, const SharedTile& image,
                   const StageSignals* signals = nullptr, const Value<int>& stage = 0);

// In lines.cpp.
void transpose_held(TileGroup& group, const HeldTile& source, const HeldTile& out);
void reduce_held(TileGroup& group, const HeldTile& source, unsigned axis, const Combiner& op, const HeldTile& out);

// In products.cpp. Each factor has an image or is held. `meanwhile` is called once, when the least time is lost.
void multiply_into_held(TileGroup& group, const TileStep& product, FunctionRef<SharedTile(const TileFactor&)> image_of,
                        const HeldTile& out, FunctionRef<void()> meanwhile);

}  // namespace kiln::detail
