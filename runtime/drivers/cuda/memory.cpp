#include "runtime/drivers/cuda/memory.hpp"

#include "runtime/drivers/cuda/chain.hpp"
#include "runtime/drivers/cuda/stream.hpp"

#include <cstring>

namespace kiln::detail::cuda {
namespace {

template <class T>
T first_of(const void* bytes) {
    T value{};
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

}  // namespace

PointerFacts::PointerFacts(Address address) {
    using enum PointerAttribute;
    constexpr std::array questions{memory_type, is_managed, ordinal, device_address, start, size};
    std::array<void*, questions.size()> answers{&this->memory_type,    &this->is_managed, &this->ordinal,
                                                &this->device_address, &this->start,      &this->size};
    cuPointerGetAttributes(questions.size(), questions.data(), answers.data(), address);
}

CudaMemory::~CudaMemory() {
    if (address != 0 && kind != Kind::adopted && !Drivers::is_lost())
        device_.note_failure_of([&] { device_.release(*this); });
}

void CudaMemory::transfer(const char* name, std::initializer_list<Use> uses, Waits waits, Address to, Address from,
                          std::size_t bytes) {
    issue(device_, "copy", name, uses, waits, [&](Stream stream) { cuMemcpyAsync(to, from, bytes, stream); });
}

void CudaMemory::transfer_to_host(std::size_t offset, std::size_t bytes, void* to, Waits waits) {
    if (device_.is_being_captured()) throw_captured("copies to the host");
    transfer("read", {use(offset, bytes, false)}, waits, std::bit_cast<Address>(to), address + offset, bytes);
}

void CudaMemory::write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) {
    if (device_.is_being_captured()) throw_captured("copies from the host");
    transfer("write", {use(offset, bytes, true)}, waits, address + offset, std::bit_cast<Address>(from), bytes);
}

// The driver has copied ordinary memory by the time it returns, but reads pinned memory later.
void CudaMemory::write_snapshot(std::size_t offset, std::size_t bytes, const void* from) {
    const ContextScope scope = device_.enter();
    const bool is_read_later = kind == Kind::pinned || PointerFacts(std::bit_cast<Address>(from)).is_known();
    write(offset, bytes, from, is_read_later ? Waits::yes : Waits::no);
}

// The program orders the reuse of its memory with its own streams, but knows nothing of kiln's.
void CudaMemory::finish_with(std::size_t offset, std::size_t bytes) {
    if (bytes == 0 || Drivers::is_lost()) return;
    const bool is_programs = static_cast<CudaStream&>(*device_.queues().current()).kind == CudaStream::Kind::adopted;
    issue(device_, {}, {}, std::array{use(offset, bytes, true)}, is_programs ? Waits::no : Waits::yes, [](Stream) {});
}

void CudaMemory::transfer_from(QueuedMemory& source, std::size_t from, std::size_t to, std::size_t bytes) {
    const Address first = static_cast<CudaMemory&>(source).address + from;
    if (const auto& stream = static_cast<CudaStream&>(*device_.queues().current()); stream.chain != nullptr)
        stream.chain->copy(stream.handle, address + to, first, bytes);
    else
        transfer("copy", {source.use(from, bytes, false), use(to, bytes, true)}, Waits::no, address + to, first, bytes);
}

std::size_t CudaMemory::fill_start(std::size_t bytes, const void* element, std::size_t element_size) {
    const std::optional<std::size_t> period = short_period_of(element, element_size);
    if (!period) {
        write_snapshot(0, element_size, element);
        return element_size;
    }
    issue(device_, "copy", "fill", std::array{use(0, bytes, true)}, Waits::no, [&](Stream stream) {
        if (*period == 1) cuMemsetD8Async(address, first_of<std::uint8_t>(element), bytes, stream);
        else if (*period == 2) cuMemsetD16Async(address, first_of<std::uint16_t>(element), bytes / 2, stream);
        else cuMemsetD32Async(address, first_of<std::uint32_t>(element), bytes / 4, stream);
    });
    return bytes;
}

std::byte* CudaMemory::map_whole(bool writes) {
    if (kind != Kind::pinned) return nullptr;
    issue(device_, "copy", "map", std::array{use(0, size, writes)}, Waits::yes, [](Stream) {});
    device_.report_noted_failure();
    return std::bit_cast<std::byte*>(address);
}

}  // namespace kiln::detail::cuda
