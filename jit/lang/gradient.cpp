// What a trace records of derivatives. `expand_gradients` does the work when the kernel is compiled.
#include "jit/lang/gradient.hpp"

#include "jit/lang/hints.hpp"

#include <kiln/lang/debug.hpp>
#include <kiln/lang/function.hpp>
#include <kiln/lang/gradient.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

Operand hinted_copy(CopyHint hint, Operand of) {
    Builder& builder = Builder::current();
    return {builder.emit({.op = Op::copy,
                          .type = of.type,
                          .a = builder.read(of, of.type),
                          .data = static_cast<std::uint64_t>(hint)}),
            of.type};
}

}  // namespace

Routine define_report_of_trips(Location where) {
    return record::define([&] {
        const auto has_too_many = from_operands<Value<bool>>(function_parameters<bool>().data());
        check(!has_too_many,
              {"a differentiated loop, whose trips depend on each other, makes fewer than 2^28 of them", where});
    });
}

void record_gradient(Routine function, std::span<const Operand> arguments, std::span<Operand> results, Location where) {
    Builder& builder = Builder::current(where);
    // Probes leave the bodies of branches out, and must find the same answer.
    const bool may_loop =
        builder.user_code.has_control_flow ||
        std::ranges::any_of(std::span(builder.tree.nodes).subspan(function.node),
                            [](const Node& node) { return node.op == Op::loop || node.op == Op::call; });
    const Routine report = may_loop ? define_report_of_trips(where) : function;
    Builder::current(where).pass(arguments);
    builder.add({.op = Op::gradient, .a = function.node, .b = report.node, .data = arguments.size()});
    for (Operand& result : results) result = {builder.emit({.op = Op::result, .type = result.type}), result.type};
}

void stop_gradients(std::span<Operand> leaves, Location where) {
    Builder::current(where);
    for (Operand& leaf : leaves) leaf = hinted_copy(CopyHint::stops_gradient, leaf);
}

void record_own_derivative(std::span<const Operand> parameters, std::span<Operand> results, OnLeaves value,
                           OnLeaves rule, Location where) {
    Builder& builder = Builder::current(where);
    if (std::ranges::count(parameters, Type::u16, &Operand::type) +
            std::ranges::count(results, Type::u16, &Operand::type) !=
        0)
        builder.refuse("a Function with its own derivative takes and returns no 16-bit numbers. Use float.");
    for (Operand& result : results) result = {record::constant(result.type, 0), result.type};
    builder.open({.op = Op::if_,
                  .a = record::constant(Type::boolean, 1).node,
                  .data = static_cast<std::uint64_t>(IfHint::own_derivative)},
                 Builder::Role::branch);
    std::vector<Operand> inputs(parameters.begin(), parameters.end()), outputs(results.begin(), results.end());
    stop_gradients(inputs, where);
    value(inputs, outputs);
    for (std::size_t k = 0; k < results.size(); ++k) record::assign(results[k], outputs[k]);
    const NodeId end = record::size();
    record::end_if();

    record::reopen_as_else(end, 0);
    inputs.clear();
    for (const Operand& each : parameters) inputs.emplace_back(record::copy(each, each.type), each.type);
    for (const Operand& each : results)
        inputs.push_back(is_floating(each.type) ? hinted_copy(CopyHint::gives_gradient, each)
                                                : Operand(record::constant(each.type, 0), each.type));
    outputs.assign(parameters.begin(), parameters.end());
    rule(inputs, outputs);
    for (std::size_t k = 0; k < parameters.size(); ++k)
        if (const Type type = parameters[k].type; is_floating(type))
            builder.add({.op = Op::add,
                         .type = type,
                         .a = builder.read(parameters[k], type),
                         .b = builder.read(outputs[k], type),
                         .data = static_cast<std::uint64_t>(AddHint::to_gradient)});
    record::end_if();
}

Ref record::special_case(Operand condition, Operand special, Operand usual) {
    const Ref chosen = record::compute(Op::select, usual.type, {}, condition, special, usual);
    Builder::current().tree.nodes[chosen.node].data = static_cast<std::uint64_t>(SelectHint::special_case);
    return chosen;
}

}  // namespace kiln::detail
