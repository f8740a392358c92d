// Work in which the ranks' elements do not meet. A rank computes the inside of its block while its halos travel.
#include "jit/tree/builder.hpp"
#include "runtime/core/launches/launch.hpp"
#include "runtime/mpi/flight.hpp"
#include "runtime/mpi/index_ranges.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

namespace kiln::detail {
namespace {

/// The block without `margin` at each end, if that is enough work to repay two more launches.
Interval inside_of(Interval block, std::size_t margin, std::size_t row) {
    constexpr std::size_t fewest_elements = 1 << 15;
    const bool repays = block.size() > 2 * margin && (block.size() - 2 * margin) * row >= fewest_elements;
    return repays ? interval(block.first() + margin, block.size() - 2 * margin) : Interval{block.begin, block.begin};
}

/// The elements of `inside` touch nothing but this rank's blocks.
void around_halos(Ranks& ranks, const Captures& captures, Interval block, Interval inside, std::size_t grain,
                  FunctionRef<void(Interval)> run) {
    const Flight halos(ranks, captures.halo_transfers());
    // About what a socket takes without help.
    constexpr std::size_t bytes_for_each_push = std::size_t{256} << 10, most_parts = 8;
    const std::size_t parts = std::min(halos.bytes() / bytes_for_each_push + 1, most_parts);
    for (std::size_t k = 0; k < parts; ++k) {
        const Interval within = even_block(k, inside.size(), parts, grain);
        if (within.size() != 0)
            captures.while_inside_blocks([&] { run(interval(inside.first() + within.first(), within.size())); });
        if (within.size() != 0 && k + 1 < parts) halos.push_on();
    }
    halos.land();
    for (const Interval edge : {Interval{block.begin, inside.begin}, Interval{inside.end, block.end}})
        if (edge.size() != 0) run(edge);
}

/// The part of the last dimension whose work-items surely stay within this rank's blocks.
Interval inside_for(const Builder& trace, const Captures& captures, const Range& range, unsigned last, Interval own) {
    const std::array sizes{range.x, range.y, range.z};
    const std::size_t row = range.x * range.y * range.z / sizes[last];
    const auto margin_of = [&](const MemoryRange& array) { return is_spread(array) ? captures.margin_of(array) : 0; };
    const auto is_in_block = [&](const MemoryRange& array, std::optional<Interval> indices) {
        if (!is_spread(array)) return true;
        const SpreadMemory& memory = SpreadMemory::of(array);
        const Interval block = memory.holding(array.bits, array.bytes).blocks[memory.ranks.own()];
        return indices && indices->begin >= block.begin && indices->end <= block.end;
    };
    std::size_t widest = 0;
    for (const Argument& argument : trace.arguments) widest = std::max(widest, margin_of(argument));
    // Bounds are looser than the indices themselves.
    for (const std::size_t slack : {1U, 2U, 3U}) {
        std::array ids{interval(0, range.x), interval(0, range.y), interval(0, range.z)};
        ids[last] = inside_of(own, slack * divide_up(widest, row), row);
        if (widest != 0 && ids[last].size() != 0 && holds_for_all_indices(trace, ids, sizes, is_in_block))
            return ids[last];
    }
    return {own.begin, own.begin};
}

}  // namespace

// The last of the body's dimensions is cut.
void parallel_for_over_ranks(Ranks& ranks, const ParallelFor& call, const Captures& captures,
                             std::optional<Trace>& first) {
    if (!count_work_items({.groups = call.range}, "parallel_for")) return;
    Range part = call.range;
    const unsigned last = call.dimensions - 1;
    std::size_t& length = *std::array{&part.x, &part.y, &part.z}[last];
    const std::size_t whole = length;
    const Interval own = captures.blocks_for(whole, ranks, part.x * part.y * part.z / whole)[ranks.own()],
                   inside = inside_for(Builder::current(), captures, call.range, last, own);
    first.reset();
    around_halos(ranks, captures, own, inside, 1, [&](Interval some) {
        length = some.size();
        ranks.attempt([&] {
            Trace trace(call.where);
            trace.builder().part = {last, some.first(), whole};
            captures.while_redirected(FarReads::Use::reads, [&] {
                trace_and_launch(trace, call.signature, call.body, {part, call.where}, call.options);
            });
        });
    });
}

void for_rows_over_ranks(SpreadCall& call, const Destination& out,
                         FunctionRef<void(const AlgorithmCall&, const Destination&)> work) {
    call.prepare();
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        call.attempt_into(out, [&](const AlgorithmCall& part, const Destination& own) {
            if (part.size != 0) work(part, own);
        });
    }
}

void map_over_ranks(SpreadCall& call, const Destination* out) {
    Ranks& ranks = call.ranks();
    const auto map_here = [](const AlgorithmCall& part, const Destination& own) { run_map(part, &own); };
    if (out == nullptr) {
        call.prepare();
        for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
            call.fetch(piece);
            call.attempt([](const AlgorithmCall& part) { run_map(part, nullptr); });
        }
    } else if (const std::optional<std::size_t> reach = call.reach_within_halos()) {
        const Interval own = call.blocks()[ranks.own()];
        around_halos(ranks, call.captures(), own, inside_of(own, round_up(*reach, aligning_elements), 1),
                     aligning_elements, [&](Interval some) {
                         Blocks parts(ranks.count());
                         parts[ranks.own()] = some;
                         call.fetch(parts);
                         call.attempt_into(*out, map_here);
                     });
    } else if (call.captures().far_reads().bytes_for_each_element() != 0 && call.piece_could_spoil_later_ones() &&
               call.reads(*out)) {
        // In one piece, the tables would take many shares.
        const Destination stored(spread_scratch(ranks, call.blocks(), out->type->size), *out->type);
        run_map(call.whole(), &stored);
        generate(*out, call.whole(), [&](const Cursor& cursor) { return element_at(cursor, stored); });
    } else {
        for_rows_over_ranks(call, *out, map_here);
    }
}

}  // namespace kiln::detail
