#include "runtime/core/scratch.hpp"

#include "runtime/core/backend.hpp"
#include "runtime/core/tables.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace kiln {
namespace detail {
namespace {

constexpr std::size_t growth_step = 4096, largest_small_block = std::size_t{64} << 10;

// Each call that needs scratch reads this, and the usual model would make that a call.
[[gnu::tls_model("initial-exec")]] thread_local Pool* private_pool = nullptr;

}  // namespace

/// A block is lent for as long as anything else holds it. That may end as soon as its launches are queued: the next
/// borrower's are ordered behind them.
class Pool {
public:
    MemoryRange take(Device device, std::size_t bytes, bool is_tagged) {
        {
            const std::scoped_lock lock(mutex_);
            std::vector<MemoryRange>& blocks = blocks_[&backend_of(device)];
            const auto is_free = [&](const MemoryRange& block) {
                return block.memory.use_count() == 1 && (block.memory->epochs.bytes != 0) == is_tagged;
            };
            // A few bytes must not take the block that the same call is about to need whole.
            const std::size_t most = bytes <= largest_small_block ? largest_small_block : SIZE_MAX;
            for (const MemoryRange& block : blocks)
                if (block.bytes >= bytes && block.bytes <= most && is_free(block)) return block;
            // The new block replaces those that are nearly as large, so growing sizes do not pile up.
            std::erase_if(blocks, [&](const MemoryRange& block) {
                return this != private_pool && block.bytes >= bytes / 2 && block.bytes < bytes && is_free(block);
            });
        }
        MemoryRange block = allocate(
            device, std::min(round_up(std::max(bytes, std::size_t{1}), growth_step), device.max_buffer_bytes()), 1);
        block.memory->is_scratch = true;
        if (is_tagged) block.memory->epochs.bytes = block.bytes;
        const std::scoped_lock lock(mutex_);
        std::vector<MemoryRange>& blocks = blocks_[&backend_of(device)];
        blocks.insert(std::ranges::upper_bound(blocks, block.bytes, {}, &MemoryRange::bytes), block);
        return block;
    }

    /// Of one device, or of all for null. A block that is lent is freed by its last holder.
    void release(Backend* backend) {
        const std::scoped_lock lock(mutex_);
        if (backend != nullptr) blocks_.erase(backend);
        else blocks_.clear();
    }

    std::vector<MemoryRange> all() {
        const std::scoped_lock lock(mutex_);
        std::vector<MemoryRange> found;
        for (const auto& [device, blocks] : blocks_) found.insert(found.end(), blocks.begin(), blocks.end());
        return found;
    }

private:
    std::mutex mutex_;
    /// In rising size.
    std::map<Backend*, std::vector<MemoryRange>> blocks_;
};

namespace {

// Never destroyed, like the devices whose memory it holds.
Pool& common_pool() {
    static auto* const instance = new Pool;
    return *instance;
}

Pool& pool() { return private_pool != nullptr ? *private_pool : common_pool(); }

}  // namespace

PrivateScratch::PrivateScratch() : pool_(std::make_unique<Pool>()), outer_(std::exchange(private_pool, pool_.get())) {}

PrivateScratch::~PrivateScratch() { private_pool = outer_; }

std::vector<MemoryRange> PrivateScratch::blocks() const { return pool_->all(); }

MemoryRange allocate_scratch(Device device, std::size_t count, std::size_t element_size) {
    // A spread array's blocks depend on its size, so no other could stand in for it. One that is too large is refused.
    if (backend_of(device).info.is_spread || count > device.max_buffer_bytes() / element_size)
        return allocate(device, count, element_size);
    MemoryRange block = pool().take(device, count * element_size, false);
    block.bytes = count * element_size;
    if (std::uint8_t* written = block.memory->written_flags()) std::fill_n(written, block.bytes, 0);
    return block;
}

MemoryRange allocate_tagged_scratch(Device device, std::size_t bytes) {
    MemoryRange block = pool().take(device, bytes, true);
    block.bytes = bytes;
    return block;
}

MemoryRange scratch_copy_of(const MemoryRange& range) {
    MemoryRange copied = allocate_scratch(device_of(range), range.bytes, 1);
    copy(copied, range, 1);
    return copied;
}

void release_all_scratch() {
    common_pool().release(nullptr);
    release_tables(nullptr);
}

}  // namespace detail

void Device::release_scratch() const {
    detail::common_pool().release(backend_->info.is_spread ? nullptr : backend_);
    detail::release_tables(backend_);
}

}  // namespace kiln
