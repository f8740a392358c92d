#pragma once

#include <kiln/cuda.hpp>
#include <kiln/runtime/tensors.hpp>

namespace kiln::detail::cuda {

/// By CUDA's own numbers. Throws `Unsupported` if there is none.
Device device_numbered(int ordinal);

/// The current queue is put behind all work on the range.
Exported export_from_gpu(const MemoryRange& range, bool writes);

}  // namespace kiln::detail::cuda
