// From tree to tree, in the order in which they run, and what is read from the results.
#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

/// A tree without `literal` nodes. Those marked in `is_argument` follow the tree's other arguments, in their order.
Tree bind_literals(Tree tree, std::span<const std::uint64_t> values, const std::vector<bool>& is_argument);

/// A tree without `home` and `address_of` nodes: those variables are elements of private arrays.
Tree move_variables_to_memory(Tree tree);

/// Where a `select` tests integers, a load that only one of its sides needs is made only if that side is chosen. So
/// `select(i < n, p[i], 0)` is as safe as `i < n ? p[i] : 0`.
Tree guard_selected_loads(Tree tree);

/// A tree without `group_as_subgroup`: the shuffles and ballots after it go through shared memory and a barrier.
Tree emulate_subgroup(Tree tree);

/// The 16-bit floats that a target converts with instructions of its own.
struct NativeSmallFloats {
    bool half = false, bfloat16 = false;
};

/// A tree in which the other 16-bit floats are `u16`s, and their conversions arithmetic.
Tree expand_small_floats(Tree tree, NativeSmallFloats native);

/// A tree without functions: each call is replaced by the body.
Tree inline_calls(const Tree& tree);

/// Of a tree without functions: one without generic pointers. Where a pointer's space is chosen at run time, it becomes
/// a tag and a pointer for each space, and an access becomes a branch.
Tree resolve_generic_pointers(Tree tree);

/// What the lowering takes.
inline Tree flatten(Tree tree, NativeSmallFloats native = {}) {
    return resolve_generic_pointers(inline_calls(expand_small_floats(std::move(tree), native)));
}

/// Of a flat tree: a `set` that stands in its variable's own block becomes a new register. A CPU can then see that
/// the lanes of one value count up, though those of an earlier one did not.
Tree rename_straight_assignments(Tree tree);

/// Of a flat tree, for a device that runs `lanes` work-items in step, which `lane` tells apart. One that has taken a
/// lock would wait there for the others to leave the loop. So they go through from that loop to the release one by one.
Tree take_turns_at_locks(Tree tree, Position lane, unsigned lanes);

/// Of a flat tree, for subgroups of one: a tree without shuffles, ballots and matches.
Tree without_exchanges(Tree tree);

/// Of a flat tree, for a driver that deals a group out to subgroups as it likes: a tree that asks for no local or
/// global id. A work-item takes the place that its subgroup and lane should have.
Tree place_by_subgroups(const Tree& tree, const GroupShape& group, unsigned lanes);

/// Of a flat tree, for an OpenCL CPU: with fences where its vectoriser would be very slow, or wrong.
Tree with_obstacles(const Tree& tree);

/// Of a flat tree: for each statement that starts a piece, the node after that piece, and else 0. A long kernel's
/// pieces become functions. None holds a barrier.
std::vector<NodeId> cut_into_pieces(const Tree& tree, const Outline& outline);

/// Inlined math takes a driver quadratic time, so a kernel with hundreds of calls keeps them as calls.
bool has_too_much_math_to_inline(const Tree& tree);

/// For each argument, whether the kernel may write through it.
std::vector<bool> written_arguments(const Tree& tree);

}  // namespace kiln::detail
