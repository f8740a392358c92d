#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/drivers/opencl/queues.hpp"

namespace kiln::detail::opencl {

std::shared_ptr<Memory> memory_for(OpenClBackend& device, MemoryHandle buffer, std::size_t bytes);

// Neither takes borrowed memory.
/// Null for a `Buffer` that has no memory.
cl_mem handle_of(const MemoryRange& range);
/// The range must have memory. Throws a `LaunchError` if the host has it mapped.
Use use_of(const MemoryRange& range, bool writes);

}  // namespace kiln::detail::opencl
