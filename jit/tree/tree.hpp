#pragma once

#include <kiln/tree/record.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace kiln::detail {

// The `data` of some operations is a hint. Bundles hash these numbers.
enum class SelectHint : std::uint8_t {
    none,
    /// The second operand, where it is chosen, equals the third, and is mostly chosen.
    shortcut,
    /// The condition is a quick test of the second operand.
    follows_quick_test,
    /// The shortcut that gives a shifted view's index.
    shift,
    /// It replaces an index out of bounds. The evaluator stops there instead.
    bounds_guard,
    /// The third operand is chosen. It is the normal quantile of the second, which lies from 2^-33 to 1/2.
    lower_quantile,
    /// The second operand only mends the third at a few points, so the derivative is always the third's.
    special_case,
};

enum class CopyHint : std::uint8_t {
    none,
    stops_gradient,
    /// In the rule of an own derivative: the adjoint of that result.
    gives_gradient,
};

enum class AddHint : std::uint8_t {
    none,
    /// In such a rule: adds the second operand to the adjoint of the first.
    to_gradient,
};

enum class IfHint : std::uint8_t {
    none,
    /// The condition holds. The second branch is the rule for the first one's derivative.
    own_derivative,
};

enum class RootHint : std::uint8_t {
    /// The operand is a sum of squares.
    length = 1,
};

enum class AtomicHint : std::uint8_t {
    none,
    /// Nothing uses the result, and many lanes may add to one place. They may first add up among themselves.
    merges,
};

enum class LessHint : std::uint8_t {
    none,
    /// Of an unsigned index and a length. It may be false where it should hold, so that a CPU can answer for all its
    /// lanes at once.
    quick_test,
};

enum class ConsecutiveHint : std::uint8_t {
    none,
    /// It may give any lane's value in place of this one's, and serves as a guess.
    any_lane = 2,
};

enum class FenceHint : std::uint8_t {
    none,
    /// It is there only to stop an analysis in the driver's compiler.
    obstacle,
};

enum class LoadHint : std::uint8_t {
    none,
    /// Nothing uses the result. It only starts to bring the place, on a CPU the first lane's, into a cache.
    prefetch,
    /// Nothing will read the place again, so a cache should drop it first.
    streaming,
};

constexpr Op op_of(CopyHint /*hint*/) { return Op::copy; }
constexpr Op op_of(AddHint /*hint*/) { return Op::add; }
constexpr Op op_of(RootHint /*hint*/) { return Op::sqrt; }
constexpr Op op_of(IfHint /*hint*/) { return Op::if_; }
constexpr Op op_of(AtomicHint /*hint*/) { return Op::atomic_add; }
constexpr Op op_of(LoadHint /*hint*/) { return Op::load; }
constexpr Op op_of(SelectHint /*hint*/) { return Op::select; }
constexpr Op op_of(LessHint /*hint*/) { return Op::less; }
constexpr Op op_of(ConsecutiveHint /*hint*/) { return Op::likely_consecutive; }
constexpr Op op_of(FenceHint /*hint*/) { return Op::fence; }

template <class T>
concept Hint = requires(T hint) { op_of(hint); };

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
    bool has(Hint auto hint) const { return op == op_of(hint) && data == static_cast<std::uint64_t>(hint); }
    bool is_shortcut() const { return has(SelectHint::shortcut) || has(SelectHint::shift); }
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

/// Throws a `TraceError` if the tree would pass a limit once its functions are inlined.
void check_inlined_size(const Tree& tree);

/// The `end` that closes the block which this node opens.
NodeId end_of_block(const Tree& tree, NodeId opener);

/// For each register, the last node that has it as an operand, or 0.
std::vector<NodeId> last_uses(const Tree& tree);
/// For each register, whether a `set` writes it.
std::vector<bool> variables_of(const Tree& tree);

}  // namespace kiln::detail
