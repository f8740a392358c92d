// How the groups of one launch tell each other things, in memory that is not cleared between launches.
#pragma once

#include "runtime/algorithm/group/team.hpp"

namespace kiln::detail {

struct Ticket {
    /// Its memory, for a kernel that has no other tagged words.
    static MemoryRange allocate(Device device);
    /// Makes the memory an argument.
    static Ticket in(const MemoryRange& memory);

    /// Numbers the groups in the order in which they come here. This is a barrier. Where it is not needed, it gives 0
    /// and touches no memory.
    Index take(const Team& team, Order order = Order::relaxed, const Value<bool>& is_needed = true) const;

    /// It is 0 between calls.
    GlobalPointer<std::uint32_t> counter;
};

/// Each word has 32 bits of payload and a tag, so it needs no fence. The tag is twice the launch's epoch, and one more
/// once the payload is *complete*. Whatever earlier launches have left has a lower one.
///
/// A group may wait only for those that took the ticket before it, since others may not be running.
struct TaggedWords {
    using Place = GlobalPointer<std::uint64_t>;

    struct Word {
        Value<std::uint32_t> payload;
        /// In 32 bits it makes a scan of structs 2% slower on an H100.
        Value<std::uint64_t> tag;
    };

    /// Takes scratch memory, and makes it and its epoch arguments.
    static TaggedWords allocate(Device device, std::size_t count);

    Place operator[](const Index& index) const { return first + index; }
    void publish(const Place& place, const Value<std::uint32_t>& payload, const Value<bool>& is_complete,
                 Order order = Order::relaxed) const;
    static Word peek(const Place& place, Order order = Order::relaxed);
    Value<bool> is_there(const Word& word) const { return word.tag >= 2U * epoch; }
    Value<bool> is_complete(const Word& word) const { return word.tag > 2U * epoch; }
    /// Adds 1 to a payload that is 0 at first, and returns what it was. It acquires and releases.
    Value<std::uint32_t> count_up(const Place& place) const;
    /// Until it is there. If it was published by a release, this acquires it.
    void wait_for(const Place& place) const;

    Ticket ticket;
    /// An argument of its own: worked out from the ticket's, it would hold two registers through the whole kernel.
    Place first;
    Value<std::uint64_t> epoch;
};

}  // namespace kiln::detail
