#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/drivers/queued/pinned_reader.hpp"
#include "runtime/drivers/queued/queues.hpp"

namespace kiln::detail {

/// A device with memory and queues of its driver's.
class QueuedBackend : public Backend {
public:
    QueuedBackend(DeviceInfo description, const Capabilities& abilities, bool reads_sooner_when_pinned)
        : Backend(std::move(description), abilities), pinned_reader(*this, reads_sooner_when_pinned) {}

    std::shared_ptr<QueueState> default_queue() override { return queues().default_queue(); }
    /// Listing a device must stay cheap, so this is what first makes its context.
    virtual Queues& queues() = 0;

    PinnedReader pinned_reader;
};

}  // namespace kiln::detail
