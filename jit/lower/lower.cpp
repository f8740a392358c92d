// Control flow. What all lanes agree on becomes jumps; the rest runs under masks.
#include "jit/lower/registers.hpp"
#include "jit/passes/passes.hpp"

namespace kiln::detail {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// Code runs only while its mask has a lane, so a uniform load or store needs no check of its own.
class ControlFlow {
public:
    ControlFlow(const Tree& tree, const Divergence& divergence, Emitter& emit, TargetLowering& target, Value* mask)
        : tree_(tree), divergence_(divergence), outline_(divergence.outline()), emit_(emit),
          registers_(tree, divergence, emit, target), exits_(tree.size()),
          piece_ends_(target.cuts_long_kernels() ? cut_into_pieces(tree, outline_) : std::vector<NodeId>(tree.size())) {
        if (mask != nullptr) mask_variable_ = emit.variable(mask->getType());
        set_mask(mask);
    }

    void block(NodeId id) {
        Exit& exit = exits_[id];
        exit = {emit_.new_block("end")};
        if (divergence_.parks_lanes(id)) {
            exit.parked = emit_.variable(mask_->getType());
            emit_.CreateStore(no_lanes(), exit.parked);
        }
        sequence(id + 1, outline_.end[id], exit.block);
        emit_.fall_into(exit.block);
        if (exit.parked != nullptr) set_mask(emit_.CreateOr(emit_.read(mask_variable_), emit_.read(exit.parked)));
    }

    std::vector<Piece> pieces;

private:
    struct Exit {
        BasicBlock* block = nullptr;
        llvm::AllocaInst* parked = nullptr;
    };

    /// Jumps to `when_empty` as soon as the last lane has left.
    void sequence(NodeId begin, NodeId end, BasicBlock* when_empty) {
        while (begin < end) {
            NodeId stop = piece_ends_[begin];
            if (stop != 0) piece(begin, stop, when_empty);
            else statements(begin, stop = (opens_block(tree_[begin].op) ? outline_.end[begin] : begin) + 1, when_empty);
            begin = stop;
        }
    }

    void piece(NodeId begin, NodeId end, BasicBlock* when_empty) {
        BasicBlock* first = emit_.new_block("piece");
        emit_.fall_into(first);
        statements(begin, end, when_empty);
        pieces.push_back({first, emit_.new_block("after_piece")});
        emit_.fall_into(pieces.back().next);
    }

    void statements(NodeId begin, NodeId end, BasicBlock* when_empty) {
        for (NodeId id = begin; id < end; ++id) {
            const Op op = tree_[id].op;
            if (op == Op::leave) {
                leave(id, when_empty);
                continue;
            }
            if (!opens_block(op)) {
                registers_.lower(id, mask_);
                continue;
            }
            Value* entering = mask_;
            if (op == Op::block) block(id);
            else if (op == Op::loop) loop(id, when_empty);
            else if (divergence_.parks_lanes(id)) masked_if(id);
            else uniform_if(id);

            if (divergence_.loses_lanes(id)) {
                mask_ = emit_.read(mask_variable_);
                emit_.jump_unless(emit_.any(mask_), when_empty);
            } else {
                set_mask(entering);
            }
            id = outline_.end[id];
        }
    }

    void leave(NodeId id, BasicBlock* when_empty) {
        const Exit& exit = exits_[tree_[id].a];
        if (divergence_.is_masked(id)) {
            emit_.CreateStore(emit_.CreateOr(emit_.read(exit.parked), mask_), exit.parked);
            set_mask(no_lanes());
        }
        emit_.jump(divergence_.is_masked(id) ? when_empty : exit.block);
    }

    void loop(NodeId id, BasicBlock* when_empty) {
        BasicBlock* header = emit_.new_block("loop");
        emit_.fall_into(header);
        if (divergence_.loses_lanes(id)) mask_ = emit_.read(mask_variable_);
        sequence(id + 1, outline_.end[id], when_empty);
        emit_.jump(header);
    }

    void uniform_if(NodeId id) {
        Value* entering = mask_;
        BasicBlock* done = emit_.new_block("end_if");
        const auto branch = [&](NodeId begin, NodeId end) -> Value* {
            mask_ = entering;
            sequence(begin, end, done);
            return nullptr;
        };
        const NodeId middle = outline_.first_branch_end[id];
        Value* condition = registers_.read(tree_[id].a).first;
        const auto first = [&] { return branch(id + 1, middle); };
        const auto second = [&] { return branch(middle + 1, outline_.end[id]); };
        if (mask_ != nullptr && reports_a_failed_check(id + 1, middle))
            emit_.usually(emit_.CreateNot(condition), second, first);
        else emit_.either(condition, first, second);
        emit_.fall_into(done);
    }

