// Each team totals its run, learns the total of the runs before, and scans its run from there.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/group/look_back.hpp"
#include "runtime/algorithm/group/team_scan.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// What both kernels are given.
struct ScanCall {
    const TracedCall& traced;
    ScanKind kind;
    Tiling tiling;
    Writer writer;
    Index size, run;
};

/// From each team's `own`. The groups pass their totals on as they run, unless no later one `is_needed`.
Total look_back(const ScanCall& call, const Team& team, const TaggedWords& words, const Index& group,
                const AnyValue& own, const Value<bool>& is_needed) {
    const Combiner& op = call.traced.op;
    const LookBack earlier(team, op, words);
    return total_before_team(
        team, op, own, team.busy_teams(group * std::int64_t{call.tiling.teams()} * call.run, call.size, call.run),
        (group > 0) | call.traced.has_initial(),
        [&](const AnyValue& of_group) { return earlier.exchange(group, of_group, call.traced.initial(), is_needed); });
}

struct OneLaunchKernel {
    void operator()() const {
        const Team team(call.tiling);
        const Combiner& op = call.traced.op;
        const TeamScan scan(team, op, call.kind, call.writer);
        const Reader reader = call.traced.reader();
        const Index group = words.ticket.take(team);
        const Index begin = team.global_id(group) * call.run, end = min(begin + call.run, call.size);

        // A run of one tile stays in registers while the group waits. A longer one is read again, from the cache.
        const Value<bool> is_held = holds_tiles ? end - begin == call.tiling.tile() : Value<bool>(false);
        Items held;
        for (unsigned k = 0; holds_tiles && k < call.tiling.pack * call.tiling.rows; ++k) held.emplace_back(op.type());
        AnyValue own(op.type());
        if (holds_tiles) {
            if_(is_held, [&] {
                std::ranges::copy(reader(team.packs_of_tile(begin), call.tiling.pack), held.begin());
                own = scan.scan_tile(held);
            });
        }
        const Team looping(holds_tiles ? call.tiling.with_one_row() : call.tiling);
        // Only the last run is short. Where it is a whole group's, nothing needs its total.
        Team totalling = looping;
        totalling.meets_short_rows = holds_tiles || !team.is_alone_in_group();
        const Value<bool> is_needed = totalling.meets_short_rows ? Value<bool>(true) : end < call.size;
        if_(is_needed & !is_held, [&] { own = totalling.fold(reader, op, begin, end).value; });

        const Total before = look_back(call, team, words, group, own, is_needed);
        if (holds_tiles)
            if_(is_held, [&] {
                scan.finish_tile(held, before);
                call.writer.write_tile(team, team.packs_of_tile(begin), held);
            });
        if_(!is_held, [&] { TeamScan(looping, op, call.kind, call.writer).scan_run(reader, begin, end, before); });
    }

    const ScanCall& call;
    bool holds_tiles;
    TaggedWords words;
};

/// Each run is one tile, and the last is filled up with zeros. No result depends on them, but the operator sees them.
struct PaddedTilesKernel {
    void operator()() const {
        const Team team(call.tiling);
        const Layout& type = call.traced.op.type();
        const TeamScan scan(team, call.traced.op, call.kind, call.writer);
        const Reader reader = call.traced.reader();
        const Index group = words.ticket.take(team);
        const std::int64_t tile = call.tiling.tile();
        const Index begin = team.global_id(group) * tile;
        const Value<int> count = cast<int>(min(call.size - begin, tile));

        Items held;
        for (unsigned k = 0; k < call.tiling.pack * call.tiling.rows; ++k) held.emplace_back(type);
        AnyValue own(type);
        if_(count > 0, [&] {
            if_(count == tile, [&] {
                std::ranges::copy(reader(team.packs_of_tile(begin), call.tiling.pack), held.begin());
            }).else_([&] { std::ranges::copy(team.read_short_tile(reader, type, begin, count), held.begin()); });
            own = scan.scan_tile(held);
        });
        const Total before = look_back(call, team, words, group, own, true);
        if_(count > 0, [&] {
            scan.finish_tile(held, before);
            if_(count == tile, [&] { call.writer.write_tile(team, team.packs_of_tile(begin), held); }).else_([&] {
                team.for_each_in_short_tile(
                    begin, count, [&](std::size_t k, const Index& index) { call.writer.write(index, held[k]); });
            });
        });
    }

    const ScanCall& call;
    TaggedWords words;
};

/// Launched twice. No group waits for another, and the order of operations is fixed.
struct TwoPassKernel {
    void operator()() const {
        const Team team(call.tiling);
        const Combiner& op = call.traced.op;
        const Index number = team.global_id(group_id());
        const Index begin = number * call.run, end = min(begin + call.run, call.size);
        if_(begin >= end, [] { return_(); });
        if_(is_second.value == 0, [&] {
            const Total own = team.fold(call.traced.reader(), op, begin, end);
            if_(team.lane == 0, [&] { totals[number] = own.value; });
        }).else_([&] {
            Total before = call.traced.initial();
            before.append(team.fold_totals(totals, op, number));
            TeamScan(team, op, call.kind, call.writer).scan_run(call.traced.reader(), begin, end, before);
        });
    }

    const ScanCall& call;
    AnyPointer totals;
    LaunchParameter is_second;
};

}  // namespace

void core::scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out) {
    FusedCall fused("scan", call, {Writes::in_step_after_rereading, {&out}, &accumulation});
    fused.rereads_elements();
    const Policy::Scan& policy = fused.policy().scan;
    const Layout& type = accumulation.type;
    const bool is_one_launch = fused.groups_cooperate();
    const bool is_light =
        fused.is_light() && is_one_number(type) && call.plan.group_size == 0 && call.plan.items_per_work_item == 0;
    const CoreSizes& sizes = !is_one_launch ? policy.in_passes : is_light ? policy.light : policy.general;
    const Tiling tiling = fused.tiling_for(sizes);

    const std::size_t words_per_group = LookBack::most_words_per_group(type, fused.traced().operator_rounds);
    const std::size_t most_groups = is_one_launch
                                        ? fused.most_groups_within_budget(words_per_group * sizeof(std::uint64_t))
                                        : fused.most_groups_in_passes(tiling, type.size);
    const Runs runs = divide_into_runs(call.size, tiling, sizes.run_bytes / fused.widest_element(), most_groups);

    fused.set_run_length(tiling, runs.length, RunLength::bounded);
    if (is_one_launch && is_light && policy.resident_light_groups != 0)
        record::ask_for_resident_groups(policy.resident_light_groups);
    const ScanCall common{.traced = fused.traced(),
                          .kind = kind,
                          .tiling = tiling,
                          .writer = fused.writer(tiling),
                          .size = as_index(call.size),
                          .run = as_index(runs.length)};
    if (is_one_launch) {
        const TaggedWords words = TaggedWords::allocate(fused.device(), runs.groups * words_per_group);
        if (policy.holds_tiles && is_light && std::cmp_equal(runs.length, tiling.tile()) && fused.sole_operation())
            fused.launch(runs.groups, tiling.group_size, PaddedTilesKernel{common, words});
        else fused.launch(runs.groups, tiling.group_size, OneLaunchKernel{common, policy.holds_tiles, words});
        return;
    }
    const TwoPassKernel kernel{.call = common,
                               .totals = FusedCall::pointer_to(
                                   allocate_scratch(fused.device(), runs.groups * tiling.teams(), type.size), type),
                               .is_second = fused.parameter(0)};
    fused.launch_in_passes(runs, tiling, kernel.is_second, kernel);
}

}  // namespace kiln::detail
