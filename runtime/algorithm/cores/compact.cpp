#include "runtime/algorithm/cores/compactor.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/group/look_back.hpp"
#include "runtime/algorithm/group/team_scan.hpp"

namespace kiln::detail {
namespace {

/// Each team has one run, and the groups pass their tallies on as they go.
struct LookBackCompaction {
    void operator()() const {
        const Team team(call.tiling);
        const Combiner op = call.define_operator();
        const std::int64_t group_run = call.run * call.tiling.teams();
        const Index group = words.ticket.take(team);
        const Index begin = team.global_id(group) * call.run, end = min(begin + call.run, call.size);

        Compactor compactor(call, team, op);
        compactor.pack_run(begin, end);
        if (team.is_alone_in_group()) barrier();
        const LookBack look_back(team, op, words, is_in_place ? Order::release : Order::relaxed);
        const Total before = total_before_team(
            team, op, compactor.tally().value, team.busy_teams(group * group_run, call.size, call.run), group > 0,
            [&](const AnyValue& of_group) { return look_back.exchange(group, of_group, Total(op)); });
        // An element is read by its own group, and as a neighbour by that of the next one. Each publishes after its
        // reads.
        const auto wait_for_readers = [&](const Index& first, const Index& last_reader) {
            if (!is_in_place) return;
            for (const Index reader : range(first / group_run, min(last_reader / group_run + 1, group)))
                look_back.wait_for(reader);
        };
        if_(begin < end, [&] {
            compactor.write_out(begin, before, wait_for_readers);
            if_((end == call.size) & (team.lane == 0), [&] { compactor.write_result(before); });
        });
    }

    const CompactionCall& call;
    bool is_in_place;
    TaggedWords words;
};

/// Launched twice: each team tallies its share, and then writes it out run by run. No group waits for another.
struct TwoPassCompaction {
    void operator()() const {
        const Team team(call.tiling);
        Combiner op = call.define_operator();
        op.commutes = !call.has_totals();
        const Index number = team.global_id(group_id()), begin = number * share, end = min(begin + share, call.size);
        const Value<bool> writes = is_second.value != 0, has_elements = begin < end;
        // What each element decides alone can be counted without packing it.
        const bool packs_twice = call.compares_neighbours;

        Total before(op);
        if_(has_elements & writes, [&] { before = team.fold_totals(tallies, op, number); });
        if (!packs_twice)
            if_(has_elements & !writes, [&] { keep_tally(team, number, team.fold(decisions(), op, begin, end)); });

        // All teams take as many steps as the group's first, since they share the barriers.
        const Index stop = team.is_alone_in_group()
                               ? end
                               : begin + min(call.size - group_id() * std::int64_t{call.tiling.teams()} * share, share);
        LongTotal own(op);
        for (const Index first : range(begin, packs_twice ? stop : select(writes, stop, begin), call.run)) {
            const Index last = min(first + call.run, end);
            const Value<bool> is_busy = team.is_alone_in_group() ? Value<bool>(true) : first < last;
            Compactor compactor(call, team, op);
            compactor.pack_run(first, last);
            if (call.tiling.width > 1) barrier();
            if_(writes & is_busy, [&] {
                Total earlier = before;
                earlier.append(own.total());
                compactor.write_out(first, earlier, [](const Index&, const Index&) {});
                if_((last == call.size) & (team.lane == 0), [&] { compactor.write_result(earlier); });
            });
            if (call.tiling.width > 1) barrier();
            if_(is_busy, [&] { own.append(compactor.tally().value); });
        }
        if (!packs_twice) return;
        const Total tally = own.total();
        if_(tally.exists & !writes, [&] { keep_tally(team, number, tally); });
    }

    Reader decisions() const {
        return [this](std::span<const Index> firsts, unsigned count) {
            Items decided;
            for (const AnyValue& item : call.traced.reader()(firsts, count))
                decided.push_back(tally_of(call.tally_type, item.as<bool>(item.leaves().size() - 1), {}));
            return decided;
        };
    }

    void keep_tally(const Team& team, const Index& number, const Total& tally) const {
        if_(team.lane == 0, [&] { tallies[number] = tally.value; });
    }

