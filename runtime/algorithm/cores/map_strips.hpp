#pragma once

#include "runtime/algorithm/cores/fused_call.hpp"

namespace kiln::detail {

void map_in_strips(FusedCall& fused, const Strips& strips, const Destination& out);

}  // namespace kiln::detail
