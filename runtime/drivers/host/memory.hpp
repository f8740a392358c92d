#pragma once

#include "runtime/core/backend.hpp"

namespace kiln::detail {

/// A device that works on the process's own memory, and whose launches end before they return.
class InProcessBackend : public Backend {
public:
    /// Sets the limits that `host` and the evaluator share.
    InProcessBackend(DeviceInfo description, const Capabilities& abilities);

    std::shared_ptr<Memory> allocate(std::size_t bytes, Placement placement) override;
    std::shared_ptr<QueueState> default_queue() override { return default_queue_; }
    std::shared_ptr<QueueState> make_queue() override;

protected:
    /// Whether its memory has `written_flags`.
    virtual bool tracks_writes() const { return false; }
    WorkGroupInfo group_info_of(const KernelSource& kernel) const;

private:
    std::shared_ptr<QueueState> default_queue_;
};

/// Null for a `Buffer` that has no memory.
inline std::byte* address_of(const MemoryRange& range) {
    return range.memory ? range.memory->host_address() + range.bits : nullptr;
}

}  // namespace kiln::detail
