#pragma once

#include "runtime/drivers/queued/backend.hpp"

#include <boost/align/aligned_allocator.hpp>

#include <list>

namespace kiln::detail {

/// An allocation of a `QueuedBackend`. The driver gives only the transfers.
class QueuedMemory : public Memory {
public:
    QueuedMemory(QueuedBackend& owner, std::size_t bytes) : Memory(owner), size(bytes), device_(owner) {}

    void read(std::size_t offset, std::size_t bytes, void* to, Waits waits) override;
    void fill(std::size_t bytes, const void* element, std::size_t element_size) override;
    void copy_from(std::size_t offset, const MemoryRange& source) override;
    void* map(std::size_t offset, std::size_t bytes, bool writes) override;
    void unmap(std::size_t offset, std::size_t bytes, void* address) noexcept override;

    /// Throws a `LaunchError` if the host has these bytes mapped.
    Use use(std::size_t offset, std::size_t bytes, bool writes) {
        if (is_mapped_.load(std::memory_order_relaxed)) expect_unmapped(offset, offset + bytes, writes);
        return {&history_, offset, offset + bytes, writes};
    }

    const std::size_t size;

protected:
    virtual void transfer_to_host(std::size_t offset, std::size_t bytes, void* to, Waits waits) = 0;
    /// The two do not overlap.
    virtual void transfer_from(QueuedMemory& source, std::size_t from, std::size_t to, std::size_t bytes) = 0;
    /// Fills from the start as far as the driver can in one call, and at least one element. Returns how far.
    virtual std::size_t fill_start(std::size_t bytes, const void* element, std::size_t element_size) = 0;
    /// Null if the host can have only a copy.
    virtual std::byte* map_whole(bool writes) = 0;
    virtual void unmap_whole(void* /*address*/, bool /*writes*/) noexcept {}

private:
    static constexpr std::size_t widest_element = 128;

    struct Mapped {
        std::size_t begin, end;
        bool writes;
        std::size_t users = 1;
        std::byte* address = nullptr;
        std::vector<std::byte, boost::alignment::aligned_allocator<std::byte, widest_element>> copy = {};
    };

    void expect_unmapped(std::size_t begin, std::size_t end, bool writes);

    QueuedBackend& device_;
    History history_;
    std::recursive_mutex mutex_;
    std::atomic<bool> is_mapped_;
    std::list<Mapped> mapped_;
};

/// The range must have memory, and that not borrowed.
inline Use use_of(const MemoryRange& range, bool writes) {
    return static_cast<QueuedMemory&>(*range.memory).use(range.bits, range.bytes, writes);
}

}  // namespace kiln::detail
