// The steps that the language's collectives and the algorithms share. All lanes of a subgroup must reach them.
#pragma once

#include "jit/lang/any_value.hpp"

#include <kiln/lang/atomic.hpp>
#include <kiln/lang/control.hpp>
#include <kiln/lang/group.hpp>
#include <kiln/lang/math.hpp>

namespace kiln::detail {

/// The lanes that work together: a subgroup, or the first part of one.
struct Lanes {
    Value<int> id;
    Value<int> count;
    /// Known while tracing, and at least `count`.
    unsigned max_count;
};

/// Leaves the combination of the lanes' values in lane 0. `op` sees only neighbouring runs of those values.
void reduce_to_first_lane(AnyValue& value, const Combiner& op, const Lanes& lanes);

/// Leaves in each lane the combination of the values up to its own.
void scan_across_lanes(AnyValue& value, const Combiner& op, const Lanes& lanes);

}  // namespace kiln::detail
