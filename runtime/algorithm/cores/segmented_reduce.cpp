// As in Merrill and Garland's merge-based product, the elements and the segments' ends are merged into one path. Each
// team takes an equal tile of it, so neither a long segment nor many empty ones unbalance the work.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

namespace kiln::detail {
namespace {

enum class Pass : std::uint8_t { find_tiles, fold_tiles, join_tiles };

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
    struct Bounds {
        Index begin, end;
    };

    /// The segments that end in a tile, and its elements.
    struct Tile {
        Bounds segments, elements;
    };

    void operator()() const {
        const Team team(tiling);
        const auto is_pass = [&](Pass which) { return pass.value == static_cast<std::int64_t>(which); };
        if (!teams_find_tiles)
            if_(is_pass(Pass::find_tiles) & (global_id() <= tile_count),
                [&] { first_segments[global_id()] = first_segment_of(global_id()); });
        if_(is_pass(Pass::join_tiles), [&] { join_tiles(global_id()); });

        const Index number = team.global_id(group_id());
        const Value<bool> has_tile = is_pass(Pass::fold_tiles) & (number < tile_count);
        if (tiling.width == 1) {
            if_(has_tile, [&] { fold_alone(number, tile_at(number, segments_of(team, number))); });
            return;
        }
        const Columns held = Columns::shared(static_cast<std::size_t>(tile_length) * tiling.teams(), traced.op.type());
        Tile tile;
        if_(has_tile, [&] {
            tile = tile_at(number, segments_of(team, number));
            hold(team, tile.elements, held);
        });
        barrier();
        if_(has_tile, [&] { fold_tile(team, number, tile, held); });
    }

    Bounds bounds_of(const Index& segment) const {
        const AnyValue both =
            AnyValue::result_of(traced.helper, operands_of(segment), layout_of<std::array<std::int64_t, 2>>);
        return {both.as<std::int64_t>(0), both.as<std::int64_t>(1)};
    }

    // The end of segment s stands on the path after `end` elements and s other ends.
    Value<bool> ends_before(const Index& segment, const Index& tile) const {
        return bounds_of(segment).end + segment < tile * tile_length;
    }

    /// Where a tile's first segment may be.
    Bounds candidates_for(const Index& tile) const {
        return {select(tile == tile_count, segment_count, 0), select(tile == 0, 0, segment_count)};
    }

    Index first_segment_of(const Index& tile) const {
        Bounds open = candidates_for(tile);
        while_([&] { return open.begin < open.end; },
               [&] {
                   const Index middle = (open.begin + open.end) >> 1;
                   if_(ends_before(middle, tile), [&] { open.begin = middle + 1; }).else_([&] { open.end = middle; });
               });
        return open.begin;
    }

    /// Half of the lanes search for each end of the tile, and each of them tries a segment at each step.
    Bounds search_together(const Team& team, const Index& number) const {
        const int half = static_cast<int>(tiling.width / 2);
        const Value<int> side = team.lane / half;
        const Index tile = number + side;
        Bounds open = candidates_for(tile);
        while_([&] { return team.ballot(open.begin < open.end) != 0U; },
               [&] {
                   const Index step = (open.end - open.begin + half) / (half + 1),
                               tried = open.begin + (team.lane % half + 1) * step - 1;
                   const Value<std::uint64_t> early =
                       team.ballot((step > 0) & (tried < open.end) && ends_before(tried, tile));
                   const Value<int> passed = popcount((early >> (side * half)) & ((std::uint64_t{1} << half) - 1));
                   open.begin += passed * step;
                   open.end = select(passed < half, clamp(open.begin + step - 1, open.begin, open.end), open.end);
               });
        return {subgroup_shuffle(open.begin, 0), subgroup_shuffle(open.begin, half)};
    }

    Bounds segments_of(const Team& team, const Index& number) const {
        if (!teams_find_tiles) return stored_segments(number);
        Bounds found = searches_together ? search_together(team, number)
                                         : Bounds{first_segment_of(number), first_segment_of(number + 1)};
        if_(team.lane == 0, [&] {
            first_segments[number] = found.begin;
            if_(number + 1 == tile_count, [&] { first_segments[tile_count] = found.end; });
        });
        return found;
    }

    Bounds stored_segments(const Index& number) const { return {first_segments[number], first_segments[number + 1]}; }

    // The limits matter only for offsets that are out of order. Those are reported, and must do no harm meanwhile.
    Tile tile_at(const Index& number, const Bounds& segments) const {
        const auto& [first, last] = segments;
        const Index begin = clamp(number * tile_length - first, 0, size);
        return {{first, last},
                {begin, clamp((number + 1) * tile_length - last, begin, min(begin + tile_length, size))}};
    }

