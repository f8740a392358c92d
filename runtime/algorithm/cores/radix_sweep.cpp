// Onesweep (Adinets and Merrill): a pass reads and writes each key once. A group sorts its tile by the digit in shared
// memory, and learns by look-back, for each value of the digit, how many such keys came before.
#include "runtime/algorithm/cores/radix_tile.hpp"
#include "runtime/algorithm/group/tagged_words.hpp"

#include <kiln/algorithm/scan.hpp>

namespace kiln::detail {
namespace {

constexpr int lanes = 32;
using Mask = Value<std::uint32_t>;

struct SweepKernel {
    /// What a work-item has of the digit's value that is its number.
    struct Bin {
        Value<int> count, start;
    };

    void operator()() const {
        const Team team({.group_size = static_cast<unsigned>(tile.group_size), .width = lanes});
        const int teams = static_cast<int>(team.tiling.teams());
        // As many as fit without spilling registers. Payloads take more of those.
        record::ask_for_resident_groups((tile.values ? 512 : 768) / team.tiling.group_size);
        const Value<int> id = cast<int>(local_id());
        const SharedPointer<int> counters = shared<int>(std::size_t{team.tiling.teams()} * digit_values + lanes);
        const SharedPointer<int> own_counters = counters + team.id * digit_values;
        for (int k = 0; k < digit_values; k += lanes) own_counters[k + team.lane] = 0;
        if_(id < lanes, [&] { counters[teams * digit_values + id] = 0; });
        const Index group = words.ticket.take(team), first = offset.value + group * tile.size();
        const Value<int> count = cast<int>(min(size - first, tile.size()));
        const Value<int> first_slot = team.id * (lanes * tile.items) + team.lane;

        const Items keys = tile.load_keys(first, {first_slot, lanes}, count);
        for (const AnyValue& key : keys) atomic_add(own_counters[tile.digit_of(key)], 1, Order::relaxed, Scope::group);
        barrier();
        const Bin bin = start_counters(team, id, counters, group);
        barrier();

        // They arrive while the keys are ranked. Loaded with the keys, or just before the look-back, they cost 5% more.
        const Items payloads = tile.load_payloads(first, {first_slot, lanes}, count);
        const AnyPointer stage = tile.make_stage(), staged_keys = stage.as_array_of(tile.digits.type);
        Packed slots(RadixTile::slot_bits, keys.size());
        for (std::size_t k = 0; k < keys.size(); ++k) {
            const Value<int> slot = rank(team, own_counters, tile.digit_of(keys[k]));
            staged_keys[slot] = keys[k];
            slots.add(k, slot);
        }
        const AnyPointer shifts = AnyPointer::shared(digit_values, tile.shift_type);
        if_(id < digit_values, [&] { shifts[id] = {tile.shift_type, look_back(id, group, bin.count) - bin.start}; });
        barrier();
        tile.write_out(first, count, stage, shifts, payloads, slots);
    }

    /// Publishes the tile's counts, and turns each counter into the slot of its team's first key with that digit.
    Bin start_counters(const Team& team, const Value<int>& id, const SharedPointer<int>& counters,
                       const Index& group) const {
        const int teams = static_cast<int>(team.tiling.teams());
        const SharedPointer<int> row_totals = shared<int>(digit_values / lanes);
        std::vector<Value<int>> before_team(team.tiling.teams());
        Bin bin;
        if_(team.id < digit_values / lanes, [&] {
            for (int other = 0; other < teams; ++other) {
                before_team[static_cast<std::size_t>(other)] = bin.count;
                bin.count += counters[other * digit_values + id];
            }
            publish(id, group, bin.count, group == 0);
            Value<int> through = bin.count;
            for (int distance = 1; distance < lanes; distance *= 2)
                through += select(team.lane >= distance, subgroup_shuffle(through, team.lane - distance), 0);
            if_(team.lane == lanes - 1, [&] { row_totals[team.id] = through; });
            bin.start = through - bin.count;
        });
        barrier();
        if_(team.id < digit_values / lanes, [&] {
            for (int row = 0; row + 1 < digit_values / lanes; ++row)
                bin.start += select(row < team.id, row_totals[row], 0);
            for (int other = 0; other < teams; ++other)
                counters[other * digit_values + id] = bin.start + before_team[static_cast<std::size_t>(other)];
        });
        return bin;
    }

    /// The lanes with one digit take consecutive slots, in order. The last of them claims all.
    static Value<int> rank(const Team& team, const SharedPointer<int>& counters, const Value<int>& digit) {
        const Mask peers = subgroup_match(cast<std::uint8_t>(digit));
        const Value<int> last = lanes - 1 - countl_zero(peers), through = popcount(peers << (lanes - 1 - team.lane));
        // The others add to a spare counter after the last team's, since a branch would keep the items from
        // overlapping.
        const Value<int> spare = (static_cast<int>(team.tiling.teams()) - team.id) * digit_values + team.lane;
        const Value<int> first =
            atomic_add(counters[select(team.lane == last, digit, spare)], through, Order::relaxed, Scope::group);
        return subgroup_shuffle(first, last) + through - 1;
    }

    void publish(const Value<int>& digit, const Index& group, const Mask& count, const Value<bool>& is_complete) const {
        words.publish(words[group * digit_values + digit], count, is_complete);
    }

