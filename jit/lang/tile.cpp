#include "jit/lang/tile.hpp"

#include "jit/tree/builder.hpp"

#include <fmt/core.h>

namespace kiln::detail {
namespace {

using Kind = TileInstruction::Kind;
using tile::Sides;

std::string to_text(const Sides& sides) { return fmt::format("{} x {}", sides[0], sides[1]); }

void expect_stretches(const Sides& from, const Sides& to, Location where) {
    if ((from[0] != 1 && from[0] != to[0]) || (from[1] != 1 && from[1] != to[1]))
        record::refuse(
            fmt::format("a tile of {} does not fit one of {}. Only a side of 1 stretches.", to_text(from), to_text(to))
                .c_str(),
            where);
}

std::uint8_t axis_of_tile(std::int64_t axis, Location where) {
    if (axis < -2 || axis > 1) record::refuse(fmt::format("a tile has two axes, and no axis {}.", axis).c_str(), where);
    return axis == 0 || axis == -2 ? 0 : 1;
}

}  // namespace

Ref record_tile(TileInstruction instruction, Type type, Sides sides, Routine function,
                std::span<const Operand> operands, Location where) {
    Builder& builder = Builder::current(where);
    if (!builder.being_defined.empty())
        builder.refuse("a tile cannot be used in a Function, nor in the functor of an algorithm or of a map. Use it in "
                       "a kernel, or in a lambda that the kernel calls.");
    instruction.operands = static_cast<std::uint8_t>(operands.size());
    instruction.sides = {static_cast<std::uint16_t>(sides[0]), static_cast<std::uint16_t>(sides[1])};
    builder.pass(operands);
    return builder.emit(
        {.op = Op::tile, .type = type, .a = function.node, .data = std::bit_cast<std::uint64_t>(instruction)});
}

Sides sides_of(Operand operand, Location where) {
    if (!operand.traced) return {1, 1};
    Builder& builder = Builder::current(where);
    const Node& node = builder.tree[builder.use(operand.ref())];
    if (node.op != Op::tile) return {1, 1};
    return {TileInstruction::of(node).sides[0], TileInstruction::of(node).sides[1]};
}

Ref tile::map(Type type, Sides sides, Routine function, std::span<const Operand> operands, bool is_sum,
              Location where) {
    for (std::size_t axis = 0; axis < 2; ++axis)
        if (sides[axis] == traced_side)
            for (const Operand& each : operands) sides[axis] = std::max(sides[axis], sides_of(each, where)[axis]);
    for (const Operand& each : operands) expect_stretches(sides_of(each, where), sides, where);
    return record_tile({.kind = Kind::map, .flags = is_sum ? TileInstruction::is_sum : TileInstruction::no_flags}, type,
                       sides, function, operands, where);
}

void tile::assign(Operand to, Operand from) {
    const Sides sides = sides_of(to, {});
    expect_stretches(sides_of(from, {}), sides, {});
    record_tile({Kind::assign}, Type::none, sides, {}, std::array{to, from}, {});
}

Ref tile::numbers(Operand like, unsigned axis, Location where) {
    return record_tile({Kind::numbers, static_cast<std::uint8_t>(axis)}, Type::i32, sides_of(like, where), {}, {},
                       where);
}

Ref tile::transposed(Operand source, Location where) {
    const auto [rows, columns] = sides_of(source, where);
    return record_tile({Kind::transposed}, source.type, {columns, rows}, {}, {&source, 1}, where);
}

Ref tile::product(Type totals, Operand a, Operand b, Location where) {
    const Sides left = sides_of(a, where), right = sides_of(b, where);
    if (left[1] != right[0])
        record::refuse(
            fmt::format("matmul cannot multiply a tile of {} by one of {}.", to_text(left), to_text(right)).c_str(),
            where);
    return record_tile({Kind::product}, totals, {left[0], right[1]}, {}, std::array{a, b}, where);
}

Ref tile::reduce(Operand source, std::int64_t axis, Routine op, bool commutes, Location where) {
    const TileInstruction instruction{Kind::reduce, axis_of_tile(axis, where),
                                      commutes ? TileInstruction::commutes : TileInstruction::no_flags};
    Sides sides = sides_of(source, where);
    sides[instruction.axis] = 1;
    return record_tile(instruction, source.type, sides, op, {&source, 1}, where);
}

std::size_t tile::length(Operand source, std::int64_t axis, Location where) {
    return sides_of(source, where)[axis_of_tile(axis, where)];
}

}  // namespace kiln::detail
