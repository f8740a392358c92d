#pragma once

#include "runtime/drivers/opencl/queues.hpp"

namespace kiln::detail::opencl {

/// Reads short results through pinned memory, where the driver is quicker so.
class PinnedReader {
public:
    explicit PinnedReader(OpenClBackend& device) : device_(device) {}

    /// `start` queues a copy of `bytes` to the address that it is given. Returns false, and does nothing, if the copy
    /// would gain nothing or another thread is waiting here.
    bool read(void* to, std::size_t bytes, FunctionRef<void(void*)> start);

private:
    OpenClBackend& device_;
    std::mutex mutex_;
    MemoryHandle buffer_;
    void* address_ = nullptr;
};

}  // namespace kiln::detail::opencl
