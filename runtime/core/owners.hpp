// A span, view or Kernel keeps the memory that it was made with. Once its buffer has other memory, nobody can tell
// which of the two the program means, so it is refused.
#pragma once

#include <kiln/runtime/memory.hpp>

#include <atomic>
#include <mutex>
#include <vector>

namespace kiln::detail {

/// The objects that have held one allocation, by their addresses.
class Owners {
public:
    enum class State : std::uint8_t {
        /// It has the memory still, or has passed it on and got no other.
        faithful,
        replaced,
        resized,
    };

    /// False for most memory, and then no other question need be asked.
    bool has_history() const { return has_history_.load(std::memory_order_relaxed); }
    State state_of(const void* owner) const;

    void arrive(const void* buffer);
    void depart(const void* buffer);
    /// Those that passed the memory on to this buffer go with it.
    void replace(const void* buffer, State how);

    /// A `Kernel` has captured this range of the memory.
    void watch(const MemoryRange& captured);
    /// The span or view that is at this address has this range now.
    void note_swap(const MemoryRange& holder);
    bool has_been_swapped_away(const MemoryRange& captured) const;

private:
    struct Former {
        const void* address;
        State state;
    };
    struct Watched {
        const void* address;
        /// Only compared.
        MemoryRange has;
    };

    mutable std::mutex mutex_;
    std::atomic<bool> has_history_;
    std::vector<Former> former_;
    std::vector<Watched> watched_;
};

enum class Purpose : std::uint8_t { reads, writes, kept_by_kernel };

/// Throws a `LaunchError` if the range's buffer has got other memory. After a `resize` the old may still be read.
void expect_current(const MemoryRange& range, Purpose purpose, Location where = {});

}  // namespace kiln::detail
