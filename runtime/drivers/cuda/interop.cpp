#include "runtime/drivers/cuda/interop.hpp"

#include "runtime/core/devices.hpp"
#include "runtime/drivers/cuda/memory.hpp"
#include "runtime/drivers/cuda/stream.hpp"

#include <fmt/core.h>

namespace kiln {

using namespace detail::cuda;

namespace {

CudaBackend& cuda_backend_of(Device device) {
    detail::expect_own_driver();
    if (auto* backend = dynamic_cast<CudaBackend*>(&backend_of(device))) return *backend;
    throw Unsupported(
        fmt::format("kiln::cu: \"{}\" is not on the route cuda. Use find_device(\"cuda\").", device.selector()));
}

/// The default streams belong to whichever context is current. Without one, this takes kiln's default GPU.
CudaBackend& backend_with(Stream stream) {
    const Device usual = find_device("cuda");
    constexpr std::uintptr_t last_default_stream = 2;
    Context context = obtain<Context>(cuCtxGetCurrent);
    if (std::bit_cast<std::uintptr_t>(stream) > last_default_stream) cuStreamGetCtx(stream, &context);
    if (context == nullptr) return cuda_backend_of(default_device().route() == Route::cuda ? default_device() : usual);
    const ContextScope scope(context);
    const int handle = obtain<int>(cuCtxGetDevice);
    for (detail::Backend* each : detail::survey_cuda().backends)
        if (auto& backend = static_cast<CudaBackend&>(*each);
            backend.card.handle == handle && backend.context() == context)
            return backend;
    throw Unsupported("kiln::cu::adopt: this stream is not of the primary context of a GPU that kiln can use.");
}

void* hand_to_program(const detail::MemoryRange& range, bool writes) {
    CudaBackend& backend = cuda_backend_of(device_of(range));
    if (!range.memory) return nullptr;
    if (range.memory->is_borrowed)
        throw LaunchError(
            "kiln::cu::native: a borrowed span has no memory of its own on the device. Copy it into a Buffer.");
    expect_current(range, detail::Purpose::reads);
    if (const auto memory = std::static_pointer_cast<CudaMemory>(range.memory);
        memory->kind != CudaMemory::Kind::adopted)
        backend.expose(memory);
    if (range.bytes != 0) order_after_earlier_work(backend, std::array{use_of(range, writes)});
    return std::bit_cast<void*>(base_of(range) + range.bits);
}

}  // namespace

detail::MemoryRange detail::cuda::adopt_memory(const void* pointer, std::size_t count, std::size_t element_size,
                                               std::size_t alignment, Device device) {
    CudaBackend& backend = cuda_backend_of(device);
    if (count == 0) return {std::make_shared<CudaMemory>(backend, 0, CudaMemory::Kind::adopted)};
    const auto address = std::bit_cast<Address>(pointer);
    if (address % alignment != 0)
        throw LaunchError(fmt::format("kiln::cu::adopt: the pointer {:#x} is no multiple of {}, which its type needs.",
                                      address, alignment));
    return backend.adopt(address, std::min(count, SIZE_MAX / element_size) * element_size);
}

void* detail::cuda::address_of(const MemoryRange& range) { return hand_to_program(range, true); }

Device detail::cuda::device_numbered(int ordinal) {
    for (Backend* each : survey_cuda().backends)
        if (static_cast<CudaBackend&>(*each).card.ordinal == ordinal) return Device(*each);
    throw Unsupported(fmt::format("kiln: the route cuda has no GPU {}. `kiln doctor` says why.", ordinal));
}

detail::Exported detail::cuda::export_from_gpu(const MemoryRange& range, bool writes) {
    CudaBackend& backend = cuda_backend_of(device_of(range));
    void* const address = hand_to_program(range, writes);
    static_cast<CudaMemory&>(*range.memory).is_exported = true;
    return {{range.memory, address}, backend.card.ordinal};
}

Queue cu::adopt(Stream stream) {
    detail::expect_own_driver();
    return Queue(backend_with(stream).adopt(stream));
}

cu::Stream cu::native(const Queue& queue) {
    cuda_backend_of(queue.device());
    auto& stream = static_cast<CudaStream&>(state_of(queue));
    stream.expose();
    return stream.handle;
}

}  // namespace kiln