    void hold(const Team& team, const Bounds& elements, const Columns& held) const {
        const Index shift = team.id * tile_length - elements.begin;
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
        const Index shift = team.id * tile_length - tile.elements.begin;
        const Team rows(tiling.with_one_row());
        team.walk_rows(tile.segments.begin, min(tile.segments.end + 1, segment_count),
                       [&](const Index& first, const Lanes& lanes) {
                           const Index segment = first + lanes.id;
                           Bounds whole;
                           if_(lanes.id < lanes.count, [&] { whole = bounds_of(segment); });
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
        while_([&] { return segment < min(tile.segments.end + 1, segment_count); },
               [&] {
                   const Bounds whole = bounds_of(segment);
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
                   const Index end = bounds_of(segment).end;
                   if_(!is_below(end - begin, longest_chain), [] { break_(); });
                   AnyValue total = traced.initial().value;
                   for (const Index index : range(begin, end))
                       total = traced.op(total, traced.reader()(std::array{index}, 1).front());
                   out.write(segment, total);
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
        if_(number < tile_count, [&] {
            const Tile tile = tile_at(number, stored_segments(number));
            segment = tile.segments.begin;
            if_(segment < tile.segments.end, [&] {
                const Bounds whole = bounds_of(segment);
                if_(whole.begin < tile.elements.begin, [&] { first_tile = (whole.begin + segment) / tile_length; });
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

    const TracedCall& traced;
    Tiling tiling;
    std::int64_t tile_length;
    /// Instead of a pass of its own.
    bool teams_find_tiles, searches_together;
    Writer out;
    GlobalPointer<std::int64_t> first_segments;
    /// For each tile, its part of the segment that began before it, and of the one that ends after it.
    Columns open_starts, open_ends;
    Index size, segment_count, tile_count;
    LaunchParameter pass;
};

}  // namespace

void core::segmented_reduce(const AlgorithmCall& call, const Accumulation& accumulation,
                            FunctionRef<Routine()> define_bounds, const Destination& out) {
    FusedCall fused("segmented_reduce", call, {Writes::anywhere, {&out}, &accumulation, define_bounds});
    const Capabilities& device = fused.capabilities();
    const std::size_t slot_bytes = Columns::shared_size(call.type);
    const Policy::Segments& policy = fused.policy().segments;
    const bool are_short = call.size / out.size() < policy.short_length && !fused.has_long_arithmetic();
    const CoreSizes sizes = with_shared_memory_for(are_short ? policy.when_short : policy.sizes, slot_bytes, device);
    const Tiling tiling =
        fused.tiling_for(sizes, {.bytes_per_item = slot_bytes, .run_alignment = 1, .meeting = Meeting::ballots});
    const std::size_t tile_length = run_in_shared_memory(sizes, call.plan, tiling, slot_bytes, fused.policy(), device);
    const std::size_t tiles = divide_up(call.size + out.size(), tile_length);
    fused.set_run_length(tiling.with_one_row(), tile_length, RunLength::grows_with_input);

    const auto for_each_tile = [&](const Layout& type) { return allocate_scratch(out.device(), tiles + 1, type.size); };
    const SegmentsKernel kernel{.traced = fused.traced(),
                                .tiling = tiling,
                                .tile_length = static_cast<std::int64_t>(tile_length),
                                .teams_find_tiles = tiles <= policy.most_tiles_found_by_teams && !getenv("KX_FIND"),
                                .searches_together = policy.searches_together && tiling.width > 1,
                                .out = fused.writer_of(out),
                                .first_segments =
                                    FusedCall::pointer_to<std::int64_t>(for_each_tile(layout_of<std::int64_t>)),
                                .open_starts = FusedCall::pointer_to(for_each_tile(call.type), call.type),
                                .open_ends = FusedCall::pointer_to(for_each_tile(call.type), call.type),
                                .size = as_index(call.size),
                                .segment_count = as_index(out.size()),
                                .tile_count = as_index(tiles),
                                .pass = fused.parameter(0)};
    const auto launch = [&](Pass pass, std::size_t groups) {
        fused.set(kernel.pass, static_cast<std::size_t>(pass));
        fused.launch(groups, tiling.group_size, kernel);
    };
    if (!kernel.teams_find_tiles) launch(Pass::find_tiles, divide_up(tiles + 1, tiling.group_size));
    launch(Pass::fold_tiles, divide_up(tiles, tiling.teams()));
    if (tiles > 1) launch(Pass::join_tiles, divide_up(tiles, tiling.group_size));
}

}  // namespace kiln::detail
