// kiln's objects as CUDA's, and back. This needs no header or library of CUDA's.
//
// On a device whose route is not `cuda`, each throws `Unsupported`.
#pragma once

#include <kiln/runtime/queue.hpp>

struct CUstream_st;

namespace kiln {
namespace detail::cuda {

MemoryRange adopt_memory(const void* pointer, std::size_t count, std::size_t element_size, std::size_t alignment,
                         Device device);
void* address_of(const MemoryRange& range);

}  // namespace detail::cuda

/// Thrust has the name `cuda`.
namespace cu {

/// Both `cudaStream_t` and `CUstream`.
using Stream = CUstream_st*;

/// A queue for the stream. While the queue lives, it is its device's default one on this thread, unless another is
/// adopted later. The stream must outlive it, and belong to a device's primary context. It does not wait as it dies.
Queue adopt(Stream stream);
/// The queue's stream.
Stream native(const Queue& queue);

/// A span over device, managed or pinned memory, which must outlive the work on it.
template <KernelElement T>
Span<T> adopt(T* pointer, std::size_t size, Device device = default_device()) {
    return detail::Storage::view<T>(detail::cuda::adopt_memory(pointer, size, sizeof(T), alignof(T), device));
}

/// The address of the first element. Use it on the stream that kiln's work on the array has gone to, or after a wait.
template <BufferOrSpan Array>
auto* native(Array&& array) {
    using T = typename std::remove_cvref_t<Array>::value_type;
    using Element = std::conditional_t<std::convertible_to<Array&, Span<T>>, T, const T>;
    return static_cast<Element*>(detail::cuda::address_of(detail::Storage::of(array)));
}

}  // namespace cu
}  // namespace kiln
