#pragma once

#include "jit/passes/passes.hpp"
#include "jit/tree/verifier.hpp"

namespace kiln::detail {

/// What a pass builds its new tree with.
class Rewriter {
public:
    explicit Rewriter(const Tree& old)
        : source(old), renamed(old.size()), result_{.arguments = old.arguments, .literals = old.literals} {}

    /// What is added from now on has the line of this node of the source.
    void move_to(NodeId id) { where_ = source.locations[id]; }
    NodeId add(const Node& node) { return result_.append(node, where_); }
    NodeId constant(Type type, std::uint64_t bits) { return add({.op = Op::constant, .type = type, .data = bits}); }
    NodeId next_id() const { return result_.size(); }

    void copy(NodeId id) {
        move_to(id);
        renamed[id] = add(with_operands_renamed(source[id], renamed));
    }

    /// A loop whose counter of this type goes from 0 up to `count`.
    void repeat(Type type, std::uint64_t count, FunctionRef<void(NodeId counter)> body) {
        const NodeId block = add({.op = Op::block}), counter = constant(type, 0);
        add({.op = Op::loop});
        add({.op = Op::if_,
             .a = add({.op = Op::less_equal, .type = Type::boolean, .a = constant(type, count), .b = counter})});
        add({.op = Op::leave, .a = block});
        add({.op = Op::end});
        body(counter);
        add({.op = Op::set,
             .a = counter,
             .b = add({.op = Op::add, .type = type, .a = counter, .b = constant(type, 1)})});
        add({.op = Op::end});
        add({.op = Op::end});
    }

    Tree finish(std::string_view pass) {
        verify(result_, pass);
        return std::move(result_);
    }

    const Tree& source;
    /// For each register of the source, the new one.
    std::vector<NodeId> renamed;

private:
    Location where_;
    Tree result_;
};

}  // namespace kiln::detail
