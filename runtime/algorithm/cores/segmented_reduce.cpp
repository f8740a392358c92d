// Each team folds a tile of the segments' path, and a last pass joins the segments that cross tiles.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/cores/segment_path.hpp"
#include "runtime/algorithm/group/tagged_words.hpp"

namespace kiln::detail {
namespace {

enum class Pass : std::uint8_t { try_without_tiles, find_tiles, fold_tiles, join_tiles };

/// Each lane's own range, combined. A lane takes a short one alone, and the team takes the long ones in turn.
Total fold_ranges(const Team& team, const Reader& reader, const Combiner& op, const Index& begin, const Index& end) {
    const bool is_team = team.tiling.width > 1;
    const std::int64_t longest_alone = is_team ? 2 * std::int64_t{team.tiling.width} : longest_chain;
    const Value<bool> is_long = is_team || op.needs_blocks() ? end - begin > longest_alone : Value<bool>(false);
    Total total(op);
    if_((begin < end) & !is_long, [&] {
        total.append(reader(std::array{begin}, 1).front());
        for (const Index index : range(begin + 1, end))
            total.value = op(total.value, reader(std::array{index}, 1).front());
    });
    if (!is_team && op.needs_blocks()) if_(is_long, [&] { total = team.fold(reader, op, begin, end); });
    if (!is_team) return total;
    Value<std::uint64_t> waiting = team.ballot(is_long);
    while_([&] { return waiting != 0U; },
           [&] {
               const Value<int> lane = countr_zero(waiting);
               const Total whole = team.fold(reader, op, subgroup_shuffle(begin, lane), subgroup_shuffle(end, lane));
               if_(team.lane == lane, [&] { total = whole; });
               waiting &= waiting - 1U;
           });
    return total;
}

struct SegmentsKernel {
    using Bounds = SegmentPath::Bounds;
    using Tile = SegmentPath::Tile;

    /// A first pass gives each segment a work-item. The others end at once, unless it has met a long one.
    struct Attempt {
        std::int64_t longest;
        /// Its counter is 1 from the first pass to the last if so.
        Ticket has_failed;
        /// The same, for the last pass to read while it clears that.
        GlobalPointer<std::uint32_t> copy;
    };

    void operator()() const {
        const Team team(tiling);
        if (!attempt) {
            use_tiles(team);
            return;
        }
        const Attempt& first_pass = *attempt;
        if_(is_pass(Pass::try_without_tiles), [&] { try_without_tiles(first_pass, global_id()); }).else_([&] {
            if_(needs_tiles(first_pass), [&] { use_tiles(team); });
        });
    }

    Value<bool> is_pass(Pass which) const { return pass.value == static_cast<std::int64_t>(which); }

    void try_without_tiles(const Attempt& first_pass, const Index& segment) const {
        if_(segment < path.segment_count, [&] {
            const Bounds whole = path.bounds_of(segment);
            if_(whole.end - whole.begin > first_pass.longest, [&] {
                atomic_store(*first_pass.has_failed.counter, 1);
            }).else_([&] { finish_short(segment, whole); });
        });
    }

    Value<bool> needs_tiles(const Attempt& first_pass) const {
        const Value<bool> is_last = is_pass(Pass::join_tiles);
        const Value<std::uint32_t> has_failed = *select(is_last, first_pass.copy, first_pass.has_failed.counter);
        if_(global_id() == 0, [&] {
            *select(is_last, first_pass.has_failed.counter, first_pass.copy) = select(is_last, 0U, has_failed);
        });
        return has_failed != 0U;
    }

    void use_tiles(const Team& team) const {
        if (path.search == SegmentPath::Search::earlier_launch)
            if_(is_pass(Pass::find_tiles) & (global_id() <= path.tile_count),
                [&] { path.store_start_of(global_id()); });
        if_(is_pass(Pass::join_tiles), [&] { join_tiles(global_id()); });

        const Index number = team.global_id(group_id());
        const Value<bool> has_tile = is_pass(Pass::fold_tiles) & (number < path.tile_count);
        if (!holds_tiles) {
            if_(has_tile, [&] { fold_alone(number, path.find_tile(team, number)); });
            return;
        }
        const Columns held =
            Columns::shared(static_cast<std::size_t>(path.tile_length) * tiling.teams(), traced.op.type());
        Tile tile;
        if_(has_tile, [&] {
            tile = path.find_tile(team, number);
            hold(team, tile.elements, held);
        });
        barrier();
        if_(has_tile, [&] { fold_tile(team, number, tile, held); });
    }

