// Derivatives in reverse mode, from tree to tree. docs/architecture.md describes the method.
#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

/// The most trips of a loop whose variables must be kept for its derivative. docs/limits.md lists it.
inline constexpr unsigned bits_of_most_trips = 28;
inline constexpr std::uint64_t most_kept_trips = std::uint64_t{1} << bits_of_most_trips;

/// Of a tree without literals and homes: one in which each `gradient` node is written out. Throws a `TraceError` for
/// what cannot be differentiated.
Tree expand_gradients(Tree tree, const GroupShape& group, unsigned subgroup_size);

}  // namespace kiln::detail
