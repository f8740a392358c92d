#pragma once

#include "runtime/drivers/opencl/queue.hpp"
#include "runtime/drivers/queued/memory.hpp"

namespace kiln::detail::opencl {

std::shared_ptr<Memory> memory_for(OpenClBackend& device, MemoryHandle buffer, std::size_t bytes);

/// Null for a `Buffer` that has no memory. It takes no borrowed memory.
cl_mem handle_of(const MemoryRange& range);

}  // namespace kiln::detail::opencl
