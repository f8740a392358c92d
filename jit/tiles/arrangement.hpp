// Which elements of a tile a work-item holds. One arrangement serves the whole kernel, and deals out rows and columns
// apart, so tiles that meet element by element need no exchange.
#pragma once

#include "jit/tree/tile_instruction.hpp"

namespace kiln::detail {

using TileSides = std::array<int, 2>;

/// A work-item's part of one axis. Where its places lie beyond the tile, it holds the last element again.
struct Share {
    /// Of its element k from its first.
    template <class Number>
    Number distance_to(const Number& k) const {
        return run == 1 ? Number(k * period) : Number(k / run * period + k % run * stride);
    }

    int length, count;
    /// Its elements come in runs, within which they are `stride` apart.
    int run, stride, period;
    /// From the first element of one lane to that of the next, and likewise for subgroups.
    int lane_distance, subgroup_distance;
    bool is_padded;
};

struct Arrangement {
    /// Those that share an axis.
    struct Sharers {
        int count() const { return lanes * subgroups; }

        int lanes, lane_step, subgroups;
    };

    /// That of the matrix instructions' totals.
    static Arrangement for_matrices(int subgroups_down, int subgroups_across);
    /// Without `lanes`, each work-item counts as a subgroup.
    static Arrangement plain(int down, int across, int lanes, int longest_run);

    Share share(unsigned axis, int length) const;
    int elements_of(const TileSides& sides) const { return share(0, sides[0]).count * share(1, sides[1]).count; }
    /// Whether shuffles can combine the lanes along this axis, since each has an element of its own.
    bool lanes_can_meet(unsigned axis, int length) const;

    bool is_for_matrices;
    std::array<Sharers, 2> axes;
    int longest_run;
};

}  // namespace kiln::detail
