// Each team packs what it keeps of its run into shared memory, learns how much is kept before it, and copies it out.
#include "runtime/algorithm/group/look_back.hpp"
#include "runtime/algorithm/group/team_scan.hpp"
#include "runtime/algorithm/spreader.hpp"
#include "runtime/core/workspace.hpp"

#include <kiln/algorithm/cores.hpp>

namespace kiln::detail {
namespace {

constexpr Layout no_leaves{};

/// Of a stretch of elements: how many are kept, and with an accumulation the total from the last of those on.
class Tally {
public:
    Tally(std::size_t size, const Accumulation* accumulation)
        : leaves_{{size < std::size_t{1} << 31 ? Type::i32 : Type::i64}} {
        constexpr std::uint32_t count_bytes = 8;
        layout.size = count_bytes;
        if (accumulation != nullptr) {
            for (const Leaf& leaf : accumulation->type.leaves)
                leaves_.push_back({leaf.type, leaf.offset + count_bytes});
            layout.size += round_up(accumulation->type.size, count_bytes);
        }
        layout.leaves = leaves_;
    }
    Tally(const Tally&) = delete;
    Tally& operator=(const Tally&) = delete;
    ~Tally() = default;

    AnyValue of(const Value<bool>& is_kept, std::span<const Operand> total) const {
        std::vector<Operand> leaves{Access::operand(is_kept)};
        leaves.insert(leaves.end(), total.begin(), total.end());
        for (std::size_t k = 0; k < leaves.size(); ++k)
            leaves[k] = {record::copy(leaves[k], leaves_[k].type), leaves_[k].type};
        return {layout, std::move(leaves)};
    }

    Combiner define_operator(const Combiner* on_totals) const {
        const Routine routine = record::define([&] {
            const auto parameter = [&] {
                std::vector<Operand> leaves(leaves_.size());
                record::function_parameters(layout, leaves);
                return AnyValue(layout, std::move(leaves));
            };
            const AnyValue left = parameter(), right = parameter();
            if (on_totals != nullptr) {
                AnyValue total = right.part(1, on_totals->type());
                if_(!right.as<bool>(), [&] { total = (*on_totals)(left.part(1, total.type()), total); });
            }
            std::vector<Operand> sum(right.leaves().begin(), right.leaves().end());
            sum[0] = {record::compute(Op::add, sum[0].type, {}, left.leaves()[0], sum[0]), sum[0].type};
            record::yield(sum);
        });
        if (on_totals == nullptr) return {routine, &layout};
        return {routine, &layout, false, on_totals->needs_blocks, on_totals->has_few_blocks};
    }

    Layout layout{};

private:
    std::vector<Leaf> leaves_;
};

/// Where groups cannot wait for each other, the kernel is launched once for each of these.
enum class Pass : std::uint8_t { tally_groups, scan_tallies, write };

struct Job {
    FusedCall& fused;
    const Compaction& request;
    const Layout& element;
    const Tally& tally;
    Tiling tiling;
    std::int64_t run;
    bool is_one_launch, is_in_place;
    Columns kept;
    /// The totals or the rejects. It has no columns where neither is asked for.
    Writer second;
    FusedCall::Parameter size, kept_room, second_room, epoch, pass;
    GlobalPointer<std::uint32_t> ticket;
    GlobalPointer<std::int64_t> result;
    /// The look-back's words, or a tally for each group.
    AnyPointer exchange;

