#pragma once

#include "runtime/mpi/blocks.hpp"

namespace kiln::detail {

class Builder;

/// Calls `holds` with each captured array that the traced kernel indexes, and with the indices that it may use while
/// its global ids lie in these intervals, where those can be told.
bool holds_for_all_indices(const Builder& trace, const std::array<Interval, 3>& ids,
                           const std::array<std::size_t, 3>& sizes,
                           FunctionRef<bool(const MemoryRange& array, std::optional<Interval> indices)> holds);

}  // namespace kiln::detail