    void hold(const Team& team, const Bounds& elements, const Columns& held) const {
        const Index shift = team.id * path.tile_length - elements.begin;
        const auto take = [&](std::span<const Index> places) {
            const Items items = traced.reader()(places, 1);
            for (std::size_t k = 0; k < items.size(); ++k) held.store(places[k] + shift, items[k]);
        };
        team.walk(
            elements.begin, elements.end, [&](const Index& first) { take(team.packs_of_tile(first)); },
            [&](const Index& first, const Lanes& lanes) {
                if_(lanes.id < lanes.count, [&] { take(std::array{first + lanes.id}); });
            });
    }

    void fold_tile(const Team& team, const Index& number, const Tile& tile, const Columns& held) const {
        const Index shift = team.id * path.tile_length - tile.elements.begin;
        const Team rows(tiling.with_one_row());
        team.walk_rows(tile.segments.begin, min(tile.segments.end + 1, path.segment_count),
                       [&](const Index& first, const Lanes& lanes) {
                           const Index segment = first + lanes.id;
                           Bounds whole;
                           if_(lanes.id < lanes.count, [&] { whole = path.bounds_of(segment); });
                           const auto slot = [&](const Index& index) {
                               return clamp(index, tile.elements.begin, tile.elements.end) + shift;
                           };
                           const Total part =
                               fold_ranges(rows, held.reader(), traced.op, slot(whole.begin), slot(whole.end));
                           if_(lanes.id < lanes.count, [&] { keep(number, tile, segment, whole, part); });
                       });
    }

    /// A work-item that is alone reads each element just when it needs it.
    void fold_alone(const Index& number, const Tile& tile) const {
        const Team alone(tiling.with_one_row());
        Index segment = tile.segments.begin;
        while_([&] { return segment < min(tile.segments.end + 1, path.segment_count); },
               [&] {
                   const Bounds whole = path.bounds_of(segment);
                   const Index end = clamp(whole.end, tile.elements.begin, tile.elements.end);
                   keep(number, tile, segment, whole,
                        fold_ranges(alone, traced.reader(), traced.op, max(whole.begin, tile.elements.begin), end));
                   segment = finish_short_segments(tile, segment + 1, end);
               });
    }

    /// Returns the first that is long, or does not end in the tile.
    Index finish_short_segments(const Tile& tile, Index segment, Index begin) const {
        while_([&] { return segment < tile.segments.end; },
               [&] {
                   const Index end = path.bounds_of(segment).end;
                   if_(!is_below(end - begin, longest_chain), [] { break_(); });
                   finish_short(segment, {begin, end});
                   begin = end;
                   ++segment;
               });
        return segment;
    }

    void keep(const Index& number, const Tile& tile, const Index& segment, const Bounds& whole,
              const Total& part) const {
        if_(segment == tile.segments.end, [&] { open_ends.store(number, part.value); })
            .else_if((segment == tile.segments.begin) & (whole.begin < tile.elements.begin),
                     [&] { open_starts.store(number, part.value); })
            .else_([&] { finish(segment, part); });
    }

    /// Finishes the segment that began before this tile and ends in it, if there is one.
    void join_tiles(const Index& number) const {
        Index segment = 0, first_tile = number;
        Value<bool> has_last_part = false;
        if_(number < path.tile_count, [&] {
            const Tile tile = path.stored_tile(number);
            segment = tile.segments.begin;
            if_(segment < tile.segments.end, [&] {
                const Bounds whole = path.bounds_of(segment);
                if_(whole.begin < tile.elements.begin,
                    [&] { first_tile = (whole.begin + segment) / path.tile_length; });
                has_last_part = whole.end > tile.elements.begin;
            });
        });
        // A segment may cross any number of tiles.
        Combiner op = traced.op;
        op.summation = traced.operator_rounds ? Summation::in_nested_blocks : Summation::in_a_row;
        Total total = fold_ranges(Team(tiling), open_ends.reader(), op, first_tile, number);
        if_(total.exists, [&] {
            if_(has_last_part, [&] { total.append(open_starts.load(number)); });
            finish(segment, total);
        });
    }

    void finish(const Index& segment, const Total& elements) const {
        Total total = traced.initial();
        total.append(elements);
        out.write(segment, total.value);
    }

