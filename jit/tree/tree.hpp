#pragma once

#include <kiln/tree/record.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace kiln::detail {

/// `kiln/tree/op.hpp` says what each field means for each operation.
struct Node {
    Op op = Op::nothing;
    Type type = Type::none;
    Order order = Order::relaxed;
    Scope scope = Scope::group;
    NodeId a = 0, b = 0, c = 0;
    std::uint64_t data = 0;

    std::array<NodeId, 3> operands() const { return {a, b, c}; }
    /// Of a `store_pack`.
    bool is_streaming() const { return c != 0; }
    /// A `likely_consecutive` that may give any lane's value in place of this one's. It serves as a guess.
    bool is_any_lanes() const { return op == Op::likely_consecutive && data == 2; }
    /// A `select` whose second operand, where it is chosen, equals the third, and is mostly chosen.
    bool is_shortcut() const { return op == Op::select && (data == 1 || is_shift()); }
    /// The shortcut that gives a shifted view's index.
    bool is_shift() const { return op == Op::select && data == 3; }
    /// A `less` of an unsigned index and a length. It may be false where it should hold, so that a CPU can answer for
    /// all its lanes at once.
    bool is_quick_test() const { return op == Op::less && data != 0; }
    /// A `select` whose condition is such a test of its second operand.
    bool follows_quick_test() const { return op == Op::select && data == 2; }
    /// A `select` that replaces an index out of bounds. The evaluator stops there instead.
    bool is_bounds_guard() const { return op == Op::select && data == 4; }
    /// A `fence` that is there only to stop an analysis in the driver's compiler.
    bool is_obstacle() const { return op == Op::fence && data != 0; }
    friend bool operator==(const Node&, const Node&) = default;
};
static_assert(std::has_unique_object_representations_v<Node>, "shapes are compared as bytes");

// docs/limits.md lists these.
inline constexpr std::size_t max_nodes = std::size_t{1} << 20;
inline constexpr std::size_t max_nesting = 1024, max_barriers = 1024, max_functions = 1024, max_captures = 1024;
inline constexpr std::size_t max_private_bytes = std::size_t{64} << 10;
/// Far beyond any device, and small enough that no sum of array sizes overflows.
inline constexpr std::size_t max_array_bytes = std::size_t{1} << 40;

[[noreturn]] void throw_too_many_nodes(Location where);

/// `nodes` and `arguments` are the tree's shape: two traces that agree on them can share their code.
struct Tree {
    std::vector<Node> nodes;
    std::vector<Type> arguments;
    std::vector<std::uint64_t> literals;
    std::vector<Location> locations;  ///< One for each node.

    const Node& operator[](NodeId id) const { return nodes[id]; }
    NodeId size() const { return static_cast<NodeId>(nodes.size()); }
    [[gnu::always_inline]] NodeId append(const Node& node, Location where) {
        const NodeId id = size();
        if (id == max_nodes) throw_too_many_nodes(where);
        // Member by member, so that a node that has just been put together is not read back from memory as a whole.
        nodes.emplace_back() = {node.op, node.type, node.order, node.scope, node.a, node.b, node.c, node.data};
        locations.emplace_back() = {where.file, where.line};
        return id;
    }
};

/// The node, with each operand `id` replaced by `renamed[id]`.
Node with_operands_renamed(Node node, std::span<const NodeId> renamed);

/// How a tree's blocks nest.
struct Outline {
    explicit Outline(const Tree& tree);

    /// The node that opens the block around each node. Both branches of an `if` belong to the `if`.
    std::vector<NodeId> parent;
    /// For a node that opens a block, and for an `else`: the `end`.
    std::vector<NodeId> end;
    /// For an `if`: its `else`, or its `end` where it has none.
    std::vector<NodeId> first_branch_end;
};

/// "blur.cpp:41".
std::string describe(Location where);

/// "7", or "(7, 2, 0)".
std::string describe_work_item(const std::array<std::uint64_t, 3>& id, bool is_flat);

/// A tree without `literal` nodes. Those marked in `is_argument` follow the tree's other arguments, in their order.
Tree bind_literals(Tree tree, std::span<const std::uint64_t> values, const std::vector<bool>& is_argument);

/// A tree without `home` and `address_of` nodes: those variables are elements of private arrays.
Tree move_variables_to_memory(Tree tree);

/// Where a `select` tests integers, a load that only one of its sides needs is made only if that side is chosen. So
/// `select(i < n, p[i], 0)` is as safe as `i < n ? p[i] : 0`.
Tree guard_selected_loads(Tree tree);

/// Throws a `TraceError` if the tree would pass a limit once its functions are inlined.
void check_inlined_size(const Tree& tree);

/// A tree without functions: each call is replaced by the body.
Tree inline_calls(const Tree& tree);

/// Of a tree without functions: one without generic pointers. Where a pointer's space is chosen at run time, it becomes
/// a tag and a pointer for each space, and an access becomes a branch.
Tree resolve_generic_pointers(Tree tree);

/// What the lowering takes.
inline Tree flatten(const Tree& tree) { return resolve_generic_pointers(inline_calls(tree)); }

/// Of a flat tree, for an OpenCL CPU: with fences where its vectoriser would be very slow, or wrong.
Tree with_obstacles(const Tree& tree);

/// Of a flat tree, for a device that runs `lanes` work-items in step, which `lane` tells apart. One that has taken a
/// lock would wait there for the others to leave the loop. So they go through from that loop to the release one by one.
Tree take_turns_at_locks(Tree tree, Position lane, unsigned lanes);

/// Of a flat tree: the size of a work-item's registers that may be alive at a barrier.
std::size_t bytes_across_barriers(const Tree& tree);

/// Inlined math takes a driver quadratic time, so a kernel with hundreds of calls keeps them as calls.
bool has_too_much_math_to_inline(const Tree& tree);

/// For each argument, whether the kernel may write through it.
std::vector<bool> written_arguments(const Tree& tree);

/// Whether each result of a binary operator is one operation that commutes, on the same leaf of its two operands.
bool is_known_to_commute(const Tree& tree, Routine routine);

/// Whether a binary operator is a difference or a quotient, or treats its right operand as an element and its left as a
/// total: `total + x * x`.
bool is_known_not_to_associate(const Tree& tree, Routine routine);

/// The `end` that closes the block which this node opens.
NodeId end_of_block(const Tree& tree, NodeId opener);

/// Whether the function, or one that it calls, has floating arithmetic that rounds.
bool has_rounding(const Tree& tree, Routine routine);

/// The operation, if the whole of a binary operator is one that commutes, on its two operands as they are.
std::optional<Op> sole_operation(const Tree& tree, Routine routine);

}  // namespace kiln::detail
