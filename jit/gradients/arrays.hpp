// The memory that a differentiated function touches. An array is named by its root.
#pragma once

#include "jit/gradients/problem.hpp"

#include <map>
#include <set>

namespace kiln::detail {

using ArraySet = std::set<NodeId>;

struct GradientArray {
    enum class Kind : std::uint8_t { constant, log, with_gradient, own };

    Kind kind = Kind::constant;
    bool is_written = false;
    /// Of an own one, as its accesses show it.
    std::uint64_t elements = 0, element_bytes = 0;
    std::map<std::uint64_t, Type> leaves = {};
    /// Of a buffer with a gradient: the argument for that, and whether no two work-items read one element.
    std::size_t gradient = 0;
    bool is_read_apart = false;
};

/// Throws a `TraceError` for a write that no derivative can follow.
std::map<NodeId, GradientArray> arrays_of(const GradientProblem& problem);

/// A load, a store or an atomic operation. A pack's load is one for each of its `result`s.
struct ArrayAccess {
    static std::optional<ArrayAccess> at(const Tree& tree, NodeId id);

    NodeId root, pointer;
    std::uint64_t more_bytes;
    Type type;
    /// What it writes, or 0.
    NodeId value;
};

}  // namespace kiln::detail