    bool has_totals() const { return request.accumulation != nullptr; }
    bool has_rejects() const { return request.second != nullptr && !has_totals(); }
};

/// One team's work.
class Compactor {
public:
    Compactor(const Job& job, const Team& team, const Combiner& op)
        : job_(job), team_(team), op_(op),
          packs_in_registers_(job.fused.device().architecture == Architecture::simd_cpu && job.tiling.width > 1),
          slots_(job.run + (packs_in_registers_ ? job.tiling.width : 0)),
          first_slot_(team.id * static_cast<int>(slots_)), kept_(shared_slots(job.kept.type())),
          second_(shared_slots(job.has_totals() ? job.fused.op().type() : job.second.array.type())), own_(op) {
        if (op.needs_blocks) rows_.emplace(op);
        const std::size_t written =
            job.kept.type().leaves.size() + (job.has_rejects() ? second_.type().leaves.size() : 0);
        const std::size_t last = job.has_totals() ? job.fused.op().type().leaves.size() : 0;
        first_test_leaf_ = written;
        test_type_ = {job.element.leaves.subspan(written, job.element.leaves.size() - written - last), 0};
    }

    const Total& tally() const { return own_; }

    void pack_run(const Index& begin, const Index& end) {
        AnyValue previous(test_type_);
        if (job_.request.define_equality)
            if_((begin > 0) & (begin < end), [&] { previous = test_of(job_.fused.peek(begin - 1)); });
        const Reader reader = job_.fused.reader();
        const std::size_t pack = job_.tiling.pack;
        Value<bool> starts_array = begin == 0;
        const auto take_row = [&](std::span<const AnyValue> items, const Lanes& lanes) {
            pack_row(items, decide(items, lanes, previous, starts_array), lanes);
            starts_array = false;
        };
        team_.walk(
            begin, end,
            [&](const Index& first) {
                const Items items = reader(team_.packs_of_tile(first), job_.tiling.pack);
                for (std::size_t k = 0; k < items.size(); k += pack)
                    take_row(std::span(items).subspan(k, pack), team_.all_lanes());
            },
            [&](const Index& first, const Lanes& lanes) {
                const AnyValue item = team_.read_row(reader, job_.element, first, lanes);
                take_row({&item, 1}, lanes);
            });
    }

    /// `claim` is given each stretch of an output before it is written.
    void write_out(const Index& begin, const Total& before,
                   FunctionRef<void(const Index& first, const Index& end)> claim) const {
        const Index first = before.value.as<std::int64_t>(), count = own_.value.as<std::int64_t>();
        const auto copy_out = [&](const Columns& from, const Index& skipped, const Index& end, const Index& offset,
                                  const Index& room, FunctionRef<void(const Index&, const AnyValue&)> write) {
            claim(offset + skipped, offset + end);
            team_.walk_rows(skipped, min(end, room - offset), [&](const Index& row, const Lanes& lanes) {
                if_(lanes.id < lanes.count,
                    [&] { write(offset + row + lanes.id, from.load(first_slot_ + row + lanes.id)); });
            });
        };
        // A run that stays where it is must not be written: the next group may still be reading its last element.
        const Index moved = job_.request.only_moves ? select((first == begin) & (count == seen_), 0, count) : count;
        copy_out(kept_, 0, moved, first, job_.kept_room.value,
                 [&](const Index& i, const AnyValue& x) { job_.kept.store(i, x); });
        if (job_.request.second == nullptr) return;
        const auto write_second = [&](const Index& i, const AnyValue& x) { job_.second.write(i, x); };
        if (job_.has_rejects()) {
            copy_out(second_, 0, seen_ - count, begin - first, job_.second_room.value, write_second);
            return;
        }
        // Slot k has the total of the run that ends before kept element k. The first such run began in an earlier team.
        copy_out(second_, 1, count, first - 1, job_.second_room.value, write_second);
        if_((team_.lane == 0) & (count > 0) & is_below(first - 1, job_.second_room.value), [&] {
            AnyValue total = total_of(before.value);
            if_(!keeps_first_, [&] { total = job_.fused.op()(total, second_.load(first_slot_)); });
            write_second(first - 1, total);
        });
    }

    void write_result(Total all) const {
        all.append(own_);
        const Index count = all.value.as<std::int64_t>();
        *job_.result = count;
        if (job_.has_totals())
            if_(count <= job_.second_room.value, [&] { job_.second.write(count - 1, total_of(all.value)); });
    }

private:
    Columns shared_slots(const Layout& type) const {
        return Columns::shared(static_cast<std::size_t>(slots_) * job_.tiling.teams(), type);
    }

