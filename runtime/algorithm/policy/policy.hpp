// The sizes and methods that the cores take on each family of device. policy.cpp has the measurements that chose them.
#pragma once

#include "runtime/core/backend.hpp"

namespace kiln::detail {

inline constexpr std::size_t unlimited = ~std::size_t{0};

/// A core's default layout.
struct CoreSizes {
    static constexpr unsigned one_subgroup = 0;

    unsigned group_size = one_subgroup;
    /// Of the elements that it holds at a time. It holds at least one pack.
    unsigned bytes_per_work_item = 1;
    /// A run is this long, or one tile, unless the array is so large that it would take more than `most_groups`.
    std::size_t run_bytes = 0;
    std::size_t most_groups = unlimited;
};

struct Policy {
    struct Packs {
        /// Whether a work-item moves neighbouring elements in one access.
        bool are_used = true;
        /// A functor is inlined for each element of a pack. One that is longer than these allow gets shorter packs.
        std::size_t longest_map = unlimited, most_nodes = unlimited;
    } packs = {};

    /// Where subgroups are lacking or not needed, a GPU's work-items still read neighbouring elements as one team.
    enum class Teams : std::uint8_t { subgroups, subgroups_or_emulated, single_work_items } teams = Teams::subgroups;

    /// The most short rows whose loads are in flight together. A lone team would else wait for each in turn.
    unsigned short_rows = 1;

    /// Of a scan or a compaction whose groups do not wait for each other.
    struct Passes {
        std::size_t most_groups = 256, most_teams = 4096;
    } passes = {};

    /// The shared memory that a team must have for each byte of its run.
    std::size_t shared_memory_per_run_byte = 1;

    /// A total that rounds is made in blocks beyond this many steps through a run and the runs' totals. Without it,
    /// each of those two rows is judged alone.
    std::optional<std::size_t> most_steps_in_a_row = {};

    /// An output from this size on is written with streaming stores.
    std::size_t streaming_bytes = unlimited;

    struct Map {
        /// A few operations on elements that are read in order.
        CoreSizes light;
        CoreSizes general;
        /// Views or shifts, whose index arithmetic has much in common.
        CoreSizes displaced;
        /// Whether a subgroup is two registers wide, where the functors gain from that.
        bool widens_subgroups = false;
        /// A recorded map of up to so many elements takes the general sizes, whose groups start sooner. Outside a graph
        /// that would not repay a second compilation.
        std::size_t largest_recorded_in_general = 0;
    } map;

    /// A map that reads a transposed view. A group takes a block of its output.
    struct MapBlocks {
        unsigned group_size = CoreSizes::one_subgroup;
        /// The most rows that the group has at a time, and all of its block's.
        unsigned rows = 1, height = 32;
        /// Of the elements that a work-item reads at once, if that is more than a pack.
        unsigned batch_bytes = 0;
        /// Fewer stay in a CPU's cache anyway, and the blocks' loop would have `host` wake its threads for them.
        std::size_t fewest_elements = 1 << 14;
        /// Where the map has a convolution instead: its group, and a work-item's results. 0 for a CPU, which is a third
        /// slower in strips.
        unsigned strip_group = 0, strip_bytes = 48;
    } map_blocks = {};

    /// A map with reductions along an axis in it.
    struct MapLines {
        /// Otherwise a line has one lane or a whole group, and is never cut into chunks.
        bool is_for_gpu = false;
        /// Lines that a group of the middle size cannot hold are read again for each pass.
        unsigned usual_group = CoreSizes::one_subgroup, holding_group = CoreSizes::one_subgroup,
                 largest_group = CoreSizes::one_subgroup;
        /// What a work-item holds of a line, or takes in one step through it.
        unsigned usual_bytes = 32, most_bytes = 32, step_bytes = 16;
        /// Up to so many, it is held to the registers that let a core have two holding groups.
        unsigned most_bytes_in_two_groups = 0;
        /// The lines that a group takes, where they lie side by side.
        unsigned fewest_side_by_side = 16, most_side_by_side = 16;
        /// A core's share of the cache, in which a line waits for its next pass.
        std::size_t longest_cached_bytes = 0;
        /// Longer ones take a launch for each stage: those that lie side by side, and a group's where cores would idle.
        std::size_t longest_strided = unlimited, longest_on_few_cores = 1 << 16;
        /// In a launch of lines that are cut into chunks.
        std::size_t row_groups_for_each_core = 0, column_groups_for_each_core = 0;
    } map_lines = {};

