#pragma once

#include "jit/tree/tree.hpp"

namespace kiln::detail {

/// The first rule of `op.hpp` that a finished tree breaks, or nothing.
std::optional<std::string> first_flaw(const Tree& tree);

/// Where `KILN_VERIFY` is set, throws a `BuildError` for a flaw, and names the step that made the tree.
void verify(const Tree& tree, std::string_view made_by);

}  // namespace kiln::detail
