// A radix pass on a GPU that has neither subgroups nor groups that wait for each other. Each group counts the digits of
// its run, a scan tells it where they go, and it then sorts the run tile by tile.
#include "runtime/algorithm/cores/radix_tile.hpp"

#include <kiln/algorithm/scan.hpp>

namespace kiln::detail {
namespace {

/// A work-item for each value of a digit.
constexpr int work_items = digit_values;
/// A crew ranks its keys together, through a word for each value of the digit. The low half has a bit for each member
/// that has the value in this round, and the high half counts the earlier rounds' keys.
constexpr int crew_size = 16, crews = work_items / crew_size;
constexpr std::size_t counter_bytes = std::size_t{crews} * digit_values * sizeof(std::uint32_t);
constexpr std::size_t beside_stage = digit_values * sizeof(std::int64_t) + emulated_subgroup_bytes;

/// For each digit and group.
struct RunPlaces {
    Index own() const { return local_id() * group_count() + group_id(); }

    GlobalPointer<std::int64_t> places;
    Index size, run;
};

struct CountKernel {
    void operator()() const {
        // Neighbours have copies of their own, since equal digits would otherwise take turns.
        constexpr int copies = 8;
        const SharedPointer<int> counts = shared<int>(std::size_t{digit_values} * copies);
        const Value<int> id = cast<int>(local_id());
        for (int copy = 0; copy < copies; ++copy) counts[copy * work_items + id] = 0;
        barrier();
        const auto count = [&](const AnyValue& key, const Value<bool>& is_there) {
            if_(is_there, [&] {
                atomic_add(counts[digits.of(key, cast<int>(shift)) * copies + (id & (copies - 1))], 1, Order::relaxed,
                           Scope::group);
            });
        };
        const Index begin = group_id() * runs.run;
        Team(tiling).walk_alone(traced.reader(), traced.type, begin, min(begin + runs.run, runs.size), count);
        barrier();
        Value<int> total = 0;
        for (int copy = 0; copy < copies; ++copy) total += counts[id * copies + ((id + copy) & (copies - 1))];
        runs.places[runs.own()] = total;
    }

    const TracedCall& traced;
    const Digits& digits;
    Tiling tiling;
    RunPlaces runs;
    Index shift;
};

struct TileKernel {
    using Word = Value<std::uint32_t>;

    void operator()() const {
        const Team group({.group_size = work_items, .width = work_items, .is_emulated = true});
        const Value<int> id = group.lane, crew = id >> std::countr_zero(unsigned{crew_size}),
                         member = id & (crew_size - 1);
        // The keys take the counters' place once they have their slots.
        const AnyPointer stage = tile.make_stage(counter_bytes),
                         shifts = AnyPointer::shared(digit_values, tile.shift_type);
        const auto counters = stage.as_pointer<AddrSpace::Shared, std::uint32_t>(),
                   own = counters + crew * digit_values;
        const Value<int> first_slot = crew * (crew_size * tile.items) + member;

        Index next_place = runs.places[runs.own()];
        const Index begin = group_id() * runs.run, end = min(begin + runs.run, runs.size);
        for (const Index first : range(begin, end, tile.size())) {
            const Value<int> count = cast<int>(min(end - first, tile.size()));
            const Items keys = tile.load_keys(first, {first_slot, crew_size}, count);
            for (int other = 0; other < crews; ++other) counters[other * digit_values + id] = 0U;
            barrier();
            Packed slots(RadixTile::slot_bits, keys.size());
            for (std::size_t k = 0; k < keys.size(); ++k) slots.add(k, rank(own + tile.digit_of(keys[k]), member));
            const Items payloads = tile.load_payloads(first, {first_slot, crew_size}, count);
            barrier();

            const auto [start, total] = start_counters(group, counters);
            shifts[id] = {tile.shift_type, next_place - start};
            next_place += total;
            barrier();
            for (std::size_t k = 0; k < keys.size(); ++k) slots.add(k, cast<int>(+own[tile.digit_of(keys[k])]));
            barrier();
            for (std::size_t k = 0; k < keys.size(); ++k) stage.as_array_of(tile.digits.type)[slots[k]] = keys[k];
            barrier();
            tile.write_out(first, count, stage, shifts, payloads, slots);
            barrier();
        }
    }

