// The ways in which a GPU's group multiplies two tiles that lie in shared memory.
#pragma once

#include "runtime/algorithm/cores/matmul/staging.hpp"

namespace kiln::detail {

template <std::floating_point T>
class Multiplier {
public:
    struct Setting {
        const GpuTiles& tiles;
        Type type;
        const TileLayout &a, &b;
        const AnyPointer& shared;
    };

    /// Of totals that are neighbours in a row of the block, so far from its first. These numbers have none of that
    /// one's bits.
    using RunVisitor = FunctionRef<void(int row, int column, std::span<const Value<T>> run)>;

    static std::unique_ptr<Multiplier> make(const TileStages& stages);

    Multiplier(const Multiplier&) = delete;
    Multiplier& operator=(const Multiplier&) = delete;
    virtual ~Multiplier() = default;

    /// The tiles start at these elements.
    virtual void add(const Value<int>& a_tile, const Value<int>& b_tile) = 0;
    /// Until at most so many of those are on their way.
    virtual void await(unsigned /*pending*/) {}
    virtual void for_each_run(RunVisitor visit) const = 0;

    Numbers<T> totals;
    /// Of the first total.
    Value<int> first_row, first_column;
    /// Of the tiles' depth.
    Value<int> slice;

protected:
    explicit Multiplier(const Setting& setting);

    Setting setting_;
    /// The number of this work-item's unit within its slice.
    Value<int> unit_;
    /// Of a unit's part of a tile.
    int rows_, columns_, depth_;
};

}  // namespace kiln::detail
