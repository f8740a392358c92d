#pragma once

#include "jit/tree/tree.hpp"

namespace kiln::detail {

/// The second function of a `gradient` node: it fails a `check` if its parameter holds.
Routine define_report_of_trips(Location where);

}  // namespace kiln::detail