    struct Reduce {
        CoreSizes one_total;
        /// Such as a minimum and a sum, side by side.
        CoreSizes several_totals;
        /// For a light one of `streaming_bytes` or more, with an operator that commutes.
        std::optional<CoreSizes> from_memory = {};
        /// A group's share, rounded to whole waves of groups. Without it, the runs' length decides.
        std::optional<std::size_t> bytes_per_group = {};
        std::size_t resident_work_items = 0;
    } reduce;

    /// Its `most_groups` are for each compute unit.
    CoreSizes exact_sum;

    struct Scan {
        /// Of single numbers, with as few operations as a light map.
        CoreSizes light;
        CoreSizes general, in_passes;
        /// Whether a tile stays in registers while its group looks back, instead of being read again.
        bool holds_tiles = false;
        /// Of a light scan, on each compute unit. 0 leaves it to the compiler.
        unsigned resident_light_groups = 0;
    } scan;

    struct Compaction {
        CoreSizes selection, by_key;
        /// Whether the kept lanes move to the front of a row before it is stored, instead of being scattered.
        bool packs_in_registers = false;
    } compaction;

    struct Histogram {
        CoreSizes sizes;
        /// Otherwise a group has one copy of the bins, and a team that is alone takes its lanes in turn.
        bool has_copy_for_each_lane = false;
        /// Whether so many work-items meet at a bin that comparing and exchanging would hardly advance.
        bool bins_are_contended = false;
    } histogram;

    struct Axis {
        CoreSizes sizes;
        /// Lines that would keep fewer teams busy are cut into chunks of `short_chunk` elements.
        std::size_t enough_teams = 0, short_chunk = 0;
    } axis;

    struct Segments {
        CoreSizes sizes;
        /// With short functors, segments that have fewer elements on average are taken by one work-item each.
        std::size_t short_length = 0;
        /// For those. Without it, and with few tiles, a first launch tries to do without tiles.
        std::optional<CoreSizes> when_short = {};
        /// Up to so many, each team finds where its own starts. A launch for that takes fewer loads in all.
        std::size_t few_tiles = SIZE_MAX;
        /// Whether a team's lanes try many segments at once, so that it waits for fewer loads in a row.
        bool searches_together = false;
        /// Where none is long, and their order does not matter, a few lanes share each and take about so many elements.
        std::size_t even_share = 0;
    } segments;

    CoreSizes merge;

    struct Radix {
        /// A work-item deals out its run key by key. Or a group sorts tiles in shared memory: in one sweep for each
        /// digit where groups cooperate, and else after a pass that counts each run's digits.
        enum class Method : std::uint8_t { deal_runs, sort_tiles } method = Method::deal_runs;
        CoreSizes sweep = {}, runs;
    } radix;

    struct Transpose {
        /// The group is `lanes` wide and `rows` high. Each divides both sides of the tile.
        unsigned lanes = CoreSizes::one_subgroup, rows = 1;
        unsigned width = 64, height = 64;
        /// Whether all of a tile's loads are in flight together.
        bool is_unrolled = false;
    } transpose = {};

    /// products.hpp has the sizes.
    enum class Matmul : std::uint8_t { strips_in_cache, tiles_in_shared_memory } matmul = Matmul::strips_in_cache;
    enum class Tridiagonal : std::uint8_t { elimination, cyclic_reduction } tridiagonal = Tridiagonal::elimination;
    /// fourier.hpp has the sizes.
    enum class Fourier : std::uint8_t { loops_in_cache, held_in_registers } fourier = Fourier::loops_in_cache;
};

const Policy& policy_for(Family family);
inline const Policy& policy_for(Device device) { return policy_for(backend_of(device).info.family); }

}  // namespace kiln::detail
