// A team packs what it keeps of a run into shared memory, learns how much is kept before it, and copies it out.
#pragma once

#include "runtime/algorithm/cores/traced_call.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// A *tally* tells of some elements how many are kept, and with an accumulation the total from the last of those on.
class TallyType {
public:
    TallyType(std::size_t size, const Accumulation* accumulation)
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
    TallyType(const TallyType&) = delete;
    TallyType& operator=(const TallyType&) = delete;
    ~TallyType() = default;

    Layout layout{};

private:
    std::vector<Leaf> leaves_;
};

inline AnyValue tally_of(const Layout& type, const Value<bool>& is_kept, std::span<const Operand> total) {
    std::vector<Operand> leaves{Access::operand(is_kept)};
    leaves.insert(leaves.end(), total.begin(), total.end());
    for (std::size_t k = 0; k < leaves.size(); ++k)
        leaves[k] = {record::copy(leaves[k], type.leaves[k].type), type.leaves[k].type};
    return {type, std::move(leaves)};
}

inline Combiner define_tally_operator(const Layout& type, const Combiner* on_totals) {
    const Routine routine = record::define([&] {
        const auto parameter = [&] {
            std::vector<Operand> leaves(type.leaves.size());
            record::function_parameters(type, leaves);
            return AnyValue(type, std::move(leaves));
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
    return {routine, &type, false, on_totals != nullptr ? on_totals->summation : Summation::in_a_row};
}

/// What both kernels are given.
struct CompactionCall {
    enum class Second : std::uint8_t { nothing, rejects, totals };

    bool has_totals() const { return second_kind == Second::totals; }
    bool has_rejects() const { return second_kind == Second::rejects; }
    Combiner define_operator() const { return define_tally_operator(tally_type, has_totals() ? &traced.op : nullptr); }

    const TracedCall& traced;
    const Layout& tally_type;
    Tiling tiling;
    std::int64_t run;
    bool packs_in_registers, compares_neighbours, only_moves;
    Columns kept;
    Second second_kind;
    /// It has no columns where there is nothing to write.
    Writer second;
    Index size, kept_room, second_room;
    GlobalPointer<std::int64_t> count;
};

/// One team's work.
class Compactor {
public:
    Compactor(const CompactionCall& call, const Team& team, const Combiner& op)
        : call_(call), team_(team), op_(op), slots_(call.run + (call.packs_in_registers ? call.tiling.width : 0)),
          first_slot_(team.id * static_cast<int>(slots_)), kept_(shared_slots(call.kept.type())),
          second_(shared_slots(call.has_totals() ? call.traced.op.type() : call.second.array.type())), own_(op),
          rows_(op) {
        const std::size_t written =
            call.kept.type().leaves.size() + (call.has_rejects() ? second_.type().leaves.size() : 0);
        const std::size_t last = call.has_totals() ? call.traced.op.type().leaves.size() : 0;
        first_test_leaf_ = written;
        test_type_ = {call.traced.type.leaves.subspan(written, call.traced.type.leaves.size() - written - last), 0};
    }

    const Total& tally() const { return own_; }

    void pack_run(const Index& begin, const Index& end) {
        AnyValue previous(test_type_);
        if (call_.compares_neighbours)
            if_((begin > 0) & (begin < end), [&] { previous = test_of(call_.traced.peek(begin - 1)); });
        const Reader reader = call_.traced.reader();
        const std::size_t pack = call_.tiling.pack;
        const auto take_row = [&](std::span<const AnyValue> items, const Lanes& lanes,
                                  const Value<bool>& starts_array) {
            pack_row(items, decide(items, lanes, previous, starts_array), lanes);
        };
        team_.walk(
            begin, end,
            [&](const Index& first) {
                const Items items = reader(team_.packs_of_tile(first), call_.tiling.pack);
                for (std::size_t k = 0; k < items.size(); k += pack)
                    take_row(std::span(items).subspan(k, pack), team_.all_lanes(),
                             k == 0 ? first == 0 : Value<bool>(false));
            },
            [&](const Index& first, const Lanes& lanes) {
                const AnyValue item = team_.read_row(reader, call_.traced.type, first, lanes);
                take_row({&item, 1}, lanes, first == 0);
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
        const Index moved = call_.only_moves ? select((first == begin) & (count == seen_), 0, count) : count;
        copy_out(kept_, 0, moved, first, call_.kept_room,
                 [&](const Index& i, const AnyValue& x) { call_.kept.store(i, x); });
        if (call_.second_kind == CompactionCall::Second::nothing) return;
        const auto write_second = [&](const Index& i, const AnyValue& x) { call_.second.write(i, x); };
        if (call_.has_rejects()) {
            copy_out(second_, 0, seen_ - count, begin - first, call_.second_room, write_second);
            return;
        }
        // Slot k has the total of the run that ends before kept element k. The first such run began in an earlier team.
        copy_out(second_, 1, count, first - 1, call_.second_room, write_second);
        if_((team_.lane == 0) & (count > 0) & is_below(first - 1, call_.second_room), [&] {
            AnyValue total = total_of(before.value);
            if_(!keeps_first_, [&] { total = call_.traced.op(total, second_.load(first_slot_)); });
            write_second(first - 1, total);
        });
    }

    void write_result(Total all) const {
        all.append(own_);
        const Index count = all.value.as<std::int64_t>();
        *call_.count = count;
        if (call_.has_totals())
            if_(count <= call_.second_room, [&] { call_.second.write(count - 1, total_of(all.value)); });
    }

private:
    Columns shared_slots(const Layout& type) const {
        return Columns::shared(static_cast<std::size_t>(slots_) * call_.tiling.teams(), type);
    }

    AnyValue test_of(const AnyValue& item) const { return item.part(first_test_leaf_, test_type_); }
    AnyValue total_of(const AnyValue& tally) const { return tally.part(1, call_.traced.op.type()); }

    // The shuffle rotates, so lane 0 receives the row's last key, which is what it needs for the next row.
    std::vector<Value<bool>> decide(std::span<const AnyValue> items, const Lanes& lanes, AnyValue& previous,
                                    const Value<bool>& starts_array) const {
        std::vector<Value<bool>> keeps(items.size());
        if (!call_.compares_neighbours) {
            for (std::size_t k = 0; k < items.size(); ++k) keeps[k] = test_of(items[k]).as<bool>();
            return keeps;
        }
        const AnyValue rotated = team_.from_lane(test_of(items.back()), team_.lane - 1);
        if_(team_.lane > 0, [&] { previous = rotated; });
        if_(lanes.id < lanes.count, [&] {
            keeps.front() =
                (starts_array & (team_.lane == 0)) != 0 || !call_.traced.holds(previous, test_of(items.front()));
            for (std::size_t k = 1; k < items.size(); ++k)
                keeps[k] = !call_.traced.holds(test_of(items[k - 1]), test_of(items[k]));
        });
        previous = rotated;
        return keeps;
    }

    void pack_row(std::span<const AnyValue> items, const std::vector<Value<bool>>& keeps, const Lanes& lanes) {
        Items tallies;
        for (std::size_t k = 0; k < items.size(); ++k)
            tallies.push_back(tally_of(call_.tally_type, keeps[k],
                                       items[k].leaves().subspan(first_test_leaf_ + test_type_.leaves.size())));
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
            if (call_.has_totals()) put(slots, second_, total_of(before.value));
            if (call_.has_rejects())
                put(slots_for(!keeps[k], has_element, seen_ + team_.lane * pack + static_cast<int>(k) - rank,
                              seen_ - row_rank),
                    second_, items[k].part(kept_.type().leaves.size(), second_.type()));
        }
        const AnyValue row = team_.from_lane(through, lanes.count - 1);
        if (op_.needs_blocks()) {
            rows_.append(row);
            own_ = rows_.total();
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
        if (!call_.packs_in_registers) return {is_chosen & has_element, first_slot_ + rank, 0};
        const int width = static_cast<int>(call_.tiling.width);
        const Value<int> in_row = select(has_element, rank - row_rank, width);
        Value<int> source = 0;
        for (int step = width / 2; step > 0; step /= 2)
            source += select(subgroup_shuffle(in_row, source + step) <= team_.lane, step, 0);
        return {true, first_slot_ + row_rank + team_.lane, source};
    }

    void put(const Slots& slots, const Columns& array, const AnyValue& item) const {
        if (call_.packs_in_registers) array.store(slots.slot, item.shuffled_from(slots.source));
        else if_(slots.is_chosen, [&] { array.store(slots.slot, item); });
    }

    const CompactionCall& call_;
    const Team& team_;
    const Combiner& op_;
    std::int64_t slots_;
    Value<int> first_slot_;
    Columns kept_, second_;
    std::size_t first_test_leaf_ = 0;
    Layout test_type_{};
    Total own_;
    /// Kept up only if the operator needs blocks.
    LongTotal rows_;
    Value<int> seen_ = 0;
    /// In lane 0.
    Value<bool> keeps_first_ = false;
};

}  // namespace kiln::detail
