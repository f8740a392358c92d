// Merging by the merge path (Odeh, Green, Mwassi, Shmueli and Birk): a binary search tells any stretch of the output
// which elements it gets. A group holds its tile's keys in shared memory, and works out their order there.
#include "runtime/algorithm/cores/sort.hpp"

namespace kiln::detail {
namespace {

template <class I>
using KeyAt = FunctionRef<AnyValue(const Value<I>&)>;

/// Two sorted stretches: from `begin` to `middle`, and from there to `end`.
template <class I>
struct Halves {
    Value<I> begin, middle, end;
};

/// Where the first half stands when the merge has made the outputs before `position`. Of two equals it goes first.
template <class I>
Value<I> split(const TracedCall& traced, KeyAt<I> key, const Halves<I>& halves, const Value<I>& position) {
    Value<I> low = max(halves.begin, position - (halves.end - halves.middle)), high = min(position, halves.middle);
    while_([&] { return low < high; },
           [&] {
               const Value<I> first = (low + high) >> 1;
               const Value<bool> is_later = traced.holds(key(halves.middle + (position - first) - 1), key(first));
               high = select(is_later, first, high);
               low = select(is_later, low, first + 1);
           });
    return low;
}

/// A comparison that is no order can make a pass take some elements twice and others never. The sum of a hash of their
/// places tells. Later passes then do nothing, so that the failed one's input still has them all.
struct Audit {
    static constexpr std::size_t most_passes = 64;

    /// The last pass that ran, and then each pass's surplus.
    static MemoryRange fresh_words(Device device) {
        MemoryRange words = allocate_scratch(device, 1 + most_passes, sizeof(std::uint32_t));
        const std::uint32_t zero = 0;
        fill(words, &zero, sizeof zero);
        return words;
    }

    static Audit of(const MemoryRange& words, std::size_t pass) {
        return {FusedCall::pointer_to<std::uint32_t>(words), as_index(pass)};
    }

    static Value<std::uint32_t> hash(const Index& place) {
        const Value<std::uint32_t> spread = cast<std::uint32_t>(place) * 0x9E3779B1U, mixed = spread ^ (spread >> 15);
        return mixed * (mixed + 0x85EBCA6BU);
    }

    Value<bool> may_run() const { return (pass == 0) | (atomic_load(words[pass]) == 0U); }

    /// By one work-item of each group.
    void report(const Value<bool>& has_run, const Value<std::uint32_t>& surplus) const {
        atomic_add(words[pass + 1], select(has_run, surplus, cast<std::uint32_t>(group_id() == 0)));
        if_(has_run & (group_id() == 0), [&] { atomic_store(words[0], cast<std::uint32_t>(pass)); });
    }

    Index sound_passes() const {
        const Index last = cast<std::int64_t>(+words[0]);
        return last + (words[last + 1] == 0U);
    }

    GlobalPointer<std::uint32_t> words;
    Index pass;
};

struct MergeKernel {
    using Slot = Value<int>;

    void operator()() const {
        const auto tile_size = static_cast<std::size_t>(tile());
        const Columns keys = Columns::shared(tile_size, out.type());
        const SharedPointer<int> orders = shared<int>(2 * tile_size);
        const Index first = group_id() * std::int64_t{tile()};
        const Value<bool> runs = audit ? audit->may_run() : Value<bool>(true);
        const Slot count = select(runs, cast<int>(min(size - first, tile())), 0);

        // The tile's first `from_first` keys come from `start` on, and the rest from `second_start` on.
        Index start = first, second_start = first;
        Slot from_first = count;
        if (!sorts_tiles) find_sources(first, count, start, second_start, from_first);
        const auto source = [&](const Slot& slot) {
            return select(slot < from_first, start + slot, second_start + (slot - from_first));
        };
        for_each_slot(count, [&](const Slot& slot) {
            keys.store(slot, traced.peek(source(slot)));
            if (sorts_tiles) orders[slot] = slot;
        });
        barrier();

        Slot sorted = 0;
        if (sorts_tiles) {
            Slot width = 1;
            while_([&] { return width < tile(); },
                   [&] {
                       merge_neighbours(keys, orders + sorted, orders + (tile() - sorted), width, count);
                       sorted = tile() - sorted;
                       width *= 2;
                       barrier();
                   });
        } else {
            merge(
                keys, [](const Slot& slot) { return slot; }, orders, {0, from_first, count}, own_begin(),
                own_end(count));
            barrier();
        }
        Value<std::uint32_t> surplus = 0U;
        for_each_slot(count, [&](const Slot& slot) {
            const Slot from = orders[sorted + slot];
            if (audit) surplus += Audit::hash(source(from)) - Audit::hash(first + slot);
            out.store(first + slot, keys.load(from));
            if (values) values->to.store(first + slot, values->from.load(source(from)));
        });
        if (!audit) return;
        if (tiling.group_size > 1) surplus = group_reduce(surplus, std::plus{});
        if_(own_id() == 0, [&] { audit->report(runs, surplus); });
    }