    /// Among the crew's keys with this digit. The sums commute, so the next round may begin before all have ended this.
    static Value<int> rank(const SharedPointer<std::uint32_t>& word, const Value<int>& member) {
        const Word bit = 1U << member;
        atomic_add(*word, bit, Order::relaxed, Scope::group);
        barrier();
        const Word seen = *word;
        barrier();
        atomic_add(*word, (1U << crew_size) - bit, Order::relaxed, Scope::group);
        return cast<int>(seen >> crew_size) + popcount(seen & (bit - 1U));
    }

    /// Turns each counter into the slot of its crew's first key with that digit. Returns the first slot and the number
    /// of keys of the work-item's own digit.
    static std::pair<Value<int>, Value<int>> start_counters(const Team& group,
                                                            const SharedPointer<std::uint32_t>& counters) {
        const auto counter = [&](int crew) { return counters + (crew * digit_values + group.lane); };
        Value<int> total = 0;
        for (int crew = 0; crew < crews; ++crew) total += cast<int>(*counter(crew) >> crew_size);
        Value<int> through = total;
        for (int distance = 1; distance < work_items; distance *= 2)
            through += select(group.lane >= distance, subgroup_shuffle(through, group.lane - distance), 0);
        Word slot = through - total;
        for (int crew = 0; crew < crews; ++crew) {
            const Word keys = *counter(crew) >> crew_size;
            *counter(crew) = slot;
            slot += keys;
        }
        return {through - total, total};
    }

    const RadixTile& tile;
    RunPlaces runs;
};

}  // namespace

bool can_sort_tiles(const Capabilities& device) {
    return std::min(device.max_group_size, device.max_group_extent[0]) >= work_items &&
           device.max_shared_bytes >= counter_bytes + beside_stage;
}

void sort_tiles_of_runs(const RadixPass& pass) {
    const Sorting& sorting = pass.sorting;
    const Plan plan{.options = sorting.plan.options, .queue = sorting.plan.queue};
    const StoredCall call(pass.from.keys, sorting.signature, plan, sorting.where);
    const Device device = pass.from.keys.device();
    const CoreSizes& sizes = policy_for(device).radix.runs;
    const std::size_t room = backend_of(device).capabilities_for_algorithms().max_shared_bytes - beside_stage,
                      slot_bytes = RadixTile::slot_bytes_of(pass);
    const std::size_t wanted = sorting.plan.items_per_work_item != 0
                                   ? sorting.plan.items_per_work_item
                                   : sizes.bytes_per_work_item / std::max(slot_bytes, sizeof(int));
    const auto items = static_cast<unsigned>(std::min(wanted, RadixTile::most_slots(pass, room) / work_items));
    // A run's counts must fit an `int`.
    const Runs runs = divide_into_runs(call.size, {.group_size = work_items, .width = work_items, .rows = items},
                                       sizes.run_bytes / call.type.size, std::max(sizes.most_groups, call.size >> 30));
    const auto places = scratch<std::int64_t>(digit_values * runs.groups, device);
    const auto run_places = [&] {
        return RunPlaces{FusedCall::pointer_to<std::int64_t>(Storage::of(places)), as_index(call.size),
                         as_index(runs.length)};
    };
    {
        FusedCall fused("radix sort's count", call, {Writes::after_all_reads});
        constexpr CoreSizes counting{.group_size = work_items, .bytes_per_work_item = 64};
        Tiling tiling = fused.tiling_for(counting, {.run_alignment = work_items});
        tiling.width = work_items;
        tiling.is_emulated = true;
        fused.launch(runs.groups, work_items,
                     CountKernel{.traced = fused.traced(),
                                 .digits = pass.digits,
                                 .tiling = tiling,
                                 .runs = run_places(),
                                 .shift = as_index(pass.number * digit_bits)});
    }
    exclusive_scan(places, places, std::int64_t{0}, plan, sorting.where);
    FusedCall fused("radix sort", call, pass.to.as_outputs());
    const RadixTile tile = RadixTile::of(fused, pass, work_items, items);
    fused.launch(runs.groups, work_items, TileKernel{.tile = tile, .runs = run_places()});
}

}  // namespace kiln::detail
