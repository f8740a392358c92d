// How a GPU's group brings tiles of a factor into shared memory.
#pragma once

#include "jit/lang/box_copies.hpp"
#include "runtime/algorithm/cores/matmul/parts.hpp"
#include "runtime/algorithm/policy/products.hpp"

namespace kiln::detail {

/// What lies beyond the factor's lines or the part's depth becomes zero.
class Stager {
public:
    Stager(const GpuTiles& tiles, const TileLayout& layout, const TracedFactor& factor, const AnyPointer& shared);

    /// The next tile starts at this element. So many lines and terms are left from there.
    void aim(const Index& start, const Index& lines, const Index& depth);
    /// Starts to copy the next tile, to this element of shared memory.
    void copy_next(const Value<int>& tile);
    /// The same through registers, in two steps.
    void load_next();
    void store_loaded(const Value<int>& tile) const;

private:
    /// A work-item has so many pieces, of `pack` elements, at fixed distances from its first.
    struct Sweeps {
        int pack, far_count, far_distance, near_count, near_distance;
    };

    static Sweeps sweeps_for(const GpuTiles& tiles, const TileLayout& layout, const TracedFactor& factor);
    Index place_of(const Value<int>& own, int far, int near) const {
        return factor_.runs_along_depth ? layout_.moved(own, far, near) : layout_.moved(own, near, far);
    }
    /// Goes on to the next tile afterwards.
    void for_each_piece(FunctionRef<void(const Index& index, const Value<bool>& is_there, int far, int near)> visit);

    const TracedFactor& factor_;
    const TileLayout& layout_;
    const AnyPointer& shared_;
    Sweeps sweeps_;
    /// Of its first piece.
    Value<int> own_line_, own_k_, own_place_, lines_left_;
    Index next_, depth_left_;
    std::vector<Items> loaded_;
};

/// A ring of stages in shared memory, each with a tile of both factors.
class TileStages {
public:
    TileStages(const GpuTiles& sizes, const TracedProduct& traced);
    TileStages(const TileStages&) = delete;
    TileStages& operator=(const TileStages&) = delete;
    ~TileStages() = default;

    /// At the part's first tiles.
    void aim(const ProductPart& part);
    /// A stage is named by its first element. The copies are one batch.
    void copy_next(const Value<int>& stage);
    void load_next();
    void store_loaded(const Value<int>& stage) const;
    void go_round(Value<int>& stage) const;
    AnyPointer memory_from(unsigned stage_number, const Layout& element) const;

    const GpuTiles& tiles;
    const TracedProduct& product;
    const TileLayout a_layout, b_layout;
    /// In elements.
    const int a_room, room;
    const AnyPointer shared;

private:
    Stager a_, b_;
};

/// Has the tensor copy engine fill them. A stage is named by its number.
class BoxStager {
public:
    explicit BoxStager(const TileStages& stages);

    void aim(const ProductPart& part);
    /// Unless the part has no more tiles.
    void copy_next(const Value<int>& stage);
    void await(const Value<int>& stage) { signals_.await(stage); }

private:
    const TileStages& stages_;
    StageSignals signals_;
    Index a_start_, b_start_;
    Value<int> top_, left_, next_, end_;
};

}  // namespace kiln::detail
