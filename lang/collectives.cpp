#include "lang/collectives.hpp"

#include "jit/tree/builder.hpp"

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
    const AnyPointer totals(record::shared_array_by_subgroup(size_of(op.type())), Type::shared_pointer, op.type());
    scan_across_lanes(value, op, lanes);
    if_(lanes.id == lanes.count - 1, [&] { totals[subgroup_id()] = value; });
    barrier();
    if_(subgroup_id() == 0, [&] {
        const Value<int> subgroups = subgroups_in_group();
        AnyValue carry(op.type());
        for (const Index first : range(0, subgroups, subgroup_size())) {
            const Lanes row{lanes.id, min(subgroup_size(), subgroups - cast<int>(first)), widest_subgroup};
            AnyValue total(op.type());
            if_(row.id < row.count, [&] { total = totals[first + row.id]; });
            scan_across_lanes(total, op, row);
            if_(row.id < row.count, [&] {
                if_(first > 0, [&] { total = op(carry, total); });
                totals[first + row.id] = total;
            });
            carry = total.shuffled_from(row.count - 1);
        }
    });
    barrier();
    return totals;
}

/// Traces `collective` on a copy of `value`, which it replaces with its result.
Ref trace_collective(Operand value, Location where, FunctionRef<void(AnyValue&)> collective) {
    const ConstantLiterals constants;
    AnyValue result(record::copy(value, value.type, where), value.type);
    const NodeId first = record::size();
    collective(result);
    // A fault in here is the caller's, so the nodes get the caller's line.
    std::vector<Location>& locations = Builder::current(where).tree.locations;
    std::fill(locations.begin() + first, locations.end(), where);
    return result.operand().ref();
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

Ref subgroup_reduce(Operand value, Routine op, Location where) {
    return trace_collective(value, where, [&](AnyValue& result) {
        reduce_to_first_lane(result, {op}, own_subgroup());
        result = result.shuffled_from(0);
    });
}

Ref subgroup_inclusive_scan(Operand value, Routine op, Location where) {
    return trace_collective(value, where, [&](AnyValue& result) { scan_across_lanes(result, {op}, own_subgroup()); });
}

Ref group_reduce(Operand value, Routine op, Location where) {
    return trace_collective(value, where, [&](AnyValue& result) {
        const AnyPointer totals = scan_subgroup_totals(result, {op});
        result = totals[subgroups_in_group() - 1];
        barrier();
    });
}

Ref group_inclusive_scan(Operand value, Routine op, Location where) {
    return trace_collective(value, where, [&](AnyValue& result) {
        const AnyPointer totals = scan_subgroup_totals(result, {op});
        if_(subgroup_id() > 0, [&] { result = Combiner{op}(totals[subgroup_id() - 1], result); });
        barrier();
    });
}

}  // namespace collective
}  // namespace kiln::detail
