// The caller's memory, on any device.
//
// A device with memory of its own works on a mirror. Between two waits the mirror counts: it is filled when a launch
// needs it, and written back only if something else wants those bytes. At a wait the caller's memory counts again.
#pragma once

#include "runtime/core/backend.hpp"

namespace kiln::detail {

/// Calls `launch` with the arguments, the borrowed ones replaced by what the device can reach. A launch that writes
/// the caller's memory delivers results, so it throws for a failed `check` as a read does.
void launch_with_borrowed(Backend& device, std::span<const Argument> arguments, const std::vector<bool>& is_written,
                          FunctionRef<void(std::span<const Argument>)> launch);

/// At each wait for this device, or for any if it is null: the caller may now look at its memory, and change it.
void return_borrowed(const Backend* device);
/// That, and then throws if a `check` has failed.
void finish_wait(Backend& device);

/// kiln itself is about to read or write the host's memory.
void prepare_host_access(const void* data, std::size_t bytes, bool writes);

/// A copy that does not wait has been queued, to or from the host's memory.
void note_pending_copy(QueueState& queue, const void* data, std::size_t bytes, bool writes);
bool has_pending_copies(const QueueState& queue);
void forget_pending_copies(const QueueState& queue);

}  // namespace kiln::detail
