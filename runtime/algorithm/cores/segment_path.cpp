#include "runtime/algorithm/cores/segment_path.hpp"

namespace kiln::detail {
namespace {

using Bounds = SegmentPath::Bounds;

// The end of segment s stands on the path after `end` elements and s other ends.
Value<bool> ends_before(const SegmentPath& path, const Index& segment, const Index& tile) {
    return path.bounds_of(segment).end + segment < tile * path.tile_length;
}

/// Where a tile's first segment may be.
Bounds candidates_for(const SegmentPath& path, const Index& tile) {
    return {select(tile == path.tile_count, path.segment_count, 0), select(tile == 0, 0, path.segment_count)};
}

Index first_segment_of(const SegmentPath& path, const Index& tile) {
    Bounds open = candidates_for(path, tile);
    while_([&] { return open.begin < open.end; },
           [&] {
               const Index middle = (open.begin + open.end) >> 1;
               if_(ends_before(path, middle, tile), [&] { open.begin = middle + 1; }).else_([&] { open.end = middle; });
           });
    return open.begin;
}

/// Half of the lanes search for each end of the tile, and each of them tries a segment at each step.
Bounds search_together(const SegmentPath& path, const Team& team, const Index& number) {
    const int half = static_cast<int>(team.tiling.width / 2);
    const Value<int> side = team.lane / half;
    const Index tile = number + side;
    Bounds open = candidates_for(path, tile);
    while_([&] { return team.ballot(open.begin < open.end) != 0U; },
           [&] {
               const Index step = (open.end - open.begin + half) / (half + 1),
                           tried = open.begin + (team.lane % half + 1) * step - 1;
               const Value<std::uint64_t> early =
                   team.ballot((step > 0) & (tried < open.end) && ends_before(path, tried, tile));
               const Value<int> passed = popcount((early >> (side * half)) & ((std::uint64_t{1} << half) - 1));
               open.begin += passed * step;
               open.end = select(passed < half, clamp(open.begin + step - 1, open.begin, open.end), open.end);
           });
    return {subgroup_shuffle(open.begin, 0), subgroup_shuffle(open.begin, half)};
}

// The limits matter only for offsets that are out of order. Those are reported, and must do no harm meanwhile.
SegmentPath::Tile tile_with(const SegmentPath& path, const Index& number, const Bounds& segments) {
    const Index begin = clamp(number * path.tile_length - segments.begin, 0, path.size);
    return {segments,
            {begin,
             clamp((number + 1) * path.tile_length - segments.end, begin, min(begin + path.tile_length, path.size))}};
}

}  // namespace

Bounds SegmentPath::bounds_of(const Index& segment) const {
    const AnyValue both = AnyValue::result_of(bounds, operands_of(segment), layout_of<std::array<std::int64_t, 2>>);
    return {both.as<std::int64_t>(0), both.as<std::int64_t>(1)};
}

void SegmentPath::store_start_of(const Index& tile) const { first_segments[tile] = first_segment_of(*this, tile); }

SegmentPath::Tile SegmentPath::find_tile(const Team& team, const Index& number) const {
    if (search == Search::earlier_launch) return stored_tile(number);
    const Bounds found = search == Search::whole_team
                             ? search_together(*this, team, number)
                             : Bounds{first_segment_of(*this, number), first_segment_of(*this, number + 1)};
    if_(team.lane == 0, [&] {
        first_segments[number] = found.begin;
        if_(number + 1 == tile_count, [&] { first_segments[tile_count] = found.end; });
    });
    return tile_with(*this, number, found);
}

SegmentPath::Tile SegmentPath::stored_tile(const Index& number) const {
    return tile_with(*this, number, {first_segments[number], first_segments[number + 1]});
}

}  // namespace kiln::detail
