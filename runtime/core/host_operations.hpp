// A copy or a read that stands in a kernel's lambda runs while that is traced, before any of the kernel.
#pragma once

#include "jit/tree/builder.hpp"

#include <kiln/runtime/memory.hpp>

namespace kiln::detail {

/// Before the host reads or writes a buffer. Throws a `TraceError` where a trace would put that out of order.
void note_host_operation(const MemoryRange& range, bool writes, Location where);

/// Throws a `TraceError` if the kernel writes what the host has touched during its trace.
void expect_untouched_outputs(const Builder& builder, const std::vector<bool>& is_written);

}  // namespace kiln::detail
