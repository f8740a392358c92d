// Each group combines its runs, and one group then combines the groups' totals. The order of operations depends only on
// the size and the tiling, so a floating result has the same bits at each run.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/group/tagged_words.hpp"

namespace kiln::detail {
namespace {

// The totals are few, so each team should get some. But a team of one lane is faster with long tiles.
Tiling for_partials(const Tiling& tiling) {
    constexpr unsigned fewest_rows = 4;
    const unsigned rows = tiling.width == 1 ? std::max(tiling.pack * tiling.rows, fewest_rows) : fewest_rows;
    return {tiling.group_size, tiling.width, 1, rows, tiling.is_emulated, std::min(tiling.short_rows, rows)};
}

const CoreSizes& sizes_for(std::size_t bytes, const Layout& total, const FusedCall& fused) {
    const Policy::Reduce& policy = fused.policy().reduce;
    if (policy.from_memory && bytes >= fused.policy().streaming_bytes && fused.is_light() && fused.traced().op.commutes)
        return *policy.from_memory;
    return fused.traced().op.commutes && total.leaves.size() > 1 ? policy.several_totals : policy.one_total;
}

std::size_t groups_for(std::size_t bytes, const CoreSizes& sizes, const FusedCall& fused) {
    const Policy::Reduce& policy = fused.policy().reduce;
    if (!policy.bytes_per_group) return sizes.most_groups;
    const std::size_t wave =
        divide_up(fused.capabilities().compute_units * policy.resident_work_items, sizes.group_size);
    return std::min(round_up(bytes / *policy.bytes_per_group + 1, wave), sizes.most_groups);
}

struct ReduceKernel {
    void operator()() const {
        const Team team(tiling);
        const Combiner& op = traced.op;
        const Index first = group_id() * std::int64_t{tiling.teams()} * run;
        const Total own = fold_group(team, traced.reader(), op, first, size.value, run);

        Value<bool> is_last = group_count() == 1;
        if_(!is_last && team.leads_group(), [&] { partials[group_id()] = own.value; });
        // Taking a ticket releases this group's total, and acquires those of the groups that took one before.
        if (ticket) is_last = ticket->take(team, Order::acquire_release, group_count() > 1) == group_count() - 1;

        const Index count = select(is_last, partial_count, 0);
        const Total all = fold_group(Team(for_partials(tiling)), reader_of(partials), op, 0, count, partial_run);
        if_(is_last & team.leads_group(), [&] {
            Total total = traced.initial();
            if_(all.exists, [&] { total.append(all.value); }).else_([&] { total.append(own); });
            result.write(0, total.value);
        });
    }

    const TracedCall& traced;
    Tiling tiling;
    LaunchParameter size;
    Index run, partial_count, partial_run;
    /// Without it, a second launch combines the groups' totals.
    std::optional<Ticket> ticket;
    AnyPointer partials;
    Writer result;
};

}  // namespace

// The result is written after every element has been read, so it may lie among them.
MemoryRange core::reduce(const AlgorithmCall& call, const Accumulation& accumulation, const Destination* out) {
    FusedCall fused("reduce", call, {Writes::after_all_reads, {out}, &accumulation});
    const Layout& type = accumulation.type;
    const std::size_t bytes = std::min(call.size, std::size_t{1} << 40) * fused.input_size();
    const CoreSizes& sizes = sizes_for(bytes, type, fused);
    const Tiling tiling = fused.tiling_for(sizes, {.writes_packs = false});
    const std::size_t most_groups =
        std::min(groups_for(bytes, sizes, fused), fused.most_groups_within_budget(type.size));
    const Runs runs = divide_into_runs(call.size, tiling, sizes.run_bytes / fused.widest_element(), most_groups);
    fused.set_run_length(tiling, runs.length, RunLength::grows_with_input);

    const Device device = fused.device();
    const bool has_partials = runs.groups > 1, is_one_launch = fused.capabilities().groups_can_cooperate;
    const std::size_t partial_count = has_partials ? runs.groups : 0;
    MemoryRange result = out == nullptr ? allocate_scratch(device, 1, call.type.size) : MemoryRange();
    const ReduceKernel kernel{
        .traced = fused.traced(),
        .tiling = tiling,
        .size = fused.parameter(call.size),
        .run = as_index(runs.length),
        .partial_count = as_index(partial_count),
        .partial_run = as_index(divide_into_runs(partial_count, for_partials(tiling), 1, 1).length),
        .ticket = is_one_launch ? std::optional(Ticket::in(has_partials ? Ticket::allocate(device) : MemoryRange()))
                                : std::nullopt,
        .partials = FusedCall::pointer_to(
            has_partials ? allocate_scratch(device, partial_count, type.size) : MemoryRange(), type),
        .result = fused.writer_of(out != nullptr ? *out : Destination(result, call.type))};
    fused.launch(runs.groups, tiling.group_size, kernel);
    if (has_partials && !is_one_launch) {
        fused.set(kernel.size, 0);
        fused.launch(1, tiling.group_size, kernel);
    }
    return result;
}

}  // namespace kiln::detail
