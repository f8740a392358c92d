#pragma once

#include "runtime/drivers/cuda/backend.hpp"
#include "runtime/drivers/queued/memory.hpp"

namespace kiln::detail::cuda {

/// A whole allocation. What the program adopts of one is a slice of it, so overlap and alignment follow from offsets.
class CudaMemory final : public QueuedMemory {
public:
    enum class Kind : std::uint8_t { pooled, plain, pinned, adopted };

    CudaMemory(CudaBackend& owner, std::size_t bytes, Kind of_kind)
        : QueuedMemory(owner, bytes), kind(of_kind), device_(owner) {}
    CudaMemory(const CudaMemory&) = delete;
    CudaMemory& operator=(const CudaMemory&) = delete;
    ~CudaMemory() override;

    void write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) override;
    void write_snapshot(std::size_t offset, std::size_t bytes, const void* from) override;
    void finish_with(std::size_t offset, std::size_t bytes) override;

    const Kind kind;
    /// Another library may have work on it, in streams that kiln does not know.
    std::atomic<bool> is_exported;
    /// A multiple of `array_alignment`, or 0 while it has no memory.
    Address address = 0;

private:
    void transfer_to_host(std::size_t offset, std::size_t bytes, void* to, Waits waits) override;
    void transfer_from(QueuedMemory& source, std::size_t from, std::size_t to, std::size_t bytes) override;
    std::size_t fill_start(std::size_t bytes, const void* element, std::size_t element_size) override;
    std::byte* map_whole(bool writes) override;
    void transfer(const char* name, std::initializer_list<Use> uses, Waits waits, Address to, Address from,
                  std::size_t bytes);

    CudaBackend& device_;
};

/// Of its allocation, or 0. It takes no borrowed memory.
inline Address base_of(const MemoryRange& range) {
    return range.memory ? static_cast<const CudaMemory&>(*range.memory).address : 0;
}

/// What the driver knows of an address.
struct PointerFacts {
    explicit PointerFacts(Address address);

    /// Neither the program's ordinary memory is, nor what has been freed.
    bool is_known() const { return memory_type != 0; }
    bool is_on_a_device() const { return memory_type == 2 && is_managed == 0; }

    unsigned memory_type = 0, is_managed = 0;
    int ordinal = 0;
    Address device_address = 0, start = 0;
    std::size_t size = 0;
};

}  // namespace kiln::detail::cuda