    int tile() const { return static_cast<int>(tiling.group_size) * items; }
    // On `host` a lone work-item runs as scalar code only if its id is a constant.
    Slot own_id() const { return tiling.group_size == 1 ? Slot(0) : cast<int>(local_id()); }
    Slot own_begin() const { return own_id() * items; }
    Slot own_end(const Slot& count) const { return min(own_begin() + items, count); }

    void for_each_slot(const Slot& count, FunctionRef<void(const Slot&)> body) const {
        for (const Index slot : range(own_id(), count, tiling.group_size)) body(cast<int>(slot));
    }

    void find_sources(const Index& first, const Slot& count, Index& start, Index& second_start,
                      Slot& from_first) const {
        const Index begin = first / pair_length * pair_length;
        const Halves<std::int64_t> halves{begin, min(begin + first_length, size), min(begin + pair_length, size)};
        const SharedPointer<std::int64_t> splits = shared<std::int64_t>(2);
        for_each_slot(2, [&](const Slot& side) {
            splits[side] = split<std::int64_t>(
                traced, [&](const Index& i) { return traced.peek(i); }, halves, first + side * count);
        });
        barrier();
        start = splits[0];
        second_start = halves.middle + (first - start);
        // The limits keep the accesses in bounds even if the comparison is no order.
        from_first = cast<int>(
            clamp(splits[1] - start, max(count - (halves.end - second_start), 0), min(halves.middle - start, count)));
    }

    void merge_neighbours(const Columns& keys, const SharedPointer<int>& from, const SharedPointer<int>& to,
                          const Slot& width, const Slot& count) const {
        Slot position = own_begin();
        while_([&] { return position < own_end(count); },
               [&] {
                   const Slot begin = position & -(2 * width);
                   const Halves<int> halves{begin, min(begin + width, count), min(begin + 2 * width, count)};
                   const Slot stop = min(halves.end, own_end(count));
                   merge(keys, [&](const Slot& slot) -> Slot { return from[slot]; }, to, halves, position, stop);
                   position = stop;
               });
    }

    /// Writes which slot has the key for each output from `begin` up to `end`.
    void merge(const Columns& keys, FunctionRef<Slot(const Slot&)> slot_at, const SharedPointer<int>& order,
               const Halves<int>& halves, const Slot& begin, const Slot& end) const {
        if_(begin < end, [&] {
            const auto key = [&](const Slot& position) { return keys.load(slot_at(position)); };
            Slot left = split<int>(traced, key, halves, begin), right = halves.middle + (begin - left);
            for (const Index position : range(begin, end)) {
                const Slot first = slot_at(min(left, halves.end - 1)), second = slot_at(min(right, halves.end - 1));
                const Value<bool> takes_second =
                    (left >= halves.middle) |
                    ((right < halves.end) & traced.holds(keys.load(second), keys.load(first)));
                order[position] = select(takes_second, second, first);
                right += takes_second;
                left += !takes_second;
            }
        });
    }

