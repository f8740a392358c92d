#pragma once

namespace kiln::detail {

/// Empties the pools of all devices, since several may share one memory.
void release_all_scratch();

}  // namespace kiln::detail
