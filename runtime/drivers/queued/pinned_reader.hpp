#pragma once

#include <kiln/runtime/memory.hpp>

#include <mutex>

namespace kiln::detail {

class QueuedBackend;

/// Reads short results through pinned memory, where the driver is quicker so.
class PinnedReader {
public:
    PinnedReader(QueuedBackend& device, bool is_quicker) : device_(device), is_quicker_(is_quicker) {}

    /// `start` queues a copy of `bytes` to the address that it is given. Returns false, and does nothing, if the copy
    /// would gain nothing or another thread is waiting here.
    bool read(void* to, std::size_t bytes, FunctionRef<void(void*)> start);

private:
    QueuedBackend& device_;
    bool is_quicker_;
    std::mutex mutex_;
    std::shared_ptr<Memory> buffer_;
    void* address_ = nullptr;
};

}  // namespace kiln::detail
