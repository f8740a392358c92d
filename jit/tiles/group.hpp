// A work-item's view of its group's tiles, while they are written out.
#pragma once

#include "jit/tiles/plan.hpp"

namespace kiln::detail {

/// A number that is known while tracing, unless it counts the trips of a loop.
class Counter {
public:
    Counter(int plain) : known_(plain) {}
    explicit Counter(const Value<int>& traced) : traced_(traced) {}

    Counter operator+(int more) const { return traced_ ? Counter(*traced_ + more) : Counter(known_ + more); }
    Value<int> value() const { return traced_ ? *traced_ : Value<int>(known_); }
    std::optional<int> known() const { return traced_ ? std::nullopt : std::optional(known_); }

private:
    int known_ = 0;
    std::optional<Value<int>> traced_;
};

/// This work-item's places along one axis.
struct OwnShare : Share {
    /// Of its element k. It may lie beyond the tile.
    Value<int> place(const Counter& k) const;
    /// The place whose element it holds for that one.
    Value<int> held_place(const Counter& k) const;

    Value<int> first;
};

/// In private memory.
struct HeldTile {
    /// The element itself. A side of 1 stretches.
    AnyValue at(const Counter& i, const Counter& j) const;
    AnyValue at(unsigned axis, const Counter& line, const Counter& k) const {
        return axis == 1 ? at(line, k) : at(k, line);
    }

    Type type;
    AnyPointer elements;
    std::array<OwnShare, 2> shares;
};

/// In shared memory, from element `start` on.
struct SharedTile {
    Value<int> place_of(const Value<int>& line, const Value<int>& k) const { return start + layout.place_of(line, k); }

    AnyPointer elements;
    TileLayout layout;
    Value<int> start;
};

/// A held tile on its way through shared memory, as lines of some depth.
struct Staging {
    TileLayout layout_for(int depth) const;

    const HeldTile& tile;
    unsigned depth_axis;
    /// To which its elements are converted.
    Type type;
    bool runs_along_depth;
    /// Without it, the rows are shuffled.
    std::optional<int> padding;
};

class TileGroup {
public:
    /// At the start of the kernel. It declares the first shared array, and private arrays.
    TileGroup(const TilePlan& chosen, const GroupShape& shape);

    OwnShare share(unsigned axis, int length) const;
    HeldTile held(NodeId tile) const;
    AnyPointer shared_memory(std::size_t offset, Type type) const;
    /// That the kernel has used so far.
    std::size_t shared_bytes() const { return shared_bytes_; }

    /// From 0 up to `count`.
    void repeat(int count, int step, FunctionRef<void(const Counter&)> body) const;
    void for_each_element(const HeldTile& tile, FunctionRef<void(const Counter& i, const Counter& j)> body) const;

    /// `length` terms from `begin` on lie in shared memory, at depths from 0 on.
    using SlabVisitor =
        FunctionRef<void(const Counter& begin, const Counter& length, std::span<const SharedTile> slabs)>;
    /// A slab has a multiple of `step` terms. With `for_matrices`, the numbers that `visit` gets are known, and squads
    /// can read the slabs.
    void exchange(std::span<const Staging> tiles, int depth, int step, bool for_matrices, SlabVisitor visit);

    const TilePlan& plan;
    /// Among all the group's work-items.
    Value<int> own_number;
    /// Its place among the lanes, and among the subgroups, that share each axis.
    std::array<Value<int>, 2> lane, subgroup;

private:
    void stage(const Staging& staging, const SharedTile& slab, const Counter& begin) const;

    AnyPointer shared_;
    std::size_t shared_bytes_;
    std::vector<AnyPointer> private_arrays_;
};

/// Makes this work-item's copies, but for the last `pending` batches, and its stores visible to the whole group.
void await_shared_tiles(const TilePlan& plan, unsigned pending);

}  // namespace kiln::detail
