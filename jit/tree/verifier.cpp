#include "jit/tree/verifier.hpp"

#include "jit/environment.hpp"
#include "jit/tree/matrix_instruction.hpp"
#include "jit/tree/tile_instruction.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

bool is_number(Type type) { return type >= Type::boolean && type <= Type::f64; }

class Verifier {
public:
    explicit Verifier(const Tree& tree) : tree_(tree), region_of_(tree.size()), is_open_(tree.size()) {}

    /// The nodes come in their order.
    const char* flaw_of(NodeId id) {
        const Node& node = tree_[id];
        if (id == 0 ? node.op != Op::block : open_.empty()) return "one block must hold the whole kernel";
        if (const char* flaw = flaw_in_operands(id)) return flaw;
        if (!has_sound_types(node)) return "its types do not fit";
        if (!has_its_rows(id)) return "its row of passes or of results is broken";
        return enter_or_leave(id);
    }

    bool has_open_block() const { return !open_.empty(); }

private:
    /// A region is a block, or one branch of an `if`. The node that starts it names it.
    struct Open {
        NodeId opener, region;
    };

    const char* flaw_in_operands(NodeId id) const {
        const Node& node = tree_[id];
        for (unsigned k = 0; k < operand_count(node.op); ++k) {
            const NodeId operand = node.operands()[k];
            if (operand >= id) return "an operand is defined after it";
            if (node.op == Op::leave) return can_leave(operand) ? nullptr : "it leaves no block that is round it";
            if (node.op == Op::tile && operand == 0) return nullptr;
            if (node.op == Op::call || node.op == Op::tile || node.op == Op::gradient)
                return tree_[operand].op == Op::function && !is_open_[operand] ? nullptr
                                                                               : "it calls no finished function";
            if (tree_[operand].type == Type::none) return "an operand has no value";
            if (!is_open_[region_of_[operand]]) return "an operand's block has ended";
        }
        return nullptr;
    }

    bool can_leave(NodeId block) const {
        const auto found = std::find_if(open_.rbegin(), open_.rend(), [&](const Open& each) {
            return each.opener == block || tree_[each.opener].op == Op::function;
        });
        return found != open_.rend() && found->opener == block &&
               (tree_[block].op == Op::block || tree_[block].op == Op::function);
    }

    bool has_sound_types(const Node& node) const {
        const unsigned count = operand_count(node.op);
        const Type type = node.type, a = count > 0 ? tree_[node.a].type : type,
                   b = count > 1 ? tree_[node.b].type : type, c = count > 2 ? tree_[node.c].type : type;
        switch (node.op) {
        case Op::literal: return node.data < tree_.literals.size() && is_number(type);
        case Op::argument: return node.data < tree_.arguments.size() && tree_.arguments[node.data] == type;
        case Op::constant:
        case Op::parameter:
        case Op::result: return type != Type::none;
        case Op::copy:
        case Op::pass: return a == type;
        case Op::convert: return can_convert(a, type);
        case Op::bit_cast: return size_of(a) == size_of(type) && !is_pointer(a) && !is_pointer(type);
        case Op::select: return a == Type::boolean && b == type && c == type;
        case Op::shared_array: return type == Type::shared_pointer;
        case Op::private_array:
        case Op::address_of: return type == Type::private_pointer;
        case Op::offset: return is_pointer(a) && a == type && b == Type::i64;
        case Op::member: return is_pointer(a) && a == type;
        case Op::address: return is_pointer(a) && type == Type::i64;
        case Op::load:
        case Op::load_pack: return is_pointer(a) && is_number(type);
        case Op::store: return is_pointer(a) && is_number(b);
        case Op::store_pack: return is_pointer(a);
        case Op::shuffle: return is_number(type) && a == type && b == Type::i32;
        case Op::ballot: return a == Type::boolean && type == Type::u64;
        case Op::match: return a == Type::u32 && type == Type::u64;
        case Op::set: return a == b;
        case Op::if_: return a == Type::boolean;
        default: break;
        }
        if (is_atomic(node.op)) return is_pointer(a) && size_of(type) >= 4 && is_number(type) && b == type && c == type;
        if (is_comparison(node.op)) return is_number(a) && a == b && type == Type::boolean;
        return !is_pure(node.op) || (works_on(node.op, type) && a == type && b == type && c == type);
    }