    const CompactionCall& call;
    Index share;
    AnyPointer tallies;
    LaunchParameter is_second;
};

}  // namespace

MemoryRange core::compact(const AlgorithmCall& call, const Compaction& request) {
    // A group cannot wait for a later one, so the neighbour that this compares with must never be written by an earlier
    // one.
    const bool compares_neighbours = request.define_equality.has_value(), has_totals = request.accumulation != nullptr;
    const Writes writes = !compares_neighbours || request.only_moves ? Writes::behind_look_back : Writes::anywhere;
    FusedCall fused(request.kind, call,
                    {writes, {&request.kept, request.second}, request.accumulation, request.define_equality});
    const bool is_one_launch = fused.groups_cooperate();
    if (compares_neighbours || !is_one_launch) fused.rereads_elements();

    static constexpr Layout no_leaves{};
    const Layout& second_type = has_totals                  ? request.accumulation->type
                                : request.second != nullptr ? *request.second->type
                                                            : no_leaves;
    const std::size_t slot_bytes = Columns::shared_size(*request.kept.type) + Columns::shared_size(second_type);
    const Policy::Compaction& policy = fused.policy().compaction;
    const CoreSizes sizes =
        with_shared_memory_for(has_totals ? policy.by_key : policy.selection, slot_bytes, fused.capabilities());
    // On an H200, loading ahead makes a selection a tenth faster, and `reduce_by_key` a fifth slower.
    const Tiling tiling =
        fused.tiling_for(sizes, {.bytes_per_item = slot_bytes, .writes_packs = false, .loads_ahead = !has_totals});
    const std::size_t run =
        run_in_shared_memory(sizes, call.plan, tiling, slot_bytes, fused.policy(), fused.capabilities());
    // In passes, a team goes through any number of runs.
    fused.set_run_length(tiling.with_one_row(), is_one_launch ? run : SIZE_MAX, RunLength::bounded);

    using Second = CompactionCall::Second;
    const Device device = fused.device();
    const TallyType tally(call.size, request.accumulation);
    MemoryRange count = allocate_scratch(device, 1, sizeof(std::int64_t));
    const CompactionCall common{.traced = fused.traced(),
                                .tally_type = tally.layout,
                                .tiling = tiling,
                                .run = static_cast<std::int64_t>(run),
                                .packs_in_registers = policy.packs_in_registers && tiling.width > 1,
                                .compares_neighbours = compares_neighbours,
                                .only_moves = request.only_moves,
                                .kept = FusedCall::columns_of(request.kept),
                                .second_kind = has_totals                  ? Second::totals
                                               : request.second != nullptr ? Second::rejects
                                                                           : Second::nothing,
                                .second = request.second != nullptr ? fused.writer_of(*request.second)
                                                                    : Writer{{no_leaves, {}}, false, {}},
                                .size = as_index(call.size),
                                .kept_room = as_index(request.kept.size()),
                                .second_room = as_index(request.second != nullptr ? request.second->size() : 0),
                                .count = FusedCall::pointer_to<std::int64_t>(count)};
    if (is_one_launch) {
        const std::size_t groups = divide_up(call.size, run * tiling.teams());
        const std::size_t words = groups * LookBack::most_words_per_group(tally.layout, fused.traced().operator_rounds);
        fused.launch(groups, tiling.group_size,
                     LookBackCompaction{.call = common,
                                        .is_in_place = fused.is_in_place(),
                                        .words = TaggedWords::allocate(device, words)});
    } else {
        const Runs shares =
            divide_into_runs(call.size, tiling, run, fused.most_groups_in_passes(tiling, tally.layout.size));
        const TwoPassCompaction kernel{
            .call = common,
            .share = as_index(shares.length),
            .tallies = FusedCall::pointer_to(
                allocate_scratch(device, shares.groups * tiling.teams(), tally.layout.size), tally.layout),
            .is_second = fused.parameter(0)};
        fused.launch_in_passes(shares, tiling, kernel.is_second, kernel);
    }
    return count;
}

}  // namespace kiln::detail
