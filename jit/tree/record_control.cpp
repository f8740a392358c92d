// Recording of branches, loops and functions.
#include "jit/tree/builder.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

namespace kiln::detail::record {
namespace {

using Role = Builder::Role;

/// The innermost open block with this role, within the function being traced.
const Builder::OpenBlock* enclosing(const Builder& builder, Role role) {
    const auto found = std::find_if(builder.open_blocks.rbegin(), builder.open_blocks.rend(), [&](const auto& block) {
        return block.role == role || block.role == Role::function || block.role == Role::loop_exit;
    });
    return found->role == role ? &*found : nullptr;
}

Builder::Definition trace_function(Builder& builder, std::uint64_t identity, FunctionRef<void()> body) {
    const NodeId node = builder.open({.op = Op::function}, Role::function);
    builder.being_defined.push_back({.identity = identity, .region = builder.open_blocks.back().region});
    body();
    builder.close_function(node);
    Builder::Definition definition = builder.being_defined.back();
    builder.being_defined.pop_back();
    definition.routine = {node};
    return definition;
}

template <class T>
std::vector<T> tail_of(const std::vector<T>& all, std::size_t first) {
    return {all.begin() + static_cast<std::ptrdiff_t>(first), all.end()};
}

/// The first node since `start` that the two trips recorded differently.
std::optional<NodeId> first_difference(const Builder& builder, const Builder::Mark& start, const Builder::Trip& first) {
    const Tree& second = builder.tree;
    for (auto id = static_cast<NodeId>(start.nodes); id < second.size() && id - start.nodes < first.nodes.size();
         ++id) {
        const Node& node = second[id];
        if (node != first.nodes[id - start.nodes] ||
            (node.op == Op::literal && first.literals[node.data - start.literals] != second.literals[node.data]) ||
            (node.op == Op::argument && node.data >= start.arguments &&
             first.arguments[node.data - start.arguments] != builder.arguments[node.data]))
            return id;
    }
    return std::nullopt;
}

}  // namespace

NodeId size() { return Builder::current().tree.size(); }

void begin_if(Operand condition, Location where) {
    Builder& builder = Builder::current(where);
    builder.open({.op = Op::if_, .a = builder.read(condition, Type::boolean)}, Role::branch);
}

void end_if() { Builder::current().close(Role::branch); }

void reopen_as_else(NodeId end, unsigned depth) { Builder::current().reopen_as_else(end, depth); }

// A loop is `block { setup; loop { test; block { body } step } }`. A counter made in the setup dies with the outer
// block, so lanes that have left cannot read it, and on a SIMD target it can stay one scalar.
void begin_loop(Location where) { Builder::current(where).open({.op = Op::block}, Role::loop_exit); }

void begin_repeating() {
    Builder& builder = Builder::current();
    builder.open({.op = Op::loop}, Role::plain);
    if (!builder.checks_loops) return;
    // A loop inside a second trip was checked during the first.
    const bool is_in_second_trip =
        std::ranges::any_of(builder.loop_checks, [](const auto& outer) { return outer.first_trip.has_value(); });
    builder.loop_checks.push_back({builder.mark(), !builder.literals_are_constant && !is_in_second_trip});
}

bool must_trace_again() {
    Builder& builder = Builder::current();
    if (!builder.checks_loops) return false;
    Builder::LoopCheck& check = builder.loop_checks.back();
    if (check.first_trip) {
        if (const auto id = first_difference(builder, check.start, *check.first_trip))
            throw KernelFault(fmt::format(
                "kiln: a plain C++ variable changes inside the traced loop at {}: a second trace of its body differs "
                "at {}. The body is traced once, so every trip would see the first value. Make the variable a Value.",
                describe(builder.tree.locations[check.start.nodes - 1]), describe(builder.tree.locations[*id])));
    } else if (check.is_wanted) {
        check.first_trip = {tail_of(builder.tree.nodes, check.start.nodes),
                            tail_of(builder.tree.literals, check.start.literals),
                            tail_of(builder.arguments, check.start.arguments)};
        builder.rewind(check.start);
        return true;
    }
    builder.loop_checks.pop_back();
    return false;
}

void begin_loop_body(Operand condition) {
    begin_if({compute(Op::bit_not, Type::boolean, {}, condition), Type::boolean}, {});
    jump(Jump::break_, {});
    end_if();
    Builder::current().open({.op = Op::block}, Role::loop_body);
}

void end_loop_body() { Builder::current().close(Role::loop_body); }

void end_loop() {
    Builder& builder = Builder::current();
    builder.close(Role::plain);
    builder.close(Role::loop_exit);
}

void jump(Jump kind, Location where) {
    Builder& builder = Builder::current(where);
    NodeId target = 0;
    if (kind != Jump::return_) {
        const auto* block = enclosing(builder, kind == Jump::break_ ? Role::loop_exit : Role::loop_body);
        if (block == nullptr) builder.refuse("break_() and continue_() belong in the body of a while_ or range loop.");
        target = block->node;
    } else if (!builder.being_defined.empty()) {
        builder.being_defined.back().early_return = where;
        target = std::find_if(builder.open_blocks.rbegin(), builder.open_blocks.rend(), [](const auto& block) {
                     return block.role == Role::function;
                 })->node;
    }
    builder.add({.op = Op::leave, .a = target});
}

Routine define(FunctionRef<void()> body) { return trace_function(Builder::current(), 0, body).routine; }

Routine define_once(std::uint64_t identity, FunctionRef<void()> body, Location where) {
    Builder& builder = Builder::current(where);
    for (const auto& function : builder.being_defined)
        if (function.identity == identity) builder.refuse("a Function cannot call itself. Use a loop.");
    for (const auto& function : builder.defined) {
        if (function.identity != identity || !builder.is_open(function.outer_region)) continue;
        builder.note_use_of(function.outer_region);
        return function.routine;
    }
    if (builder.defined.size() >= max_functions)
        builder.refuse(
            fmt::format("the kernel calls more than {} Functions. Make each once, and call it often.", max_functions)
                .c_str());
    const Builder::Definition definition = trace_function(builder, identity, body);
    Builder::current(where).defined.push_back(definition);
    return definition.routine;
}

std::uint64_t new_identity() {
    static std::atomic<std::uint64_t> last;
    return ++last;
}

void function_parameters(const Layout& layout, std::span<Operand> out) {
    Builder& builder = Builder::current();
    for (std::size_t k = 0; k < out.size(); ++k) {
        const Type type = layout.leaves[k].type;
        out[k] = {builder.emit({.op = Op::parameter, .type = type, .data = builder.being_defined.back().parameters++}),
                  type};
    }
}

void yield(std::span<const Operand> results) {
    Builder& builder = Builder::current();
    if (const auto early_return = builder.being_defined.back().early_return)
        refuse("return_() cannot leave a function that has a result. Assign the result under if_.", *early_return);
    builder.pass(results);
    builder.tree.nodes[builder.open_blocks.back().node].data = results.size();
}

void call(Routine routine, std::span<const Operand> arguments, std::span<Operand> results) {
    Builder& builder = Builder::current();
    builder.pass(arguments);
    builder.add({.op = Op::call, .a = routine.node, .data = arguments.size()});
    for (Operand& result : results) result = {builder.emit({.op = Op::result, .type = result.type}), result.type};
}

void refuse(const char* mistake, Location where) { Builder::current(where).refuse(mistake); }

void refuse_later(const char* mistake, Location where) noexcept {
    if (Builder* builder = Builder::current_or_null()) builder->refuse_later(mistake, where);
}

}  // namespace kiln::detail::record
