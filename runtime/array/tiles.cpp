// A view's lengths and steps are arguments, so one compilation serves all that are dense and aligned alike.
#include "jit/lang/any_value.hpp"
#include "jit/lang/tile.hpp"
#include "jit/tree/boxes.hpp"
#include "runtime/core/backend.hpp"

#include <kiln/array/tiles.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

std::vector<Operand> window_of(const char* kind, const TilePlace& place) {
    const Strides& strides = place.strides;
    const std::size_t rank = strides.shape.rank();
    if (rank < 2 || place.indices.size() != rank)
        record::refuse(fmt::format("{} takes an array with two axes or more, and an index for each. This one has the "
                                   "shape {}, and got {}.",
                                   kind, to_string(strides.shape), place.indices.size())
                           .c_str(),
                       place.where);
    std::vector<Operand> indices;
    for (const Operand& index : place.indices)
        indices.emplace_back(record::copy(index, Type::i64, place.where), Type::i64);
    const ConstantLiterals constants;
    std::vector<Operand> window{indices[rank - 2],
                                indices[rank - 1],
                                Access::operand(as_index(strides.shape[rank - 2])),
                                Access::operand(as_index(strides.shape[rank - 1])),
                                Access::operand(as_argument(strides.steps[rank - 2])),
                                Access::operand(as_argument(strides.steps[rank - 1])),
                                Access::operand(as_argument(strides.offset))};
    window.push_back(window[TileInstruction::rows]);
    // No variable is assigned, so that a loop can work out its later windows.
    const auto value = [](Operand number) { return Access::adopt<Index>(number.ref()); };
    Operand &rows = window[TileInstruction::rows], &start = window[TileInstruction::start];
    for (std::size_t axis = 0; axis + 2 < rank; ++axis) {
        const Index index = value(indices[axis]);
        rows = Access::operand(select((index >= 0) & (index < as_index(strides.shape[axis])), value(rows), 0));
        start = Access::operand(value(start) + index * as_argument(strides.steps[axis]));
    }
    return window;
}

TileInstruction access_in_place(TileInstruction::Kind kind, Type type, const TilePlace& place) {
    const Strides& strides = place.strides;
    const std::size_t rank = strides.shape.rank(), last = rank - 1;
    const std::size_t dense = strides.steps[last] != 1 && strides.steps[last - 1] == 1 ? last - 1 : last;
    TileInstruction instruction{kind, static_cast<std::uint8_t>(dense == last)};
    if (strides.steps[dense] != 1) return instruction;
    std::uint64_t multiples = strides.shape[dense];
    for (std::size_t axis = 0; axis < rank; ++axis)
        if (axis != dense && strides.shape[axis] > 1) multiples |= static_cast<std::uint64_t>(strides.steps[axis]);
    MemoryRange first = place.elements->borrowed();
    first.bits += static_cast<std::uint64_t>(strides.offset) * size_of(type);
    const bool takes_packs = multiples * size_of(type) % TileInstruction::pack_bytes == 0 &&
                             is_aligned(first, TileInstruction::pack_bytes) && type != Type::boolean;
    instruction.flags = TileInstruction::is_dense | (takes_packs ? TileInstruction::takes_packs : 0);
    const std::size_t far = dense == last ? last - 1 : last;
    if (takes_packs && is_small_float(type) && is_aligned(*place.elements, TileInstruction::pack_bytes) &&
        can_copy_boxes(strides.shape[dense], strides.shape[far], strides.steps[far], place.elements->bytes))
        instruction.flags |= TileInstruction::takes_boxes;
    return instruction;
}

Operand pointer_to(const TilePlace& place) {
    return {record::capture(*place.elements, place.where), Type::global_pointer};
}

/// From the index that the view's own steps give to that in its source.
Index through_inner(const Strides& strides) {
    const auto index = from_operands<Index>(function_parameters<std::int64_t>().data());
    return source_index(*strides.inner, Cursor(index));
}

}  // namespace

Ref record_tile_load(Type type, tile::Sides sides, const TilePlace& place, FunctionRef<Routine()> define_reader) {
    constexpr auto kind = TileInstruction::Kind::load;
    std::vector<Operand> operands = window_of("load_tile", place);
    if (place.elements != nullptr && !place.strides.inner) {
        operands.push_back(pointer_to(place));
        return record_tile(access_in_place(kind, type, place), type, sides, {}, operands, place.where);
    }
    const Routine of_source = define_reader();
    const auto read_through_inner = [&] {
        std::array<Operand, 1> element;
        element[0].type = held_type(type);
        record::call(of_source, operands_of(through_inner(place.strides)), element);
        record::yield(element);
    };
    return record_tile({kind}, type, sides, place.strides.inner ? record::define(read_through_inner) : of_source,
                       operands, place.where);
}

void record_tile_store(Operand tile, const TilePlace& place) {
    constexpr auto kind = TileInstruction::Kind::store;
    std::vector<Operand> operands = window_of("store_tile", place);
    if (!place.strides.is_contiguous()) place.strides.expect_distinct_elements();
    operands.insert(operands.end(), {pointer_to(place), tile});
    const bool is_direct = !place.strides.inner;
    record_tile(is_direct ? access_in_place(kind, tile.type, place) : TileInstruction{kind}, Type::none,
                sides_of(tile, place.where), is_direct ? Routine{} : record::define([&] {
                    record::yield(operands_of(through_inner(place.strides)));
                }),
                operands, place.where);
}

}  // namespace kiln::detail