    static bool can_convert(Type from, Type to) {
        if (is_small_float(from) || is_small_float(to)) return from == Type::f32 || to == Type::f32;
        return is_pointer(from) ? to == Type::generic_pointer : is_number(to);
    }

    static bool works_on(Op op, Type type) {
        if (op == Op::fma || op >= Op::sqrt) return is_floating(type);
        if (op >= Op::bit_and && op <= Op::bit_not) return is_integer(type) || type == Type::boolean;
        const bool needs_integers = op == Op::likely_consecutive || op == Op::modulo || op == Op::shift_left ||
                                    op == Op::shift_right || (op >= Op::popcount && op <= Op::countr_zero);
        return is_integer(type) || (is_floating(type) && !needs_integers);
    }

    bool is_row_of(Op op, std::uint64_t first, std::uint64_t count) const {
        return first <= tree_.size() && count <= tree_.size() - first &&
               std::ranges::all_of(std::span(tree_.nodes).subspan(first, count),
                                   [&](const Node& each) { return each.op == op; });
    }

    bool has_its_rows(NodeId id) const {
        const Node& node = tree_[id];
        const auto follows_passes = [&](std::uint64_t count) { return is_row_of(Op::pass, id - count, count); };
        switch (node.op) {
        case Op::store_pack: return follows_passes(node.data);
        case Op::load_pack: return is_row_of(Op::result, id + 1, node.data);
        case Op::call: return follows_passes(node.data) && is_row_of(Op::result, id + 1, tree_[node.a].data);
        case Op::matrix:
            return follows_passes(MatrixInstruction::of(node).operands) &&
                   is_row_of(Op::result, id + 1, MatrixInstruction::of(node).results);
        case Op::gradient: return follows_passes(node.data);
        case Op::tile: return follows_passes(TileInstruction::of(node).operands);
        case Op::result:
            return tree_[id - 1].op == Op::result || tree_[id - 1].op == Op::matrix || tree_[id - 1].op == Op::call ||
                   tree_[id - 1].op == Op::load_pack || tree_[id - 1].op == Op::gradient;
        case Op::end:
            return tree_[open_.back().opener].op != Op::function || follows_passes(tree_[open_.back().opener].data);
        default: return true;
        }
    }

    const char* enter_or_leave(NodeId id) {
        const Op op = tree_[id].op;
        if (id != 0) region_of_[id] = open_.back().region;
        if (op == Op::else_ && tree_[open_.back().region].op != Op::if_) return "it follows no first branch of an if";
        if (op == Op::else_ || op == Op::end) is_open_[open_.back().region] = false;
        if (op == Op::end) open_.pop_back();
        if (op == Op::else_) open_.back().region = id;
        if (opens_block(op)) open_.push_back({id, id});
        is_open_[id] = op == Op::else_ || opens_block(op);
        return nullptr;
    }

    const Tree& tree_;
    std::vector<NodeId> region_of_;
    std::vector<bool> is_open_;
    std::vector<Open> open_;
};

}  // namespace

std::optional<std::string> first_flaw(const Tree& tree) {
    if (tree.locations.size() != tree.size()) return "some nodes have no line";
    Verifier verifier(tree);
    for (NodeId id = 0; id < tree.size(); ++id)
        if (const char* flaw = verifier.flaw_of(id))
            return fmt::format("node {} ({}, from {}): {}", id, name_of(tree[id].op), describe(tree.locations[id]),
                               flaw);
    if (verifier.has_open_block()) return "a block has no end";
    return {};
}

void verify(const Tree& tree, std::string_view made_by) {
    if (variable("KILN_VERIFY").empty()) return;
    if (const std::optional<std::string> flaw = first_flaw(tree))
        throw BuildError(fmt::format("{} failed (a fault in kiln): {}.", made_by, *flaw));
}

}  // namespace kiln::detail
