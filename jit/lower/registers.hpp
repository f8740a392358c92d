#pragma once

#include "jit/lower/target_lowering.hpp"

namespace kiln::detail {

/// Lowers the nodes that are not control flow, and keeps each register's value.
class Registers {
public:
    Registers(const Tree& tree, const Divergence& divergence, Emitter& emit, TargetLowering& target);

    void lower(NodeId id, llvm::Value* mask);
    LaneValues read(NodeId id);

private:
    void define(NodeId id, const LaneValues& value);
    void set(NodeId id, llvm::Value* mask);
    void access_memory(NodeId id, llvm::Value* mask);
    llvm::Value* are_surely_below(const LaneValues& index, const LaneValues& length);
    llvm::Value* stays_left(const Node& node, const LaneValues& left, const LaneValues& right);
    LaneValues evaluate(NodeId id, llvm::Value* mask);
    llvm::Value* private_array(const Node& node);
    llvm::Value* match(const Node& node, llvm::Value* mask);
    LaneValues compute(NodeId id);
    llvm::Value* apply(const Node& node, llvm::ArrayRef<llvm::Value*> operands);
    llvm::Value* does_not_wrap(const LaneValues& narrow, Type type);
    /// What the variable of register `id` holds when its value is `value`.
    llvm::Value* stored_form(NodeId id, const LaneValues& value);

    const Tree& tree_;
    const Divergence& divergence_;
    Emitter& emit_;
    TargetLowering& target_;
    std::vector<LaneValues> values_;
    std::vector<llvm::AllocaInst*> variables_;
    llvm::DenseMap<NodeId, llvm::AllocaInst*> private_arrays_;
    bool is_stencil_;
};

}  // namespace kiln::detail
