#include "runtime/algorithm/scattered_output.hpp"

#include <kiln/array/expression.hpp>

namespace kiln::detail {
namespace {

Index place_of(const Column::Scattered& view, const Cursor& cursor) {
    return source_index(view.strides, Cursor(cursor.index() + as_index(view.first)));
}

}  // namespace

ScatteredOutput::ScatteredOutput(const Destination& out, Needs needs, const Plan& plan, Location where)
    : out_(out), contiguous_(out), plan_{.queue = plan.queue}, where_(where) {
    for (std::size_t k = 0; k < out.columns.size(); ++k) {
        const Column& column = out.columns[k];
        if (!column.view) continue;
        const Destination scratch(allocate_scratch(device_of(column.elements), out.size(), column.type->size),
                                  *column.type);
        contiguous_.columns[k] = scratch.columns.front();
        const auto gather = [&](const Cursor& cursor) {
            std::vector<Operand> leaves(column.type->leaves.size());
            Cursor(place_of(*column.view, cursor)).read(column.elements, *column.type, leaves);
            cursor.yield(leaves);
        };
        if (needs == Needs::its_elements)
            run_map({type_signature<decltype(gather)>(), out.size(), *column.type, gather, plan_, where}, &scratch);
    }
}

void ScatteredOutput::write_back() const {
    for (std::size_t k = 0; k < out_.columns.size(); ++k) {
        const Column& column = out_.columns[k];
        if (!column.view) continue;
        std::vector<Leaf> leaves{Leaf{Type::i64}};
        for (const Leaf& leaf : column.type->leaves)
            leaves.push_back({leaf.type, leaf.offset + std::uint32_t{sizeof(std::int64_t)}});
        const auto with_place = [&](const Cursor& cursor) {
            std::vector<Operand> pair(leaves.size(), Access::operand(place_of(*column.view, cursor)));
            cursor.read(contiguous_.columns[k].elements, *column.type, std::span(pair).subspan(1));
            cursor.yield(pair);
        };
        const Layout type{leaves, sizeof(std::int64_t) + column.type->size};
        run_scatter({type_signature<decltype(with_place)>(), out_.size(), type, with_place, plan_, where_},
                    {column.elements, *column.type});
    }
}

}  // namespace kiln::detail
