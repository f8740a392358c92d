// What can be told of a user's operator from its trace.
#pragma once

#include "jit/tree/tree.hpp"

namespace kiln::detail {

/// Whether each result of a binary operator is one operation that commutes, on the same leaf of its two operands.
bool is_known_to_commute(const Tree& tree, Routine routine);

/// Whether a binary operator is a difference or a quotient, or treats its right operand as an element and its left as a
/// total: `total + x * x`.
bool is_known_not_to_associate(const Tree& tree, Routine routine);

/// Whether the function, or one that it calls, has floating arithmetic that rounds.
bool has_rounding(const Tree& tree, Routine routine);

/// Whether each result of a binary operator is the sum of the same leaf of its two operands.
bool adds_leaves(const Tree& tree, Routine routine);

/// The operation, if the whole of a binary operator is one that commutes, on its two operands as they are.
std::optional<Op> sole_operation(const Tree& tree, Routine routine);

}  // namespace kiln::detail
