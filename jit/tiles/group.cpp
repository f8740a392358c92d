#include "jit/tiles/group.hpp"

#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

AnyValue converted(const AnyValue& element, Type from, Type to) {
    if (from == to) return {element.type(), {element.leaves().front()}};
    Operand number = element.leaves().front();
    if (is_small_float(from)) number = {record::copy({record::bit_cast(number, from), from}, Type::f32), Type::f32};
    return {layout_of_number(to), {{record::copy(number, to), to}}};
}

/// Of a number that is not negative.
Value<int> quotient(const Value<int>& number, int divisor) {
    return cast<int>(cast<unsigned>(number) / static_cast<unsigned>(divisor));
}

std::array<Value<int>, 2> places_among_lanes(const Arrangement& arrangement) {
    const auto& [down, across] = arrangement.axes;
    return {down.lanes == 1 ? Value<int>() : quotient(lane_id(), down.lane_step),
            across.lanes == 1 ? Value<int>()
            : down.lanes == 1 ? lane_id()
                              : Value<int>(lane_id() & (across.lanes - 1))};
}

}  // namespace

Value<int> OwnShare::place(const Counter& k) const {
    if (const std::optional<int> plain = k.known()) return first + distance_to(*plain);
    return first + distance_to(k.value());
}

Value<int> OwnShare::held_place(const Counter& k) const {
    if (length == 1) return 0;
    return is_padded ? min(place(k), length - 1) : place(k);
}

AnyValue HeldTile::at(const Counter& i, const Counter& j) const {
    const Counter row = shares[0].length == 1 ? Counter(0) : i, column = shares[1].length == 1 ? Counter(0) : j;
    const std::optional<int> y = row.known(), x = column.known();
    if (y && x) return elements[*y * shares[1].count + *x];
    return elements[row.value() * shares[1].count + column.value()];
}

TileLayout Staging::layout_for(int depth) const {
    const int lines = tile.shares[1 - depth_axis].length;
    if (!padding) return TileLayout::shuffled(lines, depth, runs_along_depth, size_of(type));
    return TileLayout::padded(lines, depth, runs_along_depth, *padding);
}

TileGroup::TileGroup(const TilePlan& chosen, const GroupShape& shape)
    : plan(chosen), lane(places_among_lanes(plan.arrangement)),
      shared_(AnyPointer::shared(array_alignment, layout_of<std::uint8_t>)),
      shared_bytes_(std::max<std::size_t>(plan.exchange_offset, array_alignment)) {
    const auto& [down, across] = plan.arrangement.axes;
    const int lanes = down.lanes * across.lanes;
    const auto local = [&](unsigned dimension) {
        return shape.size[dimension] == 1 ? Value<int>() : cast<int>(local_id(dimension));
    };
    own_number = local(0) + (local(1) + local(2) * static_cast<int>(shape.size[1])) * static_cast<int>(shape.size[0]);
    // The shuffle shows the assembler that a subgroup's lanes agree on their matrices' addresses.
    const Value<int> number = lanes == 1                         ? own_number
                              : plan.arrangement.is_for_matrices ? subgroup_shuffle(subgroup_id(), 0)
                                                                 : subgroup_id();
    const unsigned fastest = plan.arrangement.is_for_matrices ? 0 : 1;
    const int in_a_row = plan.arrangement.axes[fastest].subgroups;
    const Value<int> rows = quotient(number, in_a_row);
    if (in_a_row > 1) subgroup[fastest] = min(number - rows * in_a_row, in_a_row - 1);
    if (const int count = plan.arrangement.axes[1 - fastest].subgroups; count > 1)
        subgroup[1 - fastest] = cast<int>(min(cast<unsigned>(rows), static_cast<unsigned>(count - 1)));

    std::size_t bytes = 0;
    for (const auto [type, count] : plan.private_arrays) bytes += static_cast<std::size_t>(count) * size_of(type);
    if (bytes + Builder::current().private_bytes > max_private_bytes)
        record::refuse(fmt::format("in groups of {}, the kernel's tiles take {} bytes for each work-item; the limit is "
                                   "{}. Use smaller tiles or larger groups.",
                                   plan.work_items, bytes, max_private_bytes)
                           .c_str());
    for (const auto [type, count] : plan.private_arrays)
        private_arrays_.emplace_back(
            Operand(record::private_array(static_cast<std::size_t>(count), size_of(type), {}), Type::private_pointer),
            layout_of_number(type));
}

