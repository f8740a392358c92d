#include "runtime/drivers/host/memory.hpp"

#include "runtime/core/profile.hpp"
#include "runtime/core/queue.hpp"
#include "runtime/core/scratch.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace kiln::detail {
namespace {

constexpr std::size_t widest_element = 128, huge_page = std::size_t{2} << 20;

struct Free {
    void operator()(std::byte* block) const { std::free(block); }
};
using Block = std::unique_ptr<std::byte, Free>;

class HostMemory final : public Memory {
public:
    HostMemory(Backend& owner, Block owned, std::span<std::uint8_t> written)
        : Memory(owner), owned_(std::move(owned)), written_(written) {
        host_address_ = owned_.get();
    }

    void read(std::size_t offset, std::size_t bytes, void* to, Waits /*waits*/) override {
        const profile::Interval interval("copy", "read");
        std::memmove(to, host_address_ + offset, bytes);
    }

    void write(std::size_t offset, std::size_t bytes, const void* from, Waits /*waits*/) override {
        const profile::Interval interval("copy", "write");
        std::memmove(host_address_ + offset, from, bytes);
        mark_written(offset, bytes);
    }

    void copy_from(std::size_t offset, const MemoryRange& source) override {
        const profile::Interval interval("copy", "copy");
        std::memmove(host_address_ + offset, address_of(source), source.bytes);
        const std::uint8_t* flags = source.memory->written_flags();
        if (flags != nullptr && !written_.empty()) std::memmove(&written_[offset], flags + source.bits, source.bytes);
        else mark_written(offset, source.bytes);
    }

    // The filled part doubles until it is as much as stays in the first-level cache.
    void fill(std::size_t bytes, const void* element, std::size_t element_size) override {
        const profile::Interval interval("copy", "fill");
        const std::size_t longest = round_up(std::size_t{16} << 10, element_size);
        std::memcpy(host_address_, element, element_size);
        for (std::size_t done = element_size; done < bytes; done += std::min(done, longest))
            std::memcpy(host_address_ + done, host_address_, std::min({done, longest, bytes - done}));
        mark_written(0, bytes);
    }

    void* map(std::size_t offset, std::size_t bytes, bool writes) override {
        if (writes) mark_written(offset, bytes);
        return host_address_ + offset;
    }

    void unmap(std::size_t /*offset*/, std::size_t /*bytes*/, void* /*address*/) noexcept override {}

    std::uint8_t* written_flags() override { return written_.empty() ? nullptr : written_.data(); }

private:
    void mark_written(std::size_t offset, std::size_t bytes) {
        if (!written_.empty()) std::memset(&written_[offset], 1, bytes);
    }

    Block owned_;
    std::span<std::uint8_t> written_;
};

class EndedEvent final : public EventState {
public:
    EndedEvent(Backend& owner, std::chrono::nanoseconds taken) : EventState(&owner), taken_(taken) {}

    void wait() const override {}
    bool is_complete() const override { return true; }
    std::chrono::nanoseconds duration() const override { return taken_; }

private:
    std::chrono::nanoseconds taken_;
};

class ImmediateQueue final : public QueueState {
public:
    using QueueState::QueueState;

    void wait() override {}
    void wait_for(const EventState& event) override { event.wait(); }

    std::shared_ptr<EventState> record(FunctionRef<void()> work) override {
        const auto start = profile::Clock::now();
        work();
        return std::make_shared<EndedEvent>(backend, profile::Clock::now() - start);
    }
};

DeviceInfo with_kiln_as_driver(DeviceInfo info) {
    info.driver = "kiln " KILN_VERSION;
    return info;
}

Capabilities with_process_limits(Capabilities device) {
    constexpr std::size_t group_size = 1024;
    device.max_group_size = group_size;
    device.max_group_extent = {group_size, group_size, group_size};
    device.max_buffer_bytes = device.memory_bytes =
        static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    device.is_in_process = true;
    return device;
}

}  // namespace

InProcessBackend::InProcessBackend(DeviceInfo description, const Capabilities& abilities)
    : Backend(with_kiln_as_driver(std::move(description)), with_process_limits(abilities)),
      default_queue_(std::make_shared<ImmediateQueue>(*this)) {}

std::shared_ptr<QueueState> InProcessBackend::make_queue() { return std::make_shared<ImmediateQueue>(*this); }

WorkGroupInfo InProcessBackend::group_info_of(const KernelSource& kernel) const {
    return {.max_size = capabilities.max_group_size,
            .preferred_multiple = capabilities.subgroup_size,
            .shared_bytes = kernel.needs.shared_bytes,
            .private_bytes = kernel.needs.private_bytes};
}

std::shared_ptr<Memory> InProcessBackend::allocate(std::size_t bytes, Placement /*placement*/) {
    const bool is_large = bytes >= 2 * huge_page;
    const std::size_t alignment = is_large ? huge_page : widest_element;
    const std::size_t rounded = round_up(std::max(bytes, std::size_t{1}), alignment);
    // The flags follow the bytes.
    const std::size_t flags = tracks_writes() ? rounded : 0;
    const auto ask = [&] { return Block(static_cast<std::byte*>(std::aligned_alloc(alignment, rounded + flags))); };
    Block block = ask();
    if (!block) {
        release_all_scratch();
        block = ask();
    }
    if (!block) throw OutOfMemory(fmt::format("kiln: \"{}\" has no room for a buffer of {} bytes.", info.name, bytes));
    // Only advice: huge pages spare a sweep over the buffer most of its misses in the TLB.
    if (is_large) madvise(block.get(), rounded, MADV_HUGEPAGE);
    std::byte* data = block.get();
    const std::span written(reinterpret_cast<std::uint8_t*>(data + rounded), flags);
    std::ranges::fill(written, 0);
    return std::make_shared<HostMemory>(*this, std::move(block), written);
}

}  // namespace kiln::detail
