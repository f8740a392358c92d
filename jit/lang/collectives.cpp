#include "jit/lang/collectives.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/operators.hpp"

namespace kiln::detail {
namespace {

constexpr unsigned widest_subgroup = 64;

// A step that the lanes' count rules out costs nothing where that count is a constant of the launch.
void for_each_distance(const Lanes& lanes, FunctionRef<void(int)> step) {
    for (int distance = 1; distance < static_cast<int>(lanes.max_count); distance *= 2)
        if_(distance < lanes.count, [&] { step(distance); });
}

Value<int> work_items_in_group() { return cast<int>(group_size(0) * group_size(1) * group_size(2)); }

// The remainder keeps the count a constant in the usual case of whole subgroups.
Lanes own_subgroup() {
    const Value<int> width = subgroup_size(), short_width = work_items_in_group() % width;
    Value<int> count = width;
    if_(short_width != 0, [&] { count = min(width, work_items_in_group() - subgroup_id() * width); });
    return {lane_id(), count, widest_subgroup};
}

Value<int> subgroups_in_group() { return (work_items_in_group() + subgroup_size() - 1) / subgroup_size(); }

/// Scans `value` within the subgroup, and returns an array that holds, for each subgroup, the total up to its end.
/// The caller ends with a barrier, so that a loop can come round to the array again.
AnyPointer scan_subgroup_totals(AnyValue& value, const Combiner& op) {
    const Lanes lanes = own_subgroup();
    const AnyPointer totals({record::shared_array_by_subgroup(op.type().size), Type::shared_pointer}, op.type());
    scan_across_lanes(value, op, lanes);
    if_(lanes.id == lanes.count - 1, [&] { totals[subgroup_id()] = value; });
    barrier();
    if_(subgroup_id() == 0, [&] {
        const Value<int> subgroups = subgroups_in_group();
        AnyValue carry(op.type());
        // Narrow subgroups make many rows, whose floating total would drift. So `carry` starts anew in each block.
        std::optional<AnyValue> earlier_blocks;
        if (has_rounding(Builder::current().tree, op.routine)) earlier_blocks.emplace(op.type());
        constexpr int block = 64;
        for (const Index first : range(0, subgroups, subgroup_size())) {
            const Lanes row{lanes.id, min(subgroup_size(), subgroups - cast<int>(first)), widest_subgroup};
            AnyValue total(op.type());
            if_(row.id < row.count, [&] { total = totals[first + row.id]; });
            scan_across_lanes(total, op, row);
            if_(row.id < row.count, [&] {
                if_((earlier_blocks ? first % block : first) > 0, [&] { total = op(carry, total); });
                if (!earlier_blocks) totals[first + row.id] = total;
            });
            carry = total.shuffled_from(row.count - 1);
            if (!earlier_blocks) continue;
            if_(row.id < row.count, [&] {
                if_(first >= block, [&] { total = op(*earlier_blocks, total); });
                totals[first + row.id] = total;
            });
            if_((first + row.count) % block == 0, [&] { *earlier_blocks = total.shuffled_from(row.count - 1); });
        }
    });
    barrier();
    return totals;
}

/// Traces `collective` on a copy of the leaves, which it replaces with its result.
void trace_collective(const Layout& layout, std::span<Operand> leaves, Location where,
                      FunctionRef<void(AnyValue&)> collective) {
    record::copy_leaves(layout, leaves, where);
    const ConstantLiterals constants;
    AnyValue result(layout, {leaves.begin(), leaves.end()});
    const NodeId first = record::size();
    collective(result);
    // A fault in here is the caller's, so the nodes get the caller's line.
    std::vector<Location>& locations = Builder::current(where).tree.locations;
    std::fill(locations.begin() + first, locations.end(), where);
}

}  // namespace

void reduce_to_first_lane(AnyValue& value, const Combiner& op, const Lanes& lanes) {
    for_each_distance(lanes, [&](int distance) {
        const AnyValue right = value.shuffled_from(lanes.id + distance);
        if_(((lanes.id & (2 * distance - 1)) == 0) & (lanes.id + distance < lanes.count),
            [&] { value = op(value, right); });
    });
}

void scan_across_lanes(AnyValue& value, const Combiner& op, const Lanes& lanes) {
    for_each_distance(lanes, [&](int distance) {
        const AnyValue left = value.shuffled_from(lanes.id - distance);
        if_((lanes.id >= distance) & (lanes.id < lanes.count), [&] { value = op(left, value); });
    });
}

namespace collective {

void subgroup_reduce(const Layout& layout, std::span<Operand> leaves, Routine op, Location where) {
    trace_collective(layout, leaves, where, [&](AnyValue& result) {
        reduce_to_first_lane(result, {op, &layout}, own_subgroup());
        result = result.shuffled_from(0);
    });
}

void subgroup_inclusive_scan(const Layout& layout, std::span<Operand> leaves, Routine op, Location where) {
    trace_collective(layout, leaves, where,
                     [&](AnyValue& result) { scan_across_lanes(result, {op, &layout}, own_subgroup()); });
}

void group_reduce(const Layout& layout, std::span<Operand> leaves, Routine op, Location where) {
    trace_collective(layout, leaves, where, [&](AnyValue& result) {
        const AnyPointer totals = scan_subgroup_totals(result, {op, &layout});
        result = totals[subgroups_in_group() - 1];
        barrier();
    });
}

void group_inclusive_scan(const Layout& layout, std::span<Operand> leaves, Routine op, Location where) {
    trace_collective(layout, leaves, where, [&](AnyValue& result) {
        const AnyPointer totals = scan_subgroup_totals(result, {op, &layout});
        if_(subgroup_id() > 0, [&] { result = Combiner{op, &layout}(totals[subgroup_id() - 1], result); });
        barrier();
    });
}

}  // namespace collective
}  // namespace kiln::detail
