#include "runtime/mpi/far_reads.hpp"

#include "runtime/mpi/orders.hpp"
#include "runtime/mpi/steps.hpp"

#include <kiln/algorithm/cores.hpp>
#include <kiln/lang/atomic.hpp>
#include <kiln/lang/control.hpp>
#include <kiln/runtime/kernel.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

using Word = Value<std::uint64_t>;

/// Its slot, if it has one or can take one, and else any.
Index slot_of(const Word& key, const MemoryRange& keys, std::size_t slots, FarReads::Use use) {
    constexpr std::int64_t most_tries = 128;
    constexpr std::uint64_t golden = 0x9e37'79b9'7f4a'7c15;
    const auto table = Access::adopt<GlobalPointer<std::uint64_t>>(record::capture(keys, {}));
    const Index last = as_index(slots - 1);
    Index slot =
        cast<std::int64_t>(key * golden >> as_argument(static_cast<std::uint64_t>(std::countl_zero(slots - 1))));
    Value<bool> is_found = false;
    for ([[maybe_unused]] const Index tries : range(most_tries)) {
        Word seen = use == FarReads::Use::asks ? atomic_load(table[slot]) : table[slot];
        if (use == FarReads::Use::asks) if_(seen == 0U, [&] { seen = atomic_compare_exchange(table[slot], 0U, key); });
        is_found = (seen == 0U) | (seen == key);
        if_(is_found, [] { break_(); });
        slot = (slot + 1) & last;
    }
    if (use == FarReads::Use::asks) if_(!is_found, [&] { atomic_store(table[last + 1], 1U); });
    return slot;
}

}  // namespace

void FarReads::add(const MemoryRange& array, const Layout& type, std::size_t share, bool can_rehearse) {
    constexpr std::size_t few_bytes = std::size_t{64} << 10;
    // Nothing runs while calls are recorded, not even a rehearsal.
    const bool is_copied = array.bytes <= std::max(few_bytes, share * type.size) || (is_recording() && can_rehearse);
    if (!has(array) && array.bytes != 0 && (is_copied || can_rehearse)) sources_.push_back({array, &type, is_copied});
}

bool FarReads::has(const MemoryRange& array) const { return std::ranges::count(sources_, array, &Source::array) != 0; }

std::size_t FarReads::bytes_for_each_element() const {
    constexpr std::size_t slots_for_each = 4;
    std::size_t bytes = 0;
    for (const Source& source : sources_)
        if (!source.is_copied) bytes += slots_for_each * (sizeof(std::uint64_t) + source.type->size);
    return bytes;
}

void FarReads::copy_small_arrays() {
    for (Source& source : sources_) {
        if (!source.is_copied) continue;
        source.values = scratch_on_all(SpreadMemory::of(source.array).ranks, source.array.bytes, 1);
        copy_spread(source.values, source.array);
    }
}

void FarReads::Source::clear_table() {
    const Device device = SpreadMemory::of(array).ranks.device();
    constexpr std::uint64_t zero = 0;
    keys = values = {};
    fill(keys = allocate_scratch(device, slots + 1, sizeof zero), &zero, sizeof zero);
    fill(values = allocate_scratch(device, slots, type->size), &zero, 1);
    is_fetched.assign(slots, false);
}

std::optional<FarReads::KeysAndSlots> FarReads::Source::new_keys() {
    const std::vector<std::uint64_t> all = Storage::view<const std::uint64_t>(keys).to_vector();
    if (all.back() != 0) {
        slots *= 4;
        clear_table();
        return {};
    }
    KeysAndSlots found;
    for (std::size_t slot = 0; slot < slots; ++slot)
        if (all[slot] != 0 && !is_fetched[slot]) {
            is_fetched[slot] = true;
            found.emplace_back(all[slot], slot);
        }
    return found;
}

void FarReads::Source::fetch(KeysAndSlots keys_and_slots) const {
    Ranks& ranks = SpreadMemory::of(array).ranks;
    std::ranges::sort(keys_and_slots);
    std::vector<std::int64_t> wanted, places;
    for (const auto& [key, slot] : keys_and_slots) {
        wanted.push_back(static_cast<std::int64_t>(key - 1));
        places.push_back(slot);
    }
    const Holding held = holding_of(array, ranks, type->size);
    const MemoryRange arrived = scratch_on_all(ranks, wanted.size(), type->size);
    ranks.exchange(Orders(ranks, held.blocks, wanted).packed(held.own, *type, 1, arrived));
    if (wanted.empty()) return;
    ranks.attempt([&] {
        const Span<std::int64_t> slot_of_each = scratch<std::int64_t>(places.size(), ranks.device());
        slot_of_each.write(places);
        parallel_for(places.size(), [&](const Index& k) {
            AnyPointer({pointer_into(values, Access::operand(slot_of_each[k]), type->size), Type::global_pointer},
                       *type)[0] = element_at(Cursor(k), {arrived, *type});
        });
    });
}

void FarReads::fill_tables(FunctionRef<void()> rehearse) {
    std::vector<Source*> tables;
    for (Source& source : sources_)
        if (!source.is_copied) tables.push_back(&source);
    if (tables.empty()) return;
    Ranks& ranks = SpreadMemory::of(tables.front()->array).ranks;
    ranks.attempt([&] { std::ranges::for_each(tables, &Source::clear_table); });
    for (bool has_found = true; std::exchange(has_found, false);) {
        rehearse();
        for (Source* table : tables) {
            std::optional<KeysAndSlots> keys;
            ranks.attempt([&] { keys = table->new_keys(); });
            if (std::ranges::count(ranks.gather<int>(!keys || !keys->empty()), 1) == 0) continue;
            has_found = true;
            table->fetch(std::move(keys).value_or(KeysAndSlots()));
        }
    }
}

Ref FarReads::element(const MemoryRange& array, Operand index, Use use) const {
    const Source& source = *std::ranges::find(sources_, array, &Source::array);
    const SpreadMemory& memory = SpreadMemory::of(array);
    const std::size_t size = memory.element_size;
    const ConstantLiterals constants;
    const Word wanted =
        min(Access::adopt<Word>(record::copy(index, Type::u64)), as_argument(std::uint64_t{array.bytes / size - 1}));
    if (source.is_copied) return pointer_into(source.values, Access::operand(cast<std::int64_t>(wanted)), size);
    const Holding held = memory.holding(array.bits, array.bytes);
    const Interval own = held.blocks[memory.ranks.own()];
    const Word place = wanted - as_argument(std::uint64_t{own.first()});
    const Value<bool> is_here = place < as_argument(std::uint64_t{own.size()});
    const auto pointer_to = [&](const MemoryRange& elements, const Index& at) {
        return Access::adopt<GlobalPointer<std::uint8_t>>(pointer_into(elements, Access::operand(at), size));
    };
    GlobalPointer<std::uint8_t> found =
        pointer_to(own.size() != 0 ? held.own : source.values, select(is_here, cast<std::int64_t>(place), 0));
    if_(!is_here, [&] { found = pointer_to(source.values, slot_of(wanted + 1U, source.keys, source.slots, use)); });
    return Access::operand(found).ref();
}

}  // namespace kiln::detail