    AnyValue test_of(const AnyValue& item) const { return item.part(first_test_leaf_, test_type_); }
    AnyValue total_of(const AnyValue& tally) const { return tally.part(1, job_.fused.op().type()); }

    // The shuffle rotates, so lane 0 receives the row's last key, which is what it needs for the next row.
    std::vector<Value<bool>> decide(std::span<const AnyValue> items, const Lanes& lanes, AnyValue& previous,
                                    const Value<bool>& starts_array) const {
        std::vector<Value<bool>> keeps(items.size());
        if (!job_.request.define_equality) {
            for (std::size_t k = 0; k < items.size(); ++k) keeps[k] = test_of(items[k]).as<bool>();
            return keeps;
        }
        const AnyValue rotated = team_.from_lane(test_of(items.back()), team_.lane - 1);
        if_(team_.lane > 0, [&] { previous = rotated; });
        if_(lanes.id < lanes.count, [&] {
            keeps.front() =
                (starts_array & (team_.lane == 0)) != 0 || !job_.fused.holds(previous, test_of(items.front()));
            for (std::size_t k = 1; k < items.size(); ++k)
                keeps[k] = !job_.fused.holds(test_of(items[k - 1]), test_of(items[k]));
        });
        previous = rotated;
        return keeps;
    }

    void pack_row(std::span<const AnyValue> items, const std::vector<Value<bool>>& keeps, const Lanes& lanes) {
        Items tallies;
        for (std::size_t k = 0; k < items.size(); ++k)
            tallies.push_back(
                job_.tally.of(keeps[k], items[k].leaves().subspan(first_test_leaf_ + test_type_.leaves.size())));
        const Value<bool> has_element = lanes.id < lanes.count;
        AnyValue through = tallies.front();
        for (const AnyValue& tally : std::span(tallies).subspan(1)) through = op_(through, tally);
        scan_across_lanes(through, op_, lanes);

        Total before = own_;
        const AnyValue earlier_lanes = team_.from_lane(through, team_.lane - 1);
        if_((team_.lane > 0) & has_element, [&] { before.append(earlier_lanes); });
        keeps_first_ |= keeps.front() & !before.exists;
        const Value<int> pack = static_cast<int>(items.size());
        for (std::size_t k = 0; k < items.size(); ++k) {
            if (k > 0) before.append(tallies[k - 1]);
            const Value<int> rank = before.value.as<int>(), row_rank = own_.value.as<int>();
            const Slots slots = slots_for(keeps[k], has_element, rank, row_rank);
            put(slots, kept_, items[k].part(0, kept_.type()));
            if (job_.has_totals()) put(slots, second_, total_of(before.value));
            if (job_.has_rejects())
                put(slots_for(!keeps[k], has_element, seen_ + team_.lane * pack + static_cast<int>(k) - rank,
                              seen_ - row_rank),
                    second_, items[k].part(kept_.type().leaves.size(), second_.type()));
        }
        const AnyValue row = team_.from_lane(through, lanes.count - 1);
        if (rows_) {
            rows_->append(row);
            own_ = rows_->total();
        } else {
            own_.append(row);
        }
        seen_ += lanes.count * pack;
    }

    /// Lanes that are chosen store at `slot`. Packed in registers, every lane stores what `source` has.
    struct Slots {
        Value<bool> is_chosen;
        Value<int> slot, source;
    };

