// Memory that another library has lent, and wants back when kiln is done with it.
#pragma once

#include "runtime/core/backend.hpp"

namespace kiln::detail {

/// The range's memory, as a pointer that keeps it and every loan in that range alive. The range need keep neither.
std::shared_ptr<Memory> keeper_of(const MemoryRange& range);

}  // namespace kiln::detail
