#pragma once

#include "jit/lower/target_lowering.hpp"

namespace kiln::detail {

/// Lowers the nodes that are not control flow, and keeps each register's value.
class Registers {
public:
    Registers(const Tree& tree, const Divergence& divergence, Emitter& emit, Target& target);

    void lower(NodeId id, llvm::Value* mask);
    Spread read(NodeId id);

private:
    void define(NodeId id, const Spread& value);
    void set(NodeId id, llvm::Value* mask);
    void access_memory(NodeId id, llvm::Value* mask);
    llvm::Value* are_surely_below(const Spread& index, const Spread& length);
    llvm::Value* stays_left(const Node& node, const Spread& left, const Spread& right);
    Spread evaluate(NodeId id, llvm::Value* mask);
    llvm::Value* private_array(const Node& node);
    llvm::Value* match(const Node& node, llvm::Value* mask);
    Spread compute(NodeId id);
    llvm::Value* apply(const Node& node, llvm::ArrayRef<llvm::Value*> operands);
    llvm::Value* does_not_wrap(const Spread& narrow, Type type);
    /// What the variable of register `id` holds when its value is `value`.
    llvm::Value* stored_form(NodeId id, const Spread& value);

    const Tree& tree_;
    const Divergence& divergence_;
    Emitter& emit_;
    Target& target_;
    std::vector<Spread> values_;
    std::vector<llvm::AllocaInst*> variables_;
    llvm::DenseMap<NodeId, llvm::AllocaInst*> private_arrays_;
    bool is_stencil_;
};

}  // namespace kiln::detail
