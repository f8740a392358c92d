// Recording of branches, loops and functions.
#include "jit/tree/builder.hpp"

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
    Probe* const probe = identity != 0 ? builder.probe : nullptr;
    const bool runs = probe == nullptr || probe->enter(Probe::Part::function, builder.location(), identity);
    const NodeId node = builder.open({.op = Op::function}, Role::function);
    builder.being_defined.push_back({.identity = identity, .region = builder.open_blocks.back().region});
    if (runs) body();
    builder.close_function(node);
    Builder::Definition definition = builder.being_defined.back();
    builder.being_defined.pop_back();
    definition.routine = {node};
    if (probe != nullptr && definition.early_return) probe->note_early_return();
    if (probe != nullptr) probe->leave();
    return definition;
}

/// kiln's own code keeps no plain state.
Probe* probe_of(const Builder& builder) { return builder.literals_are_constant ? nullptr : builder.probe; }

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

bool begin_body(Location where) {
    Builder& builder = Builder::current();
    builder.user_code.has_control_flow |= !builder.literals_are_constant;
    Probe* const probe = probe_of(builder);
    return probe == nullptr || probe->enter(Probe::Part::body, where);
}

void end_body() {
    if (Probe* const probe = probe_of(Builder::current())) probe->leave();
}

void begin_repeating() {
    Builder& builder = Builder::current();
    builder.open({.op = Op::loop}, Role::plain);
    if (Probe* const probe = probe_of(builder)) {
        probe->enter(Probe::Part::trip, builder.location());
        builder.trips.push_back(builder.mark());
    }
}

bool must_trace_again() {
    Builder& builder = Builder::current();
    Probe* const probe = probe_of(builder);
    if (probe == nullptr) return false;
    if (probe->repeats_trip()) {
        builder.rewind(builder.trips.back());
        return true;
    }
    probe->leave();
    builder.trips.pop_back();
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
    const auto known = std::ranges::find_if(builder.defined, [&](const Builder::Definition& function) {
        return function.identity == identity && builder.is_open(function.outer_region);
    });
    if (known != builder.defined.end()) {
        const Routine routine = known->routine;
        builder.note_use_of(known->outer_region);
        builder.user_code.has_control_flow = true;
        if (builder.probe != nullptr && builder.probe->repeats_function()) {
            const Builder::Mark before = builder.mark();
            trace_function(builder, identity, body);
            builder.rewind(before);
        }
        return routine;
    }
    if (builder.defined.size() >= max_functions)
        builder.refuse(
            fmt::format("the kernel calls more than {} Functions. Make each once, and call it often.", max_functions)
                .c_str());
    const Builder::Definition definition = trace_function(builder, identity, body);
    Builder::current(where).defined.push_back(definition);
    return definition.routine;
}

std::uint64_t new_identity(Location where) {
    static std::atomic<std::uint64_t> last;
    const std::uint64_t identity = ++last;
    const Builder* builder = Builder::current_or_null();
    if (builder != nullptr && builder->probe != nullptr) builder->probe->note_new_function(identity, where);
    return identity;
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
