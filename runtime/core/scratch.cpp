// The pool that algorithms borrow their temporary arrays from, so that a warm call allocates nothing.
#include "runtime/core/scratch.hpp"

#include "runtime/core/workspace.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace kiln {
namespace detail {
namespace {

using Blocks = std::multimap<std::size_t, MemoryRange>;

struct Pool {
    std::mutex mutex;
    std::map<Backend*, Blocks> idle;
};

// Never destroyed, like the devices whose memory it holds.
Pool& pool() {
    static auto* const instance = new Pool;
    return *instance;
}

MemoryRange take(Device device, std::size_t count, std::size_t element_size) {
    if (count <= device.max_buffer_bytes() / element_size) {
        const std::size_t bytes = count * element_size;
        const std::scoped_lock lock(pool().mutex);
        Blocks& idle = pool().idle[&backend_of(device)];
        const auto fitting = idle.lower_bound(bytes);
        if (fitting != idle.end()) return idle.extract(fitting).mapped();
        // The new block replaces those that are nearly as large, so growing sizes do not pile up.
        idle.erase(idle.lower_bound(bytes / 2), idle.end());
    }
    return allocate(device, count, element_size);
}

}  // namespace

// A block goes back as soon as its launches are queued: the queue runs in order, so the next borrower's come later.
MemoryRange allocate_scratch(Device device, std::size_t count, std::size_t element_size) {
    // A spread array's blocks depend on its size, so no other could stand in for it.
    if (backend_of(device).info.is_spread) return allocate(device, count, element_size);
    const MemoryRange block = take(device, count, element_size);
    if (std::uint8_t* written = block.memory->written_flags()) std::fill_n(written, block.bytes, 0);
    const auto give_back = [block](Memory* memory) {
        const std::scoped_lock lock(pool().mutex);
        pool().idle[&memory->backend].emplace(block.bytes, block);
    };
    return {{block.memory.get(), give_back}, 0, count * element_size};
}

void release_all_scratch() {
    Workspace::release_idle(nullptr);
    const std::scoped_lock lock(pool().mutex);
    pool().idle.clear();
}

}  // namespace detail

void Device::release_scratch() const {
    if (backend_->info.is_spread) detail::release_all_scratch();
    detail::Workspace::release_idle(backend_);
    const std::scoped_lock lock(detail::pool().mutex);
    detail::pool().idle.erase(backend_);
}

}  // namespace kiln
