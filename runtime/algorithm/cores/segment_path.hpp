// As in Merrill and Garland's merge-based product, the elements and the segments' ends are merged into one path, which
// is cut into equal tiles. So neither a long segment nor many empty ones unbalance the work.
#pragma once

#include "runtime/algorithm/cores/traced_call.hpp"

namespace kiln::detail {

struct SegmentPath {
    struct Bounds {
        Index begin, end;
    };

    /// The segments that end in a tile, and its elements.
    struct Tile {
        Bounds segments, elements;
    };

    /// Who finds where a tile starts.
    enum class Search : std::uint8_t { earlier_launch, each_lane, whole_team };

    Bounds bounds_of(const Index& segment) const;
    /// For the earlier launch.
    void store_start_of(const Index& tile) const;
    /// Later launches can then have it from `stored_tile`.
    Tile find_tile(const Team& team, const Index& number) const;
    Tile stored_tile(const Index& number) const;

    Routine bounds;
    Search search;
    std::int64_t tile_length;
    GlobalPointer<std::int64_t> first_segments;
    Index size, segment_count, tile_count;
};

}  // namespace kiln::detail
