#include "runtime/drivers/queued/memory.hpp"

#include <algorithm>

namespace kiln::detail {

void QueuedMemory::read(std::size_t offset, std::size_t bytes, void* to, Waits waits) {
    const auto start = [&](void* pinned) { transfer_to_host(offset, bytes, pinned, Waits::no); };
    if (waits == Waits::yes && device_.pinned_reader.read(to, bytes, start)) return;
    transfer_to_host(offset, bytes, to, waits);
    if (waits == Waits::yes) device_.report_noted_failure();
}

void QueuedMemory::fill(std::size_t bytes, const void* element, std::size_t element_size) {
    for (std::size_t done = fill_start(bytes, element, element_size); done < bytes; done *= 2)
        transfer_from(*this, 0, done, std::min(done, bytes - done));
}

void QueuedMemory::copy_from(std::size_t offset, const MemoryRange& source) {
    const bool overlaps =
        source.memory.get() == this && offset < source.bits + source.bytes && source.bits < offset + source.bytes;
    if (overlaps) {
        const MemoryRange staged = detail::allocate(Device(backend), source.bytes, 1);
        staged.memory->copy_from(0, source);
        copy_from(offset, staged);
    } else {
        transfer_from(static_cast<QueuedMemory&>(*source.memory), source.bits, offset, source.bytes);
    }
}

// OpenCL allows no work on a buffer while any part of it is mapped. So a part is copied instead.
void* QueuedMemory::map(std::size_t offset, std::size_t bytes, bool writes) {
    const std::scoped_lock lock(mutex_);
    for (Mapped& known : mapped_) {
        if (offset < known.begin || known.end < offset + bytes || (writes && !known.writes)) continue;
        ++known.users;
        return known.address + (offset - known.begin);
    }
    Mapped made{offset, offset + bytes, writes};
    use(offset, bytes, writes);
    if (bytes == size) made.address = map_whole(writes);
    if (made.address == nullptr) {
        made.copy.resize(bytes);
        made.address = made.copy.data();
        read(offset, bytes, made.address, Waits::yes);
    }
    is_mapped_ = true;
    return mapped_.emplace_back(std::move(made)).address;
}

void QueuedMemory::unmap(std::size_t offset, std::size_t /*bytes*/, void* address) noexcept {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(mapped_, [&](const Mapped& each) {
        return each.begin <= offset && offset < each.end && each.address + (offset - each.begin) == address;
    });
    if (--found->users != 0) return;
    const Mapped ended = std::move(*found);
    mapped_.erase(found);
    is_mapped_ = !mapped_.empty();
    if (ended.copy.empty()) unmap_whole(ended.address, ended.writes);
    else if (ended.writes)
        device_.note_failure_of([&] { write_snapshot(ended.begin, ended.copy.size(), ended.address); });
}

void QueuedMemory::expect_unmapped(std::size_t begin, std::size_t end, bool writes) {
    const std::scoped_lock lock(mutex_);
    for (const Mapped& each : mapped_)
        if ((writes || each.writes) && each.begin < end && begin < each.end)
            throw LaunchError("kiln: these elements are mapped to the host, so the device cannot use them. Let the "
                              "result of map_to_host die first, or map a const buffer if both only read.");
}

}  // namespace kiln::detail
