#include "runtime/algorithm/group/tagged_words.hpp"

#include "runtime/core/scratch.hpp"

namespace kiln::detail {
namespace {

/// The ticket has its own lines of the cache, and the words stay aligned as their allocation is.
constexpr std::size_t words_for_ticket = 32, word_size = sizeof(std::uint64_t);
constexpr int payload_bits = 32;

}  // namespace

MemoryRange Ticket::allocate(Device device) { return allocate_tagged_scratch(device, sizeof(std::uint32_t)); }

Ticket Ticket::in(const MemoryRange& memory) {
    return {Access::adopt<GlobalPointer<std::uint32_t>>(
        record::hidden_argument(Type::global_pointer, memory, ArgumentRole::tagged_words))};
}

Index Ticket::take(const Team& team, Order order, const Value<bool>& is_needed) const {
    Index number = 0;
    if_(is_needed & team.leads_group(), [&] {
        number = atomic_add(*counter, 1, order);
        if_(number == group_count() - 1, [&] { atomic_store(*counter, 0); });
    });
    return team.from_leader(number);
}

TaggedWords TaggedWords::allocate(Device device, std::size_t count) {
    const MemoryRange memory = allocate_tagged_scratch(device, (words_for_ticket + count) * word_size);
    return {Ticket::in(slice(memory, 0, 1, word_size)),
            Access::adopt<Place>(
                record::hidden_argument(Type::global_pointer, slice(memory, words_for_ticket, count, word_size))),
            Access::adopt<Value<std::uint64_t>>(record::hidden_argument(Type::u64, {}, ArgumentRole::epoch))};
}

void TaggedWords::publish(const Place& place, const Value<std::uint32_t>& payload, const Value<bool>& is_complete,
                          Order order) const {
    atomic_store(*place, (2U * epoch + is_complete) << payload_bits | payload, order);
}

TaggedWords::Word TaggedWords::peek(const Place& place, Order order) {
    const Value<std::uint64_t> both = atomic_load(*place, order);
    return {cast<std::uint32_t>(both), both >> payload_bits};
}

Value<std::uint32_t> TaggedWords::count_up(const Place& place) const {
    atomic_max(*place, 2U * epoch << payload_bits);
    return cast<std::uint32_t>(atomic_add(*place, 1, Order::acquire_release));
}

void TaggedWords::wait_for(const Place& place) const {
    Value<bool> has_arrived = false;
    while_([&] { return !has_arrived; }, [&] { has_arrived = is_there(peek(place, Order::acquire)); });
}

}  // namespace kiln::detail
