// Each team totals its run, learns the total of the runs before, and scans its run from there.
#include "runtime/algorithm/group/look_back.hpp"
#include "runtime/algorithm/group/team_scan.hpp"
#include "runtime/algorithm/spreader.hpp"
#include "runtime/core/workspace.hpp"

namespace kiln::detail {
namespace {

constexpr const char* kind_name = "scan";

/// What both kernels are given.
struct ScanCall {
    FusedCall& fused;
    ScanKind kind;
    Tiling tiling;
    Writer writer;
    FusedCall::Parameter size, run;
};

/// The groups pass their totals on as they run.
struct OneLaunchKernel {
    void operator()() const {
        const Team team(call.tiling);
        const Combiner& op = call.fused.op();
        const TeamScan scan(team, op, call.kind, call.writer);
        const Reader reader = call.fused.reader();
        const Index group = team.take_ticket(ticket);
        const Index begin = team.global_id(group) * call.run.value, end = min(begin + call.run.value, call.size.value);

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
        if_(!is_held, [&] { own = looping.fold(reader, op, begin, end).value; });

        const LookBack look_back(team, op, words, epoch.value);
        const Total before =
            total_before_team(team, op, own,
                              team.busy_teams(group * std::int64_t{call.tiling.teams()} * call.run.value,
                                              call.size.value, call.run.value),
                              (group > 0) | call.fused.has_initial(), [&](const AnyValue& of_group) {
                                  return look_back.exchange(group, of_group, call.fused.initial());
                              });
        if (holds_tiles) if_(is_held, [&] { scan.finish_tile(begin, held, before); });
        if_(!is_held, [&] { TeamScan(looping, op, call.kind, call.writer).scan_run(reader, begin, end, before); });
    }

    const ScanCall& call;
    bool holds_tiles;
    GlobalPointer<std::uint32_t> ticket;
    GlobalPointer<std::uint64_t> words;
    FusedCall::Parameter epoch;
};

/// Launched twice. No group waits for another, and the order of operations is fixed.
struct TwoPassKernel {
    void operator()() const {
        const Team team(call.tiling);
        const Combiner& op = call.fused.op();
        const Index number = team.global_id(group_id());
        const Index begin = number * call.run.value, end = min(begin + call.run.value, call.size.value);
        if_(begin >= end, [] { return_(); });
        if_(is_second.value == 0, [&] {
            const Total own = team.fold(call.fused.reader(), op, begin, end);
            if_(team.lane == 0, [&] { totals[number] = own.value; });
        }).else_([&] {
            Total before = call.fused.initial();
            before.append(Team(call.tiling.without_packs()).fold(reader_of(totals), op, 0, number));
            TeamScan(team, op, call.kind, call.writer).scan_run(call.fused.reader(), begin, end, before);
        });
    }

    const ScanCall& call;
    AnyPointer totals;
    FusedCall::Parameter is_second;
};

void launch_scan(FusedCall& fused, const AlgorithmCall& request, ScanKind kind) {
    const DeviceInfo& device = fused.device();
    const Layout& type = fused.op().type();
    const bool is_one_launch = fused.groups_cooperate();
    const bool is_light = fused.is_light() && is_one_number(type) && request.plan.group_size == 0 &&
                          request.plan.items_per_work_item == 0;
    const CoreSizes sizes = tuning_for(!is_one_launch ? Core::scan_in_passes
                                       : is_light     ? Core::light_scan
                                                      : Core::scan,
                                       device);
    const Tiling tiling = fused.tiling_for(sizes);

    const std::size_t words_per_group = LookBack::most_words_per_group(type, fused.operator_rounds());
    const std::size_t bytes_per_group =
        is_one_launch ? words_per_group * sizeof(std::uint64_t) : std::size_t{tiling.teams()} * type.size;
    // In the second pass each team combines the totals of all teams before it.
    constexpr std::size_t most_teams_in_passes = 4096;
    const std::size_t most_groups =
        std::min({sizes.most_groups, fused.most_groups_within_budget(bytes_per_group),
                  is_one_launch ? sizes.most_groups : divide_up(most_teams_in_passes, tiling.teams())});
    const Runs runs = divide_into_runs(request.size, tiling, sizes.run_bytes / fused.widest_element(), most_groups);

    fused.set_bounded_run_length(tiling, runs.length);
    const bool holds_tiles = device.architecture == Architecture::gpu;
    fused.specialise_on(is_one_launch, holds_tiles, kind);
    if (is_one_launch && holds_tiles && is_light) record::ask_for_resident_groups(2);
    const ScanCall call{
        fused, kind, tiling, fused.writer(tiling), fused.parameter(request.size), fused.parameter(runs.length)};
    Workspace workspace(fused.backend());
    if (is_one_launch) {
        const Workspace::Tagged tagged = workspace.tagged_words(runs.groups * words_per_group);
        fused.launch(runs.groups, tiling,
                     OneLaunchKernel{call, holds_tiles, fused.pointer_to<std::uint32_t>(workspace.ticket()),
                                     fused.pointer_to<std::uint64_t>(tagged.words), fused.parameter(tagged.epoch)});
    } else {
        const TwoPassKernel kernel{call, fused.pointer_to(workspace.partials(runs.groups * bytes_per_group), type),
                                   fused.parameter(0)};
        if (request.size > runs.length) fused.launch(runs.groups, tiling, kernel);
        fused.set(kernel.is_second, 1);
        fused.launch(runs.groups, tiling, kernel);
    }
}

}  // namespace

void run_scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out) {
    out.expect_size(kind_name, call.size);
    if (call.size == 0) return;
    if (Spreader* mpi = spreader; mpi != nullptr && mpi->scan(call, accumulation, kind, out)) return;
    with_groups_that_fit(call.plan, [&] {
        FusedCall fused(kind_name, call, {Writes::in_step_after_rereading, {&out}, &accumulation});
        launch_scan(fused, call, kind);
    });
}

}  // namespace kiln::detail
