#pragma once

#include "jit/tree/tree.hpp"

namespace kiln::detail {

/// A pure operation on the bits of its operands. `from` is the type of the last operand, and `to` of the result.
std::uint64_t apply_to_bits(Op op, Type from, Type to, std::uint64_t a, std::uint64_t b = 0, std::uint64_t c = 0);

}  // namespace kiln::detail