    void finish_short(const Index& segment, const Bounds& elements) const {
        AnyValue total = traced.initial().value;
        for (const Index index : range(elements.begin, elements.end))
            total = traced.op(total, traced.reader()(std::array{index}, 1).front());
        out.write(segment, total);
    }

    const TracedCall& traced;
    Tiling tiling;
    const SegmentPath& path;
    bool holds_tiles;
    std::optional<Attempt> attempt;
    Writer out;
    /// For each tile, its part of the segment that began before it, and of the one that ends after it.
    Columns open_starts, open_ends;
    LaunchParameter pass;
};

}  // namespace

void core::segmented_reduce(const AlgorithmCall& call, const Accumulation& accumulation,
                            FunctionRef<Routine()> define_bounds, const Destination& out) {
    FusedCall fused("segmented_reduce", call, {Writes::anywhere, {&out}, &accumulation, define_bounds});
    fused.spare_caches_if_functors_gather();
    const Capabilities& device = fused.capabilities();
    const std::size_t slot_bytes = Columns::shared_size(call.type), mean_length = call.size / out.size();
    const Policy::Segments& policy = fused.policy().segments;
    // Only a tile that is held has each element computed just once, those outside all segments too.
    const bool may_skip = fused.traced().stored.empty();
    const bool are_short = mean_length < policy.short_length && may_skip && !fused.has_long_arithmetic();
    const CoreSizes sizes =
        with_shared_memory_for(are_short ? policy.when_short.value_or(policy.sizes) : policy.sizes, slot_bytes, device);
    const Tiling tiling =
        fused.tiling_for(sizes, {.bytes_per_item = slot_bytes, .run_alignment = 1, .meeting = Meeting::ballots});
    const std::size_t tile_length = run_in_shared_memory(sizes, call.plan, tiling, slot_bytes, fused.policy(), device);
    const std::size_t tiles = divide_up(call.size + out.size(), tile_length);
    fused.set_run_length(tiling.with_one_row(), tile_length, RunLength::grows_with_input);

    const bool has_few_tiles = tiles <= policy.few_tiles, holds_tiles = tiling.width > 1 || !may_skip,
               attempts = are_short && has_few_tiles && !policy.when_short;
    if (attempts || !holds_tiles) fused.rereads_elements();
    using enum SegmentPath::Search;
    const auto for_each_tile = [&](const Layout& type) { return allocate_scratch(out.device(), tiles + 1, type.size); };
    const SegmentPath path{.bounds = fused.traced().helper,
                           .search = !has_few_tiles                                 ? earlier_launch
                                     : policy.searches_together && tiling.width > 1 ? whole_team
                                                                                    : each_lane,
                           .tile_length = static_cast<std::int64_t>(tile_length),
                           .first_segments =
                               FusedCall::pointer_to<std::int64_t>(for_each_tile(layout_of<std::int64_t>)),
                           .size = as_index(call.size),
                           .segment_count = as_index(out.size()),
                           .tile_count = as_index(tiles)};
    const auto make_attempt = [&] {
        return SegmentsKernel::Attempt{
            2 * static_cast<std::int64_t>(policy.short_length), Ticket::in(Ticket::allocate(out.device())),
            FusedCall::pointer_to<std::uint32_t>(allocate_scratch(out.device(), 1, sizeof(std::uint32_t)))};
    };
    const SegmentsKernel kernel{.traced = fused.traced(),
                                .tiling = tiling,
                                .path = path,
                                .holds_tiles = holds_tiles,
                                .attempt = attempts ? std::optional(make_attempt()) : std::nullopt,
                                .out = fused.writer_of(out),
                                .open_starts = FusedCall::pointer_to(for_each_tile(call.type), call.type),
                                .open_ends = FusedCall::pointer_to(for_each_tile(call.type), call.type),
                                .pass = fused.parameter(0)};
    const auto launch = [&](Pass pass, std::size_t groups) {
        fused.set(kernel.pass, static_cast<std::size_t>(pass));
        fused.launch(groups, tiling.group_size, kernel);
    };
    if (attempts) launch(Pass::try_without_tiles, divide_up(out.size(), tiling.group_size));
    if (!has_few_tiles) launch(Pass::find_tiles, divide_up(tiles + 1, tiling.group_size));
    launch(Pass::fold_tiles, divide_up(tiles, tiling.teams()));
    if (tiles > 1 || attempts) launch(Pass::join_tiles, divide_up(tiles, tiling.group_size));
}

}  // namespace kiln::detail
