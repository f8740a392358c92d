#pragma once

#include "runtime/algorithm/policy/policy.hpp"

#include <kiln/array/plan.hpp>

namespace kiln::detail {

/// How an algorithm's elements are dealt out.
///
/// A *team* is a subgroup, or a single work-item where the group is not made of whole subgroups. On a GPU without
/// subgroups it is *emulated*: it is the whole group, or a part of it if its lanes never meet. Each team owns a *run*
/// of consecutive elements, and takes it a *tile* at a time. A tile is `rows` rows, and a row is a pack for each lane.
struct Tiling {
    unsigned group_size = 1;
    unsigned width = 1;  ///< A team's lanes.
    unsigned pack = 1;
    unsigned rows = 1;
    bool is_emulated = false;
    /// What is left after the whole tiles is taken in *short rows*, of one element a lane. So many may be read
    /// together.
    unsigned short_rows = 1;

    unsigned teams() const { return group_size / width; }
    std::int64_t row() const { return std::int64_t{width} * pack; }
    std::int64_t tile() const { return row() * rows; }

    /// For an array of intermediate results, whose elements may be too wide for these packs.
    Tiling without_packs() const { return {group_size, width, 1, 8, is_emulated, short_rows}; }
    /// For a path that is seldom taken, and should add little code.
    Tiling with_one_row() const { return {group_size, width, pack, 1, is_emulated}; }
};

/// What a team's lanes do together.
enum class Meeting : std::uint8_t { never, shuffles, ballots };

struct Workload {
    std::size_t bytes_per_item;  ///< That a work-item holds.
    std::size_t nodes_per_item;  ///< Roughly, in the functors.
    unsigned widest_pack;        ///< That the arrays' types and alignment allow.
    Meeting meeting = Meeting::shuffles;
    std::size_t exchanged_bytes = 0;  ///< Of the widest value that lanes may exchange.
};

/// The sizes, with what the plan says instead, within what the device can do.
Tiling choose_tiling(const CoreSizes& sizes, const Plan& plan, const Policy& policy, const Capabilities& device,
                     const Workload& work);

/// The sizes, with a group so small that each work-item can have this much shared memory.
CoreSizes with_shared_memory_for(CoreSizes sizes, std::size_t bytes_per_work_item, const Capabilities& device);

/// The sizes, with so few teams in a group that they can exchange totals of this size in shared memory.
CoreSizes with_room_for_totals(CoreSizes sizes, std::size_t total_bytes, const Capabilities& device);

/// Leaves room for the alignment of arrays, and for the few values that teams exchange.
std::size_t spare_shared_bytes(const Capabilities& device);

/// The length of a run that a team holds in shared memory: a multiple of the tile, and one tile if the plan sets that.
std::size_t run_in_shared_memory(const CoreSizes& sizes, const Plan& plan, const Tiling& tiling,
                                 std::size_t bytes_per_element, const Policy& policy, const Capabilities& device);

struct Runs {
    std::size_t length;  ///< A multiple of the tile.
    std::size_t groups;  ///< At least 1.
};

Runs divide_into_runs(std::size_t size, const Tiling& tiling, std::size_t shortest_run, std::size_t most_groups);

}  // namespace kiln::detail
