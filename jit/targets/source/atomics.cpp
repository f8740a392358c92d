#include "jit/targets/source/expression.hpp"

#include <fmt/format.h>

namespace kiln::detail::source {
namespace {

const char* name_of(Order order) {
    switch (order) {
    case Order::relaxed: return "relaxed";
    case Order::acquire: return "acquire";
    case Order::release: return "release";
    default: return "acq_rel";
    }
}

const char* name_of(Scope scope) { return scope == Scope::device ? "device" : "work_group"; }

std::string order_and_scope(Order order, Scope scope) {
    return fmt::format("memory_order_{}, memory_scope_{}", name_of(order), name_of(scope));
}

/// "add" or "min"
std::string_view change_of(Op op) { return std::string_view(name_of(op)).substr(std::string_view("atomic_").size()); }

std::string_view space_of(const Expression& place) { return std::string_view(space_name(place.type)).substr(2); }

// OpenCL 1.2 has no atomic load or store.
std::string plain_atomic(const Node& node, const Expression& place, const std::string& value,
                         const std::string& expected) {
    const auto call = [&](std::string_view name, const std::string& arguments) {
        return fmt::format("{}_{}({}, {})", size_of(node.type) == 8 ? "atom" : "atomic", name, place.text, arguments);
    };
    if (node.op == Op::atomic_load) return call("or", constant(node.type, 0).text);
    if (node.op == Op::atomic_store || node.op == Op::atomic_exchange) return call("xchg", value);
    if (node.op == Op::atomic_compare_exchange) return call("cmpxchg", expected + ", " + value);
    return call(change_of(node.op), value);
}

Expression reinterpreted(const Expression& value, Type from, Type to) {
    return from == to ? as(value, to) : Expression{fmt::format("as_{}({})", type_name(to), as(value, from).text), to};
}

}  // namespace

std::string ordered_fence(const Node& node) {
    return fmt::format("atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, {});",
                       order_and_scope(node.order, node.scope));
}

std::string Operations::ordered_atomic(const Node& node, const Expression& place, const std::string& value,
                                       const std::string& expected) {
    const std::string type = type_name(node.type),
                      pointer = fmt::format("volatile {} atomic_{}*", space_name(place.type), type);
    const std::string object = fmt::format("({}){}", pointer, place.operand());
    const auto call = [&](std::string_view name, const std::string& arguments) {
        return fmt::format("atomic_{}_explicit({}, {}{})", name, object, arguments,
                           order_and_scope(node.order, node.scope));
    };
    if (node.op == Op::atomic_load) return call("load", "");
    if (node.op == Op::atomic_store) return call("store", value + ", ");
    if (node.op == Op::atomic_exchange) return call("exchange", value + ", ");
    if (node.op != Op::atomic_compare_exchange) return call(fmt::format("fetch_{}", change_of(node.op)), value + ", ");

    const bool acquires = node.order == Order::acquire || node.order == Order::acquire_release;
    const std::string function =
        fmt::format("compare_exchange_{}_{}_{}_{}", space_of(place), type, name_of(node.order), name_of(node.scope));
    define(fmt::format("{0} {1}({2} place, {0} expected, {0} value) {{\n"
                       "    atomic_compare_exchange_strong_explicit(place, &expected, value, memory_order_{3}, {4});\n"
                       "    return expected;\n}}\n",
                       type, function, pointer, name_of(node.order),
                       order_and_scope(acquires ? Order::acquire : Order::relaxed, node.scope)));
    return fmt::format("{}({}, {}, {})", function, object, expected, value);
}

// None of OpenCL's core atomics adds floating numbers.
Expression Operations::atomic(const Node& node, std::span<const Expression> operands, bool has_orders) {
    Node on_bits = node;
    const Type bits = on_bits.type = is_floating(node.type) ? unsigned_like(node.type) : node.type;
    const auto access = [&](const Expression& place, const std::string& value, const std::string& expected) {
        return has_orders ? ordered_atomic(on_bits, place, value, expected)
                          : plain_atomic(on_bits, place, value, expected);
    };
    const Expression place = pointing_at(operands[0], bits);
    if (node.op != Op::atomic_add || !is_floating(node.type)) {
        const auto operand = [&](std::size_t k) {
            return k < operands.size() ? reinterpreted(operands[k], node.type, bits).text : "";
        };
        const Expression old{access(place, operand(1), operand(2)), bits};
        return node.op == Op::atomic_store ? old : reinterpreted(old, bits, node.type);
    }

    on_bits.op = Op::atomic_compare_exchange;
    const std::string real = type_name(node.type),
                      sum = fmt::format("as_{}(as_{}(guess) + term)", type_name(bits), real);
    std::string function = fmt::format("add_to_{}_{}", space_of(place), real);
    if (has_orders) function += fmt::format("_{}_{}", name_of(node.order), name_of(node.scope));
    const std::string attempt = access({"place", place.type}, sum, "guess");
    define(fmt::format("{0} {1}({2} place, {0} term) {{\n"
                       "    {3} guess = 0, found;\n"
                       "    while ((found = {4}) != guess) guess = found;\n"
                       "    return as_{0}(guess);\n}}\n",
                       real, function, type_name(place.type, bits), type_name(bits), attempt));
    return {fmt::format("{}({}, {})", function, place.text, operands[1].text), node.type};
}

}  // namespace kiln::detail::source
