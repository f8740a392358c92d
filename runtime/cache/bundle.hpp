#pragma once

#include "runtime/cache/stored_kernel.hpp"

namespace kiln::detail {

bool has_bundles();

/// Offers `load` each bundled kernel that fits, until one loads without a `BuildError`. Otherwise it notes why none
/// did. `wanted` has no code, and its binding holds the literals.
void load_from_bundles(const StoredKernel& wanted, FunctionRef<void(const StoredKernel&)> load);

}  // namespace kiln::detail
