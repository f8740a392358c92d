#include "runtime/mpi/steps.hpp"

#include "jit/tree/needs.hpp"

#include <kiln/lang/function.hpp>
#include <kiln/runtime/kernel.hpp>

#include <algorithm>

namespace kiln::detail {
namespace {

AnyPointer captured(const MemoryRange& array, const Layout& type) {
    return {{record::capture(array, {}), Type::global_pointer}, type};
}

}  // namespace

std::optional<Routine> Variant::define_conversion() const {
    return changes_.keeps_conversion ? original_.define_conversion() : std::nullopt;
}

std::optional<Routine> Variant::define_initial() const {
    if (changes_.carried == nullptr) return changes_.keeps_initial ? original_.define_initial() : std::nullopt;
    return record::define([&] { record::yield(captured(*changes_.carried, type).load(0).leaves()); });
}

Joined::Joined(const Layout& first, const Layout& second) {
    constexpr std::size_t widest_leaf = 8;
    for (const Layout* part : {&first, &second}) {
        for (const Leaf& leaf : part->leaves)
            leaves_.push_back({leaf.type, static_cast<std::uint32_t>(type_.size + leaf.offset)});
        type_.size += round_up(part->size, widest_leaf);
    }
    type_.leaves = leaves_;
}

AnyValue Joined::of(const AnyValue& first, const AnyValue& second) const {
    std::vector<Operand> leaves(first.leaves().begin(), first.leaves().end());
    leaves.insert(leaves.end(), second.leaves().begin(), second.leaves().end());
    return {type_, std::move(leaves)};
}

AnyValue element_at(const Cursor& cursor, const Destination& array) {
    std::vector<Operand> leaves(array.type->leaves.size());
    cursor.read(array.columns.front().elements, *array.type, leaves);
    return {*array.type, std::move(leaves)};
}

AnyValue converted(const Accumulation& how, const AnyValue& total, const Layout& type) {
    const std::optional<Routine> conversion = how.define_conversion();
    return conversion ? AnyValue::result_of(*conversion, total.leaves(), type) : AnyValue(total);
}

Routine define_unchanged(const Layout& type, std::size_t indices) {
    return record::define([&] {
        std::vector<Operand> leaves(type.leaves.size());
        record::function_parameters(type, leaves);
        for (std::size_t k = 0; k < indices; ++k) function_parameters<Index>();
        record::yield(leaves);
    });
}

void gather_here(const MemoryRange& to, const MemoryRange& from, const Layout& type,
                 FunctionRef<Index(const Index&)> place_of) {
    parallel_for(to.bytes / type.size,
                 [&](const Index& k) { captured(to, type)[k] = captured(from, type).load(place_of(k)); });
}

Destination own_part_of(Destination array, const Ranks& ranks) {
    for (Column& column : array.columns) column.elements = holding_of(column.elements, ranks, column.type->size).own;
    return array;
}

Destination room_here(const Ranks& ranks, Destination model, std::size_t count) {
    for (Column& column : model.columns)
        column = {allocate_scratch(ranks.device(), count, column.type->size), column.type};
    return model;
}

Destination room_on_all(Ranks& ranks, const Destination& model, std::size_t count) {
    Destination room = model;
    ranks.attempt([&] { room = room_here(ranks, model, count); });
    ranks.agree();
    return room;
}

Destination stored_by_rows(Ranks& ranks, const AlgorithmCall& call, std::size_t row, std::size_t halo) {
    Destination stored(spread_scratch(ranks, even_blocks(call.size, ranks.count(), row), call.type.size, halo),
                       call.type);
    run_map(call, &stored);
    return stored;
}

void write_blocks(Ranks& ranks, const Destination& out, const Blocks& blocks,
                  FunctionRef<void(const Destination&)> work) {
    const auto has_them = [&](const Column& column) {
        return (is_spread(column.elements) || ranks.count() == 1) &&
               holding_of(column.elements, ranks, column.type->size).blocks == blocks;
    };
    const bool is_direct = std::ranges::all_of(out.columns, has_them);
    const Destination own = is_direct ? own_part_of(out, ranks) : room_on_all(ranks, out, blocks[ranks.own()].size());
    if (own.size() != 0) ranks.attempt([&] { work(own); });
    for (std::size_t k = 0; k < out.columns.size() && !is_direct; ++k) {
        const std::size_t size = out.columns[k].type->size;
        move_elements(ranks, holding_of(out.columns[k].elements, ranks, size), {blocks, own.columns[k].elements}, size);
    }
}

Plan plan_here(const Ranks& ranks, Plan plan) {
    plan.queue = ranks.queue();
    return plan;
}

}  // namespace kiln::detail
