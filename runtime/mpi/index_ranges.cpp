// Interval arithmetic on a kernel's integers.
#include "runtime/mpi/index_ranges.hpp"

#include "jit/tree/builder.hpp"

#include <algorithm>
#include <cmath>

namespace kiln::detail {
namespace {

/// A `long double` holds any integer of 64 bits, and a product that it rounds fits no type.
struct Bounds {
    long double least, most;

    bool is_single() const { return least == most; }
};

Bounds hull(std::initializer_list<long double> numbers) { return {std::min(numbers), std::max(numbers)}; }
Bounds truth(bool is_sure, bool is_possible) { return {is_sure ? 1.0L : 0.0L, is_possible ? 1.0L : 0.0L}; }

Bounds whole_range_of(Type type) {
    if (type == Type::boolean) return {0, 1};
    const long double count = std::ldexp(1.0L, 8 * static_cast<int>(size_of(type)));
    return is_signed(type) ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

Bounds number(std::uint64_t bits, Type type) {
    const std::size_t unused = 64 - 8 * size_of(type);
    return hull({is_signed(type) ? static_cast<long double>(static_cast<std::int64_t>(bits << unused) >> unused)
                                 : static_cast<long double>(bits)});
}

std::optional<Bounds> result_of(const Node& node, Bounds a, Bounds b, Bounds c) {
    const auto quotient = [&](long double of) { return (of - std::fmod(of, b.least)) / b.least; };
    const bool divides_plainly = b.is_single() && b.least > 0 && a.least >= 0;
    switch (node.op) {
    case Op::copy:
    case Op::likely_consecutive: return a;
    case Op::convert: return node.type == Type::boolean ? std::nullopt : std::optional(a);
    case Op::add: return Bounds{a.least + b.least, a.most + b.most};
    case Op::subtract: return Bounds{a.least - b.most, a.most - b.least};
    case Op::negate: return Bounds{-a.most, -a.least};
    case Op::multiply: return hull({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
    case Op::min: return Bounds{std::min(a.least, b.least), std::min(a.most, b.most)};
    case Op::max: return Bounds{std::max(a.least, b.least), std::max(a.most, b.most)};
    case Op::less: return truth(a.most < b.least, a.least < b.most);
    case Op::less_equal: return truth(a.most <= b.least, a.least <= b.most);
    case Op::equal: return truth(false, a.least <= b.most && b.least <= a.most);
    case Op::not_equal: return truth(a.most < b.least || b.most < a.least, true);
    case Op::select: return a.least == 1 ? b : a.most == 0 ? c : hull({b.least, b.most, c.least, c.most});
    case Op::divide: return divides_plainly ? std::optional(Bounds{quotient(a.least), quotient(a.most)}) : std::nullopt;
    case Op::modulo:
        if (!divides_plainly) return {};
        return quotient(a.least) == quotient(a.most) ? Bounds{std::fmod(a.least, b.least), std::fmod(a.most, b.least)}
                                                     : Bounds{0, b.least - 1};
    default: return {};
    }
}

}  // namespace

bool holds_for_all_indices(const Builder& trace, const std::array<Interval, 3>& ids,
                           const std::array<std::size_t, 3>& sizes,
                           FunctionRef<bool(const MemoryRange&, std::optional<Interval>)> holds) {
    constexpr long double farthest = 0x1p62L;
    const Tree& tree = trace.tree;
    const std::vector<bool> is_variable = variables_of(tree);
    std::vector<Bounds> bounds(tree.size(), whole_range_of(Type::i64));
    const auto bounds_of = [&](const Node& node) -> std::optional<Bounds> {
        if (node.op == Op::constant) return number(node.data, node.type);
        if (node.op == Op::literal) return number(tree.literals[node.data], node.type);
        if (node.op == Op::argument) return number(trace.arguments[node.data].bits, node.type);
        if (node.op == Op::position && static_cast<Position>(node.data) == Position::global_id)
            return Bounds{static_cast<long double>(ids.at(node.a).begin),
                          static_cast<long double>(ids.at(node.a).end - 1)};
        if (node.op == Op::position && static_cast<Position>(node.data) == Position::global_size)
            return number(sizes.at(node.a), Type::u64);
        if (!is_pure(node.op) || !(is_integer(tree[node.a].type) || tree[node.a].type == Type::boolean)) return {};
        return result_of(node, bounds[node.a], bounds[node.b], bounds[node.c]);
    };
    for (NodeId id = 0; id < tree.size(); ++id) {
        const Node& node = tree[id];
        if (node.op == Op::offset && tree[node.a].op == Op::argument) {
            const auto [least, most] = bounds[node.b];
            const bool is_known = least > -farthest && most < farthest;
            if (!holds(trace.arguments[tree[node.a].data],
                       is_known ? std::optional(
                                      Interval{static_cast<std::int64_t>(least), static_cast<std::int64_t>(most) + 1})
                                : std::nullopt))
                return false;
        }
        if (!is_integer(node.type) && node.type != Type::boolean) continue;
        const Bounds all = whole_range_of(node.type), found = is_variable[id] ? all : bounds_of(node).value_or(all);
        bounds[id] = found.least >= all.least && found.most <= all.most ? found : all;
    }
    return true;
}

}  // namespace kiln::detail