OwnShare TileGroup::share(unsigned axis, int length) const {
    const Share own = plan.arrangement.share(axis, length);
    return {own, subgroup[axis] * own.subgroup_distance +
                     (own.lane_distance == 1 ? lane[axis] : Value<int>(lane[axis] * own.lane_distance))};
}

HeldTile TileGroup::held(NodeId tile) const {
    const TileStep& step = plan.steps.at(tile);
    return {step.type, private_arrays_[plan.array_of.at(tile)], {share(0, step.sides[0]), share(1, step.sides[1])}};
}

AnyPointer TileGroup::shared_memory(std::size_t offset, Type type) const {
    return {shared_.moved_by(offset), layout_of_element(type)};
}

void TileGroup::repeat(int count, int step, FunctionRef<void(const Counter&)> body) const {
    if (plan.unrolls || count <= step)
        for (int k = 0; k < count; k += step) body(k);
    else
        for (const Index k : range(0, count, step)) body(Counter(cast<int>(k)));
}

void TileGroup::for_each_element(const HeldTile& tile, FunctionRef<void(const Counter&, const Counter&)> body) const {
    repeat(tile.shares[0].count, 1,
           [&](const Counter& i) { repeat(tile.shares[1].count, 1, [&](const Counter& j) { body(i, j); }); });
}

void TileGroup::stage(const Staging& staging, const SharedTile& slab, const Counter& begin) const {
    const OwnShare &lines = staging.tile.shares[1 - staging.depth_axis],
                   &terms = staging.tile.shares[staging.depth_axis];
    const bool is_whole = slab.layout.depth == terms.length && !terms.is_padded;
    const auto length = cast<unsigned>(min(terms.length - begin.value(), slab.layout.depth));
    for_each_element(staging.tile, [&](const Counter& i, const Counter& j) {
        const Value<int> line = lines.place(staging.depth_axis == 1 ? i : j),
                         k = terms.place(staging.depth_axis == 1 ? j : i) - begin.value();
        const auto store = [&] {
            slab.elements[slab.place_of(line, k)] = converted(staging.tile.at(i, j), staging.tile.type, staging.type);
        };
        if (is_whole && !lines.is_padded) store();
        else if (lines.is_padded) if_((cast<unsigned>(k) < length) & (line < lines.length), store);
        else if_(cast<unsigned>(k) < length, store);
    });
}

void TileGroup::exchange(std::span<const Staging> tiles, int depth, int step, bool for_matrices, SlabVisitor visit) {
    if (tiles.empty()) return visit(0, depth, {});
    const auto bytes_for = [&](const Staging& each, int terms) {
        return round_up(static_cast<std::size_t>(each.layout_for(terms).room()) * size_of(each.type),
                        for_matrices ? band_alignment : array_alignment);
    };
    const auto fits = [&](int terms) {
        std::size_t bytes = 0;
        for (const Staging& each : tiles) bytes += bytes_for(each, terms);
        return bytes <= plan.exchange_room;
    };
    int slab_depth = depth;
    while (slab_depth > step && !fits(slab_depth)) slab_depth = ((slab_depth + 1) / 2 + step - 1) / step * step;
    std::vector<SharedTile> slabs;
    std::size_t offset = plan.exchange_offset;
    for (const Staging& each : tiles) {
        slabs.push_back({shared_memory(offset, each.type), each.layout_for(slab_depth), 0});
        offset += bytes_for(each, slab_depth);
    }
    shared_bytes_ = std::max(shared_bytes_, offset);
    const auto take_slab = [&](const Counter& begin, const Counter& length) {
        barrier();
        for (std::size_t k = 0; k < tiles.size(); ++k) stage(tiles[k], slabs[k], begin);
        constexpr unsigned more_than_any_pipeline_has = 8;
        if (for_matrices) await_shared_tiles(plan, more_than_any_pipeline_has);
        else barrier();
        visit(begin, length, slabs);
    };
    if (for_matrices || slab_depth == depth)
        for (int begin = 0; begin < depth; begin += slab_depth) take_slab(begin, std::min(slab_depth, depth - begin));
    else
        for (const Index begin : range(0, depth, slab_depth))
            take_slab(Counter(cast<int>(begin)), depth % slab_depth == 0
                                                     ? Counter(slab_depth)
                                                     : Counter(min(depth - cast<int>(begin), slab_depth)));
}

void await_shared_tiles(const TilePlan& plan, unsigned pending) {
    record_matrix({.kind = MatrixInstruction::Kind::await_copies,
                   .amount = static_cast<std::uint8_t>(pending),
                   .flags = plan.has_squads ? MatrixInstruction::for_squads : MatrixInstruction::no_flags});
    barrier();
}

}  // namespace kiln::detail
