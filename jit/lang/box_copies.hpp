// Whole tiles that the tensor copy engine brings to shared memory, at one work-item's request.
#pragma once

#include "jit/lang/staged_tile.hpp"

namespace kiln::detail {

/// Its rows are dense. Each member is one of the kernel's arguments, and they pass `can_copy_boxes`.
struct BoxSource {
    Operand elements;
    Index width, height, row_step;
};

/// For each stage of a ring, a signal that its boxes have arrived.
class StageSignals {
public:
    /// A word of shared memory for each stage, which is filled by so many calls of `copy` or `skip`. A barrier must
    /// follow before a work-item other than the leader uses them.
    StageSignals(const AnyPointer& words, unsigned stages, unsigned tiles, const Value<bool>& is_leader);

    /// Whether boxes can make a shuffled tile of 16-bit numbers like this.
    static bool can_fill(const TileLayout& layout);

    /// The leader alone calls these two. The tile begins at column x and row y of the matrix that starts at element
    /// `start`, both of which are multiples of 8. What lies outside is zero, as is everything if `start` is negative.
    void copy(const Value<int>& stage, const AnyPointer& tile, const TileLayout& layout, const BoxSource& source,
              const Index& start, const Value<int>& x, const Value<int>& y) const;
    void skip(const Value<int>& stage) const { expect(stage, 0); }

    /// All work-items await each filling once, after a barrier that follows its start.
    void await(const Value<int>& stage);

private:
    void expect(const Value<int>& stage, int bytes) const;

    AnyPointer words_;
    /// A bit for each stage: whether it has been filled an odd number of times.
    Value<int> parities_;
};

}  // namespace kiln::detail
