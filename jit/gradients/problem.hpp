#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

/// One function to differentiate, as a tree of its own: without calls, and with arguments for what it uses of the
/// kernel around it. The members name arguments by their numbers.
struct GradientProblem {
    struct Buffer {
        std::size_t values, gradient;
        /// How many dimensions the launch has. 0 if other work-items may add to this gradient through another buffer.
        unsigned rank;
    };

    Tree tree;
    /// Of `grad`, whose tree ends by passing the function's value.
    std::vector<std::size_t> parameters = {};
    /// Of `launch_adjoint`.
    std::vector<Buffer> buffers = {};
    /// The result will be differentiated in its turn.
    bool is_nested = false;
    unsigned work_items = 1, subgroups = 1;

    bool is_adjoint() const { return !buffers.empty(); }
};

[[noreturn]] void refuse_derivative(Location where, std::string_view cause);

/// A tree whose arguments and arrays come first, once each. Any other pointer is made from one of those *roots* by
/// `offset`s and `member`s, just before its use.
Tree with_rooted_pointers(const Tree& tree, unsigned subgroups);
Tree with_common_values_merged(const Tree& tree);
NodeId root_of(const Tree& tree, NodeId pointer);

/// The result ends by passing the value and its derivative by each parameter, if there are parameters. If one of its
/// loops may make too many trips, it passes last whether one did.
Tree reversed(const GradientProblem& problem);

/// Of a tree with rooted pointers, whose `pass`es are its results.
Tree without_dead_code(const Tree& tree);

}  // namespace kiln::detail