    void masked_if(NodeId id) {
        Value* condition = emit_.vector(registers_.read(tree_[id].a));
        Value* taken = emit_.CreateAnd(condition, mask_);
        Value* not_taken = emit_.CreateAnd(emit_.CreateNot(condition), mask_);
        const NodeId middle = outline_.first_branch_end[id];
        Value* left_by_first = masked_branch(id + 1, middle, taken);
        set_mask(emit_.CreateOr(left_by_first, masked_branch(middle + 1, outline_.end[id], not_taken)));
    }

    /// Returns the lanes that reach its end.
    Value* masked_branch(NodeId begin, NodeId end, Value* lanes) {
        if (begin >= end) return lanes;
        set_mask(lanes);
        BasicBlock* done = emit_.new_block("end_branch");
        if (!is_cheaper_than_a_test(begin, end)) emit_.jump_unless(emit_.any(lanes), done);
        sequence(begin, end, done);
        emit_.fall_into(done);
        return emit_.read(mask_variable_);
    }

    /// Whether that is the first thing that these nodes do. A CPU should not have to jump over it.
    bool reports_a_failed_check(NodeId begin, NodeId end) const {
        const auto is_address = [&](NodeId id) { return tree_[id].op == Op::offset || tree_[id].op == Op::copy; };
        for (NodeId id = begin; id < end && !opens_block(tree_[id].op); ++id) {
            if (tree_[id].op != Op::atomic_compare_exchange) continue;
            NodeId base = tree_[id].a;
            while (is_address(base)) base = tree_[base].a;
            return tree_[base].op == Op::argument &&
                   static_cast<ArgumentRole>(tree_[base].a) == ArgumentRole::log_for_checks;
        }
        return false;
    }

    /// Short arithmetic is harmless under an empty mask, and a mispredicted jump around it would cost more.
    bool is_cheaper_than_a_test(NodeId begin, NodeId end) const {
        constexpr unsigned most_instructions = 12;
        unsigned instructions = 0;
        for (NodeId id = begin; id < end && instructions <= most_instructions; ++id) {
            const Op op = tree_[id].op;
            if (op == Op::constant || op == Op::argument || op == Op::copy || op == Op::pass) continue;
            const bool is_slow = is_library_math(op) || op == Op::divide || op == Op::modulo || op == Op::sqrt;
            const bool is_masked_jump = op == Op::leave && divergence_.is_masked(id);
            if (is_slow || !(is_pure(op) || op == Op::set || is_masked_jump)) return false;
            ++instructions;
        }
        return instructions <= most_instructions;
    }

    void set_mask(Value* mask) {
        mask_ = mask;
        if (mask != nullptr) emit_.CreateStore(mask, mask_variable_);
    }

    Value* no_lanes() const { return llvm::Constant::getNullValue(mask_->getType()); }

    const Tree& tree_;
    const Divergence& divergence_;
    const Outline& outline_;
    Emitter& emit_;
    Registers registers_;
    std::vector<Exit> exits_;
    std::vector<NodeId> piece_ends_;
    // The variable carries the mask across jumps. The value beside it is often a constant, which saves masked accesses.
    llvm::AllocaInst* mask_variable_ = nullptr;
    Value* mask_ = nullptr;
};

llvm::FastMathFlags flags_for(Math math) {
    llvm::FastMathFlags flags;
    if (math == Math::fast) {
        // With these two a NaN or an infinity would be poison, and could steer a mask.
        flags.setFast();
        flags.setNoNaNs(false);
        flags.setNoInfs(false);
    }
    flags.setAllowContract(math != Math::strict);
    return flags;
}

}  // namespace

std::vector<Piece> lower(const KernelSource& kernel, const Divergence& divergence, Emitter& emit,
                         TargetLowering& target, Value* mask) {
    emit.setFastMathFlags(flags_for(kernel.options.math));
    ControlFlow flow(kernel.tree, divergence, emit, target, mask);
    flow.block(0);
    return std::move(flow.pieces);
}

}  // namespace kiln::detail
