// Transposing a tile, and reducing its lines.
#include "jit/tiles/operations.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

Staging across_the_depth(const HeldTile& tile, unsigned depth_axis) {
    const int lines = tile.shares[1 - depth_axis].length;
    return {tile, depth_axis, tile.type, false, lines % 2 == 0 ? 1 : 0};
}

/// Each work-item goes over the whole of each of its lines.
void reduce_in_order(TileGroup& group, const HeldTile& source, unsigned axis, const Combiner& op, const HeldTile& out) {
    const OwnShare& lines = out.shares[1 - axis];
    group.exchange(
        std::array{across_the_depth(source, axis)}, source.shares[axis].length, 1, false,
        [&](const Counter& begin, const Counter& length, std::span<const SharedTile> slabs) {
            const SharedTile& slab = slabs.front();
            for (const Index k : range(length.value()))
                group.repeat(lines.count, 1, [&](const Counter& line) {
                    const AnyValue term = slab.elements.load(slab.place_of(lines.held_place(line), cast<int>(k)));
                    AnyValue total = out.at(axis, line, 0);
                    if_(begin.value() + k == 0, [&] { total = term; }).else_([&] { total = op(total, term); });
                });
        });
}

}  // namespace

void transpose_held(TileGroup& group, const HeldTile& source, const HeldTile& out) {
    group.exchange(std::array{across_the_depth(source, 0)}, source.shares[0].length, 1, false,
                   [&](const Counter& begin, const Counter& length, std::span<const SharedTile> slabs) {
                       const SharedTile& slab = slabs.front();
                       group.for_each_element(out, [&](const Counter& i, const Counter& j) {
                           const Value<int> k = out.shares[1].held_place(j) - begin.value();
                           const auto take = [&] {
                               out.at(i, j) = slab.elements[slab.place_of(out.shares[0].held_place(i), k)];
                           };
                           if (length.known() == out.shares[1].length) take();
                           else if_(cast<unsigned>(k) < cast<unsigned>(length.value()), take);
                       });
                   });
}

void reduce_held(TileGroup& group, const HeldTile& source, unsigned axis, const Combiner& op, const HeldTile& out) {
    if (!op.commutes) return reduce_in_order(group, source, axis, op, out);
    const OwnShare& terms = source.shares[axis];
    const Arrangement::Sharers& sharers = group.plan.arrangement.axes[axis];
    const bool lanes_meet = group.plan.arrangement.lanes_can_meet(axis, terms.length);
    const int line_count = out.shares[1 - axis].count;
    HeldTile partial = out;
    if (!lanes_meet || sharers.subgroups > 1)
        partial.elements = {
            {record::private_array(static_cast<std::size_t>(line_count), op.type().size, {}), Type::private_pointer},
            op.type()};
    group.repeat(line_count, 1, [&](const Counter& line) {
        const AnyValue first = source.at(axis, line, 0);
        AnyValue total = first;
        group.repeat(terms.count - 1, 1, [&](const Counter& before) {
            const auto append = [&] { total = op(total, source.at(axis, line, before + 1)); };
            if (terms.is_padded) if_(terms.place(before + 1) < terms.length, append);
            else append();
        });
        for (int distance = 1; lanes_meet && distance < sharers.lanes; distance *= 2)
            total = op(total, total.shuffled_from(lane_id() ^ (distance * sharers.lane_step)));
        partial.at(axis, line, 0) = total;
    });
    if (lanes_meet && sharers.subgroups == 1) return;

    // The partial totals are a shorter tile, with a term from each subgroup, or from each lane that has one.
    const int whole_subgroups = terms.length / terms.subgroup_distance,
              last_lanes = (terms.length % terms.subgroup_distance + terms.lane_distance - 1) / terms.lane_distance;
    OwnShare& holders = partial.shares[axis];
    holders.length =
        lanes_meet ? sharers.subgroups : whole_subgroups * sharers.lanes + std::min(last_lanes, sharers.lanes);
    holders.is_padded = true;
    holders.first = lanes_meet ? select(group.lane[axis] == 0, group.subgroup[axis], holders.length)
                               : Value<int>(group.subgroup[axis] * sharers.lanes + group.lane[axis]);
    reduce_in_order(group, partial, axis, op, out);
}

}  // namespace kiln::detail