    // A CPU's scatter is slow, so there the chosen lanes move to the front, and the whole row is stored. Of the lanes
    // with one rank, the last is the chosen one.
    Slots slots_for(const Value<bool>& is_chosen, const Value<bool>& has_element, const Value<int>& rank,
                    const Value<int>& row_rank) const {
        if (!packs_in_registers_) return {is_chosen & has_element, first_slot_ + rank, 0};
        const int width = static_cast<int>(job_.tiling.width);
        const Value<int> in_row = select(has_element, rank - row_rank, width);
        Value<int> source = 0;
        for (int step = width / 2; step > 0; step /= 2)
            source += select(subgroup_shuffle(in_row, source + step) <= team_.lane, step, 0);
        return {true, first_slot_ + row_rank + team_.lane, source};
    }

    void put(const Slots& slots, const Columns& array, const AnyValue& item) const {
        if (packs_in_registers_) array.store(slots.slot, item.shuffled_from(slots.source));
        else if_(slots.is_chosen, [&] { array.store(slots.slot, item); });
    }

    const Job& job_;
    const Team& team_;
    const Combiner& op_;
    bool packs_in_registers_;
    std::int64_t slots_;
    Value<int> first_slot_;
    Columns kept_, second_;
    std::size_t first_test_leaf_ = 0;
    Layout test_type_{};
    Total own_;
    std::optional<LongTotal> rows_;
    Value<int> seen_ = 0;
    /// In lane 0.
    Value<bool> keeps_first_ = false;
};

void compaction_kernel(const Job& job) {
    const Team team(job.tiling);
    const Combiner op = job.tally.define_operator(job.has_totals() ? &job.fused.op() : nullptr);
    const auto is_pass = [&](Pass pass) { return job.pass.value == static_cast<std::int64_t>(pass); };
    const std::int64_t group_run = job.run * job.tiling.teams();
    if (!job.is_one_launch) {
        if_(is_pass(Pass::scan_tallies) & (team.id == 0), [&] {
            const Team rows(job.tiling.without_packs().with_one_row());
            const Writer in_place{job.exchange};
            TeamScan(rows, op, ScanKind::inclusive, in_place)
                .scan_run(reader_of(job.exchange), 0, (job.size.value + group_run - 1) / group_run, Total(op));
        });
    }
    const Index group = job.is_one_launch ? team.take_ticket(job.ticket) : group_id();
    const Index size = job.is_one_launch ? job.size.value : select(is_pass(Pass::scan_tallies), 0, job.size.value);
    const Index begin = team.global_id(group) * job.run, end = min(begin + job.run, size);

    Compactor compactor(job, team, op);
    compactor.pack_run(begin, end);
    if (team.is_alone_in_group()) barrier();
    const auto look_back = [&] {
        return LookBack(team, op, job.exchange.as_pointer<AddrSpace::Global, std::uint64_t>(), job.epoch.value,
                        job.is_in_place ? Order::release : Order::relaxed);
    };
    const auto before_group = [&](const AnyValue& of_group) {
        if (job.is_one_launch) return look_back().exchange(group, of_group, Total(op));
        AnyValue earlier(op.type());
        if_(is_pass(Pass::tally_groups) & (team.lane == 0), [&] { job.exchange[group] = of_group; });
        if_(is_pass(Pass::write) & (group > 0), [&] { earlier = job.exchange[group - 1]; });
        return earlier;
    };
    const Total before = total_before_team(team, op, compactor.tally().value,
                                           team.busy_teams(group * group_run, size, job.run), group > 0, before_group);
    // An element is read by its own group, and as a neighbour by that of the next one. Each publishes after its reads.
    const auto wait_for_readers = [&](const Index& first, const Index& last_reader) {
        if (!job.is_in_place) return;
        for (const Index reader : range(first / group_run, min(last_reader / group_run + 1, group)))
            look_back().wait_for(reader);
    };
    if_(is_pass(Pass::write) & (begin < end), [&] {
        compactor.write_out(begin, before, wait_for_readers);
        if_((end == size) & (team.lane == 0), [&] { compactor.write_result(before); });
    });
}

std::size_t launch_compaction(const AlgorithmCall& call, const Compaction& request) {
    // A group cannot wait for a later one, so the neighbour that this compares with must never be written by an earlier
    // one.
    const Writes writes = !request.define_equality || request.only_moves ? Writes::behind_look_back : Writes::anywhere;
    FusedCall fused(request.kind, call,
                    {writes, {&request.kept, request.second}, request.accumulation, request.define_equality});
    const DeviceInfo& device = fused.device();
    const Layout* second_type = request.accumulation != nullptr ? &request.accumulation->type
                                : request.second != nullptr     ? request.second->type
                                                                : nullptr;
    const std::size_t slot_bytes =
        Columns::shared_size(*request.kept.type) + (second_type != nullptr ? Columns::shared_size(*second_type) : 0);
    const CoreSizes sizes = with_shared_memory_for(
        tuning_for(request.accumulation != nullptr ? Core::reduce_by_key : Core::compact, device), slot_bytes, device);
    // On an H200, loading ahead makes a selection a tenth faster, and `reduce_by_key` a fifth slower.
    const Tiling tiling = fused.tiling_for(
        sizes, {.bytes_per_item = slot_bytes, .writes_packs = false, .loads_ahead = request.accumulation == nullptr});
    const std::size_t run = run_in_shared_memory(sizes, call.plan, tiling, slot_bytes, device);
    const std::size_t groups = divide_up(call.size, run * tiling.teams());

    const Tally tally(call.size, request.accumulation);
    const bool is_one_launch = fused.groups_cooperate(), is_in_place = is_one_launch && fused.is_in_place();
    // One team scans all the groups' tallies.
    fused.set_bounded_run_length(tiling.with_one_row(), is_one_launch ? run : SIZE_MAX);
    fused.specialise_on(run, is_one_launch, is_in_place, request.only_moves, tally.layout.leaves[0].type);
    Workspace workspace(fused.backend());
    const Workspace::Tagged exchange =
        is_one_launch
            ? workspace.tagged_words(groups * LookBack::most_words_per_group(tally.layout, fused.operator_rounds()))
            : Workspace::Tagged{workspace.partials(groups * tally.layout.size)};
    const MemoryRange result = workspace.result(sizeof(std::int64_t));
    const Job job{fused,
                  request,
                  call.type,
                  tally,
                  tiling,
                  static_cast<std::int64_t>(run),
                  is_one_launch,
                  is_in_place,
                  fused.columns_of(request.kept),
                  request.second != nullptr ? fused.writer_of(*request.second) : Writer{{no_leaves, {}}, false, {}},
                  fused.parameter(call.size),
                  fused.parameter(request.kept.size()),
                  fused.parameter(request.second != nullptr ? request.second->size() : 0),
                  fused.parameter(exchange.epoch),
                  fused.parameter(0),
                  fused.pointer_to<std::uint32_t>(workspace.ticket()),
                  fused.pointer_to<std::int64_t>(result),
                  fused.pointer_to(exchange.words, tally.layout)};
    for (const Pass pass : {Pass::tally_groups, Pass::scan_tallies, Pass::write}) {
        if (pass != Pass::write && (is_one_launch || groups == 1)) continue;
        fused.set(job.pass, static_cast<std::size_t>(pass));
        fused.launch(pass == Pass::scan_tallies ? 1 : groups, tiling, [&] { compaction_kernel(job); });
    }

    std::size_t count = 0;
    read(result, &count, 1, sizeof count);
    expect_room(request.kind, count, request.kept.size(), call.where);
    if (request.second != nullptr)
        expect_room(request.kind, job.has_totals() ? count : call.size - count, request.second->size(), call.where);
    return count;
}

}  // namespace

std::size_t run_compaction(const AlgorithmCall& call, const Compaction& request) {
    if (call.size == 0) return 0;
    if (Spreader* mpi = spreader; mpi != nullptr)
        if (const std::optional<std::size_t> count = mpi->compact(call, request)) return *count;
    return with_groups_that_fit(call.plan, [&] { return launch_compaction(call, request); });
}

}  // namespace kiln::detail
