#include "runtime/host_memory.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace kiln::detail {
namespace {

constexpr std::size_t cache_line = 64, huge_page = std::size_t{2} << 20;

struct Free {
    void operator()(std::byte* block) const { std::free(block); }
};
using Block = std::unique_ptr<std::byte, Free>;

template <class Word>
void fill_with(std::byte* first, std::size_t bytes, const void* element) {
    Word word{};
    std::memcpy(&word, element, sizeof word);
    for (std::size_t offset = 0; offset < bytes; offset += sizeof word) std::memcpy(first + offset, &word, sizeof word);
}

class HostMemory final : public Memory {
public:
    HostMemory(Backend& owner, std::byte* data, Block owned) : Memory(owner), data_(data), owned_(std::move(owned)) {}

    void read(std::size_t offset, std::size_t bytes, void* to) override { std::memmove(to, data_ + offset, bytes); }
    void write(std::size_t offset, std::size_t bytes, const void* from) override {
        std::memmove(data_ + offset, from, bytes);
    }
    void copy_from(std::size_t offset, const Stretch& source) override {
        write(offset, source.bytes, address_of(source));
    }
    std::byte* host_address() const override { return data_; }

    void fill(std::size_t bytes, const void* element, std::size_t element_size) override {
        switch (element_size) {
        case 1: fill_with<std::uint8_t>(data_, bytes, element); break;
        case 2: fill_with<std::uint16_t>(data_, bytes, element); break;
        case 4: fill_with<std::uint32_t>(data_, bytes, element); break;
        default: fill_with<std::uint64_t>(data_, bytes, element);
        }
    }

private:
    std::byte* data_;
    Block owned_;
};

DeviceInfo with_process_limits(DeviceInfo info) {
    constexpr std::size_t group_size = 1024;
    info.max_group_size = group_size;
    info.max_group_extent = {group_size, group_size, group_size};
    info.max_buffer_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    info.groups_can_cooperate = true;
    return info;
}

}  // namespace

InProcessBackend::InProcessBackend(DeviceInfo description) : Backend(with_process_limits(std::move(description))) {}

std::shared_ptr<Memory> InProcessBackend::allocate(std::size_t bytes) {
    const bool is_large = bytes >= 2 * huge_page;
    const std::size_t alignment = is_large ? huge_page : cache_line;
    const std::size_t rounded = round_up(std::max(bytes, std::size_t{1}), alignment);
    Block block(static_cast<std::byte*>(std::aligned_alloc(alignment, rounded)));
    if (!block) throw OutOfMemory(fmt::format("kiln: \"{}\" has no room for a buffer of {} bytes.", info.name, bytes));
    // Only advice: huge pages spare a sweep over the buffer most of its misses in the TLB.
    if (is_large) madvise(block.get(), rounded, MADV_HUGEPAGE);
    std::byte* data = block.get();
    return std::make_shared<HostMemory>(*this, data, std::move(block));
}

std::shared_ptr<Memory> InProcessBackend::borrow(std::byte* data, std::size_t /*bytes*/, bool /*is_writable*/) {
    return std::make_shared<HostMemory>(*this, data, nullptr);
}

}  // namespace kiln::detail