    const TracedCall& traced;
    Tiling tiling;
    int items;
    bool sorts_tiles;
    Columns out;
    std::optional<MovedColumns> values;
    Index size, first_length, pair_length;
    std::optional<Audit> audit;
};

struct Pass {
    /// 0 sorts each tile. Otherwise each `pair_length` elements are two sorted stretches, the first this long.
    std::size_t pair_length, first_length;
    const Destination* values_from = nullptr;
    /// Of a sort.
    const MemoryRange* audit = nullptr;
    std::size_t number = 0;
};

/// Returns the length of a tile.
std::size_t run_pass(FusedCall& fused, const AlgorithmCall& call, const CallParts& parts, const Pass& pass) {
    const Capabilities& device = fused.capabilities();
    const std::size_t slot_bytes = Columns::shared_size(call.type) + 2 * sizeof(int);
    const CoreSizes sizes = with_shared_memory_for(fused.policy().merge, slot_bytes, device);
    const Tiling tiling = fused.tiling_for(sizes, {.run_alignment = 1});
    // An odd number spreads the work-items over the banks of shared memory.
    const std::size_t fitting = std::min(sizes.run_bytes, spare_shared_bytes(device)) / slot_bytes / tiling.group_size;
    const std::size_t items = call.plan.items_per_work_item != 0 ? call.plan.items_per_work_item
                                                                 : (std::max(fitting, std::size_t{1}) - 1) | 1;

    const MergeKernel kernel{.traced = fused.traced(),
                             .tiling = tiling,
                             .items = static_cast<int>(items),
                             .sorts_tiles = pass.pair_length == 0,
                             .out = FusedCall::columns_of(*parts.outputs[0]),
                             .values = FusedCall::moved_columns(pass.values_from, parts.outputs[1]),
                             .size = as_index(call.size),
                             .first_length = as_index(pass.first_length),
                             .pair_length = as_index(pass.pair_length),
                             .audit = pass.audit != nullptr ? std::optional(Audit::of(*pass.audit, pass.number))
                                                            : std::nullopt};
    const auto tile = static_cast<std::size_t>(kernel.tile());
    fused.launch(divide_up(call.size, tile), tiling.group_size, kernel);
    return tile;
}

struct ResultKernel {
    void operator()() const {
        const Index passes = audit.sound_passes(), first = group_id() * tile;
        const Index end = select((passes > 0) & ((passes & 1) == parity), min(first + tile, size), 0);
        for (const Index i : range(first + (group_size == 1 ? Index(0) : local_id()), end, group_size)) {
            keys.to.store(i, keys.from.load(i));
            if (values) values->to.store(i, values->from.load(i));
        }
    }

    unsigned group_size;
    std::int64_t tile;
    Audit audit;
    MovedColumns keys;
    std::optional<MovedColumns> values;
    Index size, parity;
};

/// Copies `from` to `own` if it is where the last sound pass wrote. Odd numbers of passes end in one array, even ones
/// in another.
void take_result(const Sorting& sorting, const SortedArrays& own, const SortedArrays& from, const MemoryRange& words,
                 std::size_t parity) {
    const StoredCall call(from.keys, sorting.signature, sorting.plan, sorting.where);
    const CallParts parts = own.as_outputs();
    FusedCall fused("merge sort's copy", call, parts);
    const unsigned group_size = fused.tiling_for(fused.policy().merge, {.run_alignment = 1}).group_size;
    const std::size_t tile = std::max(std::size_t{group_size} * 8, std::size_t{2048});
    fused.launch(divide_up(call.size, tile), group_size,
                 ResultKernel{.group_size = group_size,
                              .tile = static_cast<std::int64_t>(tile),
                              .audit = Audit::of(words, 0),
                              .keys = {FusedCall::columns_of(from.keys), FusedCall::columns_of(own.keys)},
                              .values = FusedCall::moved_columns(from.values_or_null(), own.values_or_null()),
                              .size = as_index(call.size),
                              .parity = as_index(parity)});
}

}  // namespace

void merge_sort(const Sorting& sorting) {
    const SortedArrays own(sorting);
    const Capabilities& capabilities = backend_of(own.keys.device()).capabilities_for_algorithms();
    const MemoryRange audit = Audit::fresh_words(own.keys.device());
    const SortedArrays odd = own.scratch();
    std::optional<SortedArrays> even;
    for (std::size_t length = 0, pass = 0; length < own.keys.size(); ++pass) {
        const SortedArrays& other = even ? *even : own;
        const SortedArrays &from = pass % 2 == 0 ? other : odd, &to = pass % 2 == 0 ? odd : other;
        CallParts parts = to.as_outputs();
        parts.define_helper = sorting.define_less;
        parts.capabilities = &capabilities;
        const StoredCall call(from.keys, sorting.signature, sorting.plan, sorting.where);
        FusedCall fused("merge sort", call, parts);
        const std::size_t tile =
            run_pass(fused, call, parts, {2 * length, length, from.values_or_null(), &audit, pass});
        length = std::max(tile, 2 * length);
        // A comparison that reads the arrays themselves must find them unchanged in every pass.
        if (pass == 0 && (fused.functors_read(own.keys) || (own.values && fused.functors_read(*own.values))))
            even = own.scratch();
    }
    take_result(sorting, own, odd, audit, 1);
    if (even) take_result(sorting, own, *even, audit, 0);
}

void core::merge(const AlgorithmCall& call, std::size_t first_size, FunctionRef<Routine()> define_less,
                 const Destination& out) {
    const CallParts parts{Writes::anywhere, {&out}, nullptr, define_less};
    FusedCall fused("merge", call, parts);
    fused.rereads_elements();
    run_pass(fused, call, parts, {call.size, first_size});
}

}  // namespace kiln::detail