    /// Where the tile's first key with this digit goes. The last group leaves that for the next portion's launch.
    Index look_back(const Value<int>& digit, const Index& group, const Value<int>& count) const {
        Mask before = 0U;
        Value<bool> is_done = group == 0;
        TaggedWords::Place place = words[(group - 1) * digit_values + digit];
        while_([&] { return !is_done; },
               [&] {
                   const TaggedWords::Word seen = TaggedWords::peek(place);
                   if_(words.is_there(seen), [&] {
                       before += seen.payload;
                       is_done = words.is_complete(seen);
                       place -= digit_values;
                   });
               });
        publish(digit, group, before + cast<std::uint32_t>(count), true);
        const Index start = starts[own_starts.value + digit] + before;
        if_(group == group_count() - 1, [&] { starts[next_starts.value + digit] = start + count; });
        return start - earlier_digits;
    }

    const RadixTile& tile;
    TaggedWords words;
    GlobalPointer<std::int64_t> starts;
    Index size, earlier_digits;
    LaunchParameter offset, own_starts, next_starts;
};

/// The plan's, as far as the kernel can work with it: a work-item for each value of a digit, and all in shared memory.
RadixTile tile_for(FusedCall& fused, const RadixPass& pass) {
    const Plan& plan = pass.sorting.plan;
    const CoreSizes& sizes = fused.policy().radix.sweep;
    const Capabilities& device = fused.capabilities();
    const std::size_t wanted = plan.group_size != 0 ? plan.group_size : sizes.group_size;
    const std::size_t group = std::clamp<std::size_t>(wanted / lanes * lanes, digit_values, device.max_group_size);
    const std::size_t fixed_bytes = (group / lanes * sizeof(int) + sizeof(std::int64_t)) * digit_values + 256;
    const std::size_t items = plan.items_per_work_item != 0
                                  ? plan.items_per_work_item
                                  : sizes.bytes_per_work_item / std::max(RadixTile::slot_bytes_of(pass), sizeof(int));
    return RadixTile::of(fused, pass, group,
                         std::min(items, RadixTile::most_slots(pass, device.max_shared_bytes - fixed_bytes) / group));
}

}  // namespace

bool can_sweep(const Capabilities& device) {
    return device.groups_can_cooperate && device.subgroup_size == lanes && device.max_group_size >= digit_values;
}

Span<std::int64_t> count_digits(const Sorting& sorting, const Digits& digits, const Destination& keys) {
    const std::size_t bins = digits.type.size * digit_values;
    const auto starts = scratch<std::int64_t>(2 * bins, keys.device());
    const auto counts = starts.slice(0, bins);
    std::vector<Leaf> leaves(1 + digits.type.size, {Type::u32});
    const Layout one_and_digits{leaves, leaves.size() * sizeof(std::uint32_t)};
    const auto element = [&](const Cursor& cursor) {
        const ConstantLiterals constants;
        std::vector<Operand> key(1), results{Access::operand(Mask(1U))};
        cursor.read(keys.columns.front().elements, digits.type, key);
        for (int number = 0; number < static_cast<int>(digits.type.size); ++number)
            results.push_back(
                Access::operand(Mask(digits.of({digits.type, key}, number * digit_bits) + number * digit_values)));
        cursor.yield(results);
    };
    const Plan plan{.queue = sorting.plan.queue};
    run_histogram({sorting.signature, keys.size(), one_and_digits, element, plan, sorting.where},
                  accumulation<std::uint32_t, std::int64_t>(no_initial, std::plus<>{}), destination(counts), true);
    exclusive_scan(counts, counts, std::int64_t{0}, plan, sorting.where);
    return starts;
}

void sweep(const RadixPass& pass, const Span<std::int64_t>& starts) {
    const Sorting& sorting = pass.sorting;
    const StoredCall call(pass.from.keys, sorting.signature, sorting.plan, sorting.where);
    FusedCall fused("radix sort", call, pass.to.as_outputs());
    const RadixTile tile = tile_for(fused, pass);

    // A launch takes a portion whose counts fit 32 bits, and whose words are a tenth of the keys' size at most.
    constexpr std::size_t bytes_per_group = digit_values * sizeof(std::uint64_t), fewest_groups = 8;
    const std::size_t tile_size = static_cast<std::size_t>(tile.size()), tiles = divide_up(call.size, tile_size);
    const std::size_t most_groups =
        std::min({std::max(call.size * call.type.size / 10 / bytes_per_group, fewest_groups),
                  (std::size_t{1} << 31) / tile_size, tiles});
    const SweepKernel kernel{.tile = tile,
                             .words = TaggedWords::allocate(fused.device(), most_groups * digit_values),
                             .starts = FusedCall::pointer_to<std::int64_t>(Storage::of(starts)),
                             .size = as_index(call.size),
                             .earlier_digits = as_index(pass.number * call.size),
                             .offset = fused.parameter(0),
                             .own_starts = fused.parameter(0),
                             .next_starts = fused.parameter(0)};
    std::size_t own_starts = pass.number * digit_values, next_starts = own_starts + starts.size() / 2;
    for (std::size_t first = 0; first < tiles; first += most_groups) {
        fused.set(kernel.offset, first * tile_size);
        fused.set(kernel.own_starts, own_starts);
        fused.set(kernel.next_starts, next_starts);
        fused.launch(std::min(most_groups, tiles - first), static_cast<unsigned>(tile.group_size), kernel);
        std::swap(own_starts, next_starts);
    }
}

}  // namespace kiln::detail
