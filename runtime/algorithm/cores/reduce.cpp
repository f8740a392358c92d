// Each group combines its runs, and one group then combines the groups' totals. The order of operations depends only on
// the size and the tiling, so a floating result has the same bits at each run.
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/spreader.hpp"
#include "runtime/core/workspace.hpp"

namespace kiln::detail {
namespace {

constexpr const char* kind = "reduce";

// The totals are few, so each team should get some. But a team of one lane is faster with long tiles.
Tiling for_partials(const Tiling& tiling) {
    constexpr unsigned fewest_rows = 4;
    return {tiling.group_size, tiling.width, 1,
            tiling.width == 1 ? std::max(tiling.pack * tiling.rows, fewest_rows) : fewest_rows};
}

// A GPU's group takes long to end, so it should have a long share. But the last groups should be short beside the
// whole.
std::size_t groups_for(std::size_t bytes, const CoreSizes& sizes, const DeviceInfo& device) {
    if (device.architecture != Architecture::gpu) return sizes.most_groups;
    constexpr std::size_t bytes_per_group = std::size_t{256} << 10;
    const std::size_t resident = std::size_t{device.compute_units} * 2048 / sizes.group_size;
    return std::min(round_up(bytes / bytes_per_group + 1, resident), sizes.most_groups);
}

struct ReduceKernel {
    void operator()() const {
        const Team team(tiling);
        const Combiner& op = fused.op();
        const Index first = group_id() * std::int64_t{tiling.teams()} * run.value;
        const Total own = fold_group(team, fused.reader(), op, first, size.value, run.value);

        Value<bool> is_last = group_count() == 1;
        if_(!is_last && team.leads_group(), [&] { partials[group_id()] = own.value; });
        if (is_one_launch) is_last = finishes_last(team);

        const Index count = select(is_last, partial_count.value, 0);
        const Total all = fold_group(Team(for_partials(tiling)), reader_of(partials), op, 0, count, partial_run.value);
        if_(is_last & team.leads_group(), [&] {
            Total total = fused.initial();
            if_(all.exists, [&] { total.append(all.value); }).else_([&] { total.append(own); });
            result.write(0, total.value);
        });
    }

    // Taking a ticket releases this group's total, and acquires those of the groups that took one before.
    Value<bool> finishes_last(const Team& team) const {
        Index number = 0;
        if_((group_count() > 1) & team.leads_group(), [&] {
            number = atomic_add(*ticket, 1, Order::acquire_release);
            if_(number == group_count() - 1, [&] { atomic_store(*ticket, 0); });
        });
        return team.from_leader(number) == group_count() - 1;
    }

    const FusedCall& fused;
    Tiling tiling;
    bool is_one_launch;
    FusedCall::Parameter size, run, partial_count, partial_run;
    GlobalPointer<std::uint32_t> ticket;
    AnyPointer partials;
    Writer result;
};

void launch_again(const Replay& replay, Workspace& workspace, const MemoryRange& result) {
    replay.launch(std::array{workspace.ticket(), workspace.partials(replay.scratch_bytes(1)), result.borrowed()});
}

void launch_reduce(FusedCall& fused, std::size_t size, Workspace& workspace, const Destination& result,
                   const Replay& replay) {
    const DeviceInfo& device = fused.device();
    const bool has_several_totals = fused.op().commutes && fused.op().type().leaves.size() > 1;
    const CoreSizes sizes = tuning_for(has_several_totals ? Core::several_totals : Core::reduce, device);
    const Tiling tiling = fused.tiling_for(sizes, {.writes_packs = false});
    const std::size_t most_groups =
        std::min(groups_for(std::min(size, std::size_t{1} << 40) * fused.input_size(), sizes, device),
                 fused.most_groups_within_budget(fused.op().type().size));
    const Runs runs = divide_into_runs(size, tiling, sizes.run_bytes / fused.widest_element(), most_groups);
    fused.set_run_length(tiling, runs.length);
    const std::size_t partial_count = runs.groups > 1 ? runs.groups : 0;
    const Layout& type = fused.op().type();
    fused.specialise_on(device.groups_can_cooperate);

    const std::array scratch{workspace.ticket(), workspace.partials(partial_count * type.size),
                             result.columns.front().elements.borrowed()};
    const ReduceKernel kernel{fused,
                              tiling,
                              device.groups_can_cooperate,
                              fused.parameter(size),
                              fused.parameter(runs.length),
                              fused.parameter(partial_count),
                              fused.parameter(divide_into_runs(partial_count, for_partials(tiling), 1, 1).length),
                              fused.pointer_to<std::uint32_t>(scratch[0]),
                              fused.pointer_to(scratch[1], type),
                              fused.writer_of(result)};
    fused.launch(runs.groups, tiling, kernel);
    if (kernel.is_one_launch || runs.groups == 1) {
        replay.remember(fused.launched(), scratch);
    } else {
        fused.set(kernel.size, 0);
        fused.launch(1, tiling, kernel);
    }
}

}  // namespace

void run_reduce(const AlgorithmCall& call, const Accumulation& accumulation, void* result) {
    const auto on = [&](Backend& device, FunctionRef<void(Workspace&, const MemoryRange&)> launch) {
        Workspace workspace(device);
        const MemoryRange place = workspace.result(call.type.size);
        launch(workspace, place);
        read(place, result, 1, call.type.size);
    };
    const Replay replay(kind, call, nullptr, &accumulation);
    if (Backend* device = replay.known_device()) {
        on(*device, [&](Workspace& workspace, const MemoryRange& place) { launch_again(replay, workspace, place); });
        return;
    }
    if (Spreader* mpi = spreader; mpi != nullptr && mpi->reduce(call, accumulation, result)) return;
    with_groups_that_fit(call.plan, [&] {
        FusedCall fused(kind, call, {Writes::after_all_reads, {}, &accumulation});
        on(fused.backend(), [&](Workspace& workspace, const MemoryRange& place) {
            launch_reduce(fused, call.size, workspace, {place, call.type}, replay);
        });
    });
}

// The result is written after every element has been read, so it may lie among them.
void run_reduce_into(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out) {
    if (out.size() != 1) throw_size_mismatch("reduce_into", 1, out.size());
    const Replay replay(kind, call, &out, &accumulation);
    if (Backend* device = replay.known_device()) {
        Workspace workspace(*device);
        launch_again(replay, workspace, out.columns.front().elements);
        return;
    }
    if (Spreader* mpi = spreader; mpi != nullptr && mpi->reduce_into(call, accumulation, out)) return;
    with_groups_that_fit(call.plan, [&] {
        FusedCall fused(kind, call, {Writes::after_all_reads, {&out}, &accumulation});
        Workspace workspace(fused.backend());
        launch_reduce(fused, call.size, workspace, out, replay);
    });
}

}  // namespace kiln::detail
