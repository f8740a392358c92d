// Work along the axis that an array is spread on. Of a reduction or a scan, only a row of totals leaves each rank.
#include "runtime/algorithm/cores/exact_sum.hpp"
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/mpi/crossing.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

/// 1 for each rank that has elements, and else 0.
std::vector<std::uint64_t> contributions(const Blocks& blocks) {
    std::vector<std::uint64_t> rows = sizes_of(blocks);
    for (std::uint64_t& each : rows) each = std::min(each, std::uint64_t{1});
    return rows;
}

}  // namespace

void reduce_columns_over_ranks(SpreadCall& call, const Accumulation& how, std::size_t columns, const Destination& out) {
    if (asks_for_exact_sum(call.whole(), how)) return sum_exactly_over_ranks(call, how, columns, out);
    Ranks& ranks = call.ranks();
    const AlgorithmCall& whole = call.whole();
    const auto reduce_rows = [&](const MemoryRange& rows, const Variant::Changes& changes, const Destination& totals) {
        const StoredCall stored({rows, how.type}, whole.signature, call.plan(), whole.where);
        run_axis_reduce(stored, Variant(how, changes), {stored.size / totals.size(), totals.size()}, Axis{0}, totals);
    };
    call.prepare();
    const std::size_t row_bytes = columns * how.type.size, own_rows = call.blocks()[ranks.own()].size() / columns;
    MemoryRange totals = scratch_on_all(ranks, std::min(call.pieces(), own_rows), row_bytes);
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        if (call.own_piece().size() == 0) continue;
        call.attempt([&](const AlgorithmCall& part) {
            run_axis_reduce(part, Variant(how, {.keeps_initial = call.own_piece().begin == 0}),
                            {part.size / columns, columns}, Axis{0}, {slice(totals, piece, 1, row_bytes), how.type});
        });
    }
    if (totals.bytes > row_bytes) {
        const MemoryRange of_pieces = std::exchange(totals, slice(totals, 0, 1, row_bytes));
        ranks.attempt([&] { reduce_rows(of_pieces, {}, {totals, how.type}); });
    }
    const Crossing crossing(ranks, columns, how.type);
    const MemoryRange of_ranks = crossing.to_columns(std::move(totals), contributions(call.blocks()));
    write_blocks(ranks, out, crossing.columns(),
                 [&](const Destination& own) { reduce_rows(of_ranks, {.keeps_conversion = true}, own); });
}

// Each rank scans its rows alone, and then puts the earlier ranks' totals before them.
void scan_columns_over_ranks(SpreadCall& call, const Accumulation& how, std::size_t columns, ScanKind kind,
                             const Destination& out) {
    Ranks& ranks = call.ranks();
    const AlgorithmCall& whole = call.whole();
    const Blocks blocks = even_blocks(whole.size, ranks.count(), columns);
    const Destination scanned = own_part_of(stored_by_rows(ranks, whole, columns), ranks);
    const StoredCall here(scanned, whole.signature, call.plan(), whole.where);
    const auto scan_in_place = [&](const Destination& rows, std::size_t width, const Variant::Changes& changes) {
        if (rows.size() == 0) return;
        ranks.attempt([&] {
            run_axis_scan(StoredCall(rows, whole.signature, call.plan(), whole.where), Variant(how, changes),
                          {rows.size() / width, width}, Axis{0}, ScanKind::inclusive, rows);
        });
    };
    scan_in_place(scanned, columns, {});

    // The ranks with elements are the first ones.
    std::vector<std::uint64_t> givers = contributions(blocks), takers = givers;
    givers[std::reduce(givers.begin(), givers.end()) - 1] = takers.front() = 0;
    const std::size_t given = givers[ranks.own()] * columns;
    const Crossing crossing(ranks, columns, how.type);
    MemoryRange totals =
        crossing.to_columns(scanned.slice(scanned.size() - given, given).columns.front().elements, givers);
    scan_in_place({totals, how.type}, crossing.own_width(), {.keeps_initial = true});
    const Destination carried(crossing.to_rows(std::move(totals), takers), how.type);

    write_blocks(ranks, out, blocks, [&](const Destination& own) {
        generate(own, here, [&](const Cursor& cursor) {
            const Combiner op{how.define_operator(), &how.type};
            const Index width = as_index(columns),
                        place = cursor.index() - (kind == ScanKind::exclusive ? width : Index());
            const std::optional<Routine> initial = ranks.own() == 0 ? how.define_initial() : std::nullopt;
            if (ranks.own() == 0 && !initial) return converted(how, element_at(cursor, scanned), *out.type);
            AnyValue total = initial ? AnyValue::result_of(*initial, {}, how.type)
                                     : element_at(Cursor(cursor.index() % width), carried);
            if_(place >= 0, [&] { total = op(total, element_at(Cursor(place), scanned)); });
            return converted(how, total, *out.type);
        });
    });
}

void transpose_over_ranks(Ranks& ranks, const AlgorithmCall& call, const Shape& shape, const Destination& out) {
    const Crossing crossing(ranks, shape[1], call.type);
    MemoryRange own_rows = own_part_of(stored_by_rows(ranks, call, shape[1]), ranks).columns.front().elements;
    const MemoryRange own_columns =
        crossing.to_columns(std::move(own_rows), sizes_of(even_blocks(shape[0], ranks.count())));
    const Plan plan = plan_here(ranks, call.plan);
    write_blocks(ranks, out, scaled(crossing.columns(), shape[0]), [&](const Destination& own) {
        run_transpose(StoredCall({own_columns, call.type}, call.signature, plan, call.where),
                      {shape[0], crossing.own_width()}, own);
    });
}

}  // namespace kiln::detail
