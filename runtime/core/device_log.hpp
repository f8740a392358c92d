#pragma once

#include <kiln/runtime/memory.hpp>

#include <atomic>
#include <mutex>

namespace kiln::detail {

/// The host's end of a device's `print`s and `check`s.
class DeviceLog {
public:
    explicit DeviceLog(Backend& backend) : backend_(backend) {}

    /// Calls `launch` with the log's buffer. If the kernel prints, this waits for it and writes its lines.
    void launch(bool prints, FunctionRef<void(const MemoryRange&)> launch);
    /// Throws a `KernelFault` if a check has failed since the last call.
    void report_failure();
    bool may_have_failed() const { return may_have_failed_; }

private:
    void drain();
    void throw_if_failed();

    Backend& backend_;
    // Held across a launch too, so that none runs between reading the buffer and clearing it.
    std::mutex mutex_;
    MemoryRange buffer_;
    std::atomic<bool> may_have_failed_;
    std::string failure_;
};

}  // namespace kiln::detail
