// Reductions, scans and histograms. Each rank totals its block, and one collective gives every rank all the totals.
// MPI's own reductions would need the operator as plain C++, and it is a trace.
#include "runtime/algorithm/cores/exact_sum.hpp"
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// The place of one of this rank's pieces among those of all ranks.
std::size_t place_of(const SpreadCall& call, std::size_t piece) { return call.ranks().own() * call.pieces() + piece; }

/// The places of the pieces that have elements, or the first if none has. The first of them takes `init`.
std::vector<std::size_t> contributors(const SpreadCall& call) {
    std::vector<std::size_t> places;
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        const Blocks parts = call.piece(piece);
        for (std::size_t rank = 0; rank < parts.size(); ++rank)
            if (parts[rank].size() != 0) places.push_back(rank * call.pieces() + piece);
    }
    std::ranges::sort(places);
    if (places.empty()) places.push_back(0);
    return places;
}

/// Attempts `work` on each of this rank's pieces that has one of these places, with the piece's own accumulation.
void for_own_pieces(std::span<const std::size_t> places, SpreadCall& call, const Accumulation& how,
                    Cursor::Stores stores,
                    FunctionRef<void(std::size_t piece, const AlgorithmCall&, const Accumulation&)> work) {
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        const std::size_t place = place_of(call, piece);
        if (std::ranges::binary_search(places, place))
            call.attempt(stores, [&](const AlgorithmCall& part) {
                work(piece, part, Variant(how, {.keeps_initial = place == places.front()}));
            });
    }
}

/// From the totals of each rank's pieces, those at these places. A collective.
std::vector<std::byte> gathered(Ranks& ranks, std::span<const std::byte> own, std::span<const std::size_t> places,
                                std::size_t size) {
    const std::vector<std::byte> all = ranks.gather_bytes(own);
    std::vector<std::byte> chosen;
    for (const std::size_t place : places)
        std::ranges::copy(std::span(all).subspan(place * size, size), std::back_inserter(chosen));
    return chosen;
}

/// The totals of the pieces at these places, on each rank's device. A collective that can be recorded.
Destination totals_of(const std::vector<std::size_t>& places, SpreadCall& call, const Accumulation& how,
                      Cursor::Stores stores) {
    Ranks& ranks = call.ranks();
    const std::size_t size = how.type.size, own_bytes = size * call.pieces();
    MemoryRange own, all;
    ranks.attempt([&] {
        own = allocate_scratch(ranks.device(), own_bytes, 1);
        all = allocate_scratch(ranks.device(), places.size(), size);
    });
    for_own_pieces(places, call, how, stores,
                   [&](std::size_t piece, const AlgorithmCall& part, const Accumulation& its) {
                       run_reduce_into(part, its, {slice(own, piece, 1, size), how.type});
                   });
    if (is_recording()) ranks.agree();
    now_or_at_launch({own, all}, [&ranks, places, size, own_bytes](std::span<const MemoryRange> kept) {
        std::vector<std::byte> bytes(own_bytes);
        ranks.attempt([&] { read(kept[0], bytes.data(), own_bytes, 1); });
        bytes = gathered(ranks, bytes, places, size);
        ranks.attempt([&] { write_snapshot(kept[1], bytes.data(), bytes.size(), 1); });
    });
    return {all, how.type};
}

Destination uploaded(std::span<const std::byte> totals, const Layout& type, Device device) {
    const MemoryRange elements = allocate_scratch(device, totals.size(), 1);
    write(elements, totals.data(), totals.size(), 1);
    return {elements, type};
}

/// On `host` where the operator allows: it spares a GPU's round trip, and has no driver that could fail on one rank.
void combine(std::span<const std::byte> totals, const SpreadCall& call, const Accumulation& how, void* result) {
    if (totals.size() == how.type.size) {
        std::memcpy(result, totals.data(), totals.size());
        return;
    }
    const Queue queue = call.operator_reads_buffers() ? call.ranks().queue() : find_device("host").queue();
    const Plan plan{.options = call.plan().options, .queue = queue};
    const QueueScope scope(plan.queue);
    run_reduce(StoredCall(uploaded(totals, how.type, queue.device()), call.whole().signature, plan, call.whole().where),
               Variant(how, {}), result);
}

/// Every rank has computed all of `results`, and keeps what it holds of `out`.
void keep_own_part(Ranks& ranks, const Destination& out, const Destination& results) {
    for (std::size_t k = 0; k < out.columns.size(); ++k) {
        const std::size_t size = out.columns[k].type->size;
        const Holding held = holding_of(out.columns[k].elements, ranks, size);
        const Interval own = held.blocks[ranks.own()];
        copy(held.own, slice(results.columns[k].elements, own.first(), own.size(), size), size);
    }
}

}  // namespace

void sum_exactly_over_ranks(SpreadCall& call, const Accumulation& how, std::size_t lines, const Destination& out) {
    Ranks& ranks = call.ranks();
    const AlgorithmCall& whole = call.whole();
    // Its lines are summed a few at a time, and the first ones' stores could spoil what the others read.
    if (lines > most_exact_lines(how.type) && call.has_stores())
        return run_axis_reduce(
            StoredCall(stored_by_rows(ranks, whole, lines), whole.signature, whole.plan, whole.where), how,
            {whole.size / lines, lines}, Axis{0}, out);
    call.prepare();
    const std::vector<std::size_t> places = contributors(call);
    const Destination results = room_on_all(ranks, out, lines);
    for (std::size_t first = 0; first < lines; first += most_exact_lines(how.type)) {
        const std::size_t count = std::min(most_exact_lines(how.type), lines - first);
        const auto words =
            Storage::view<std::int64_t>(scratch_on_all(ranks, count * exact_words_of(how.type), sizeof(std::int64_t)));
        ranks.attempt([&] { assign(words, 0); });
        for_own_pieces(places, call, how, Cursor::Stores::made,
                       [&](std::size_t /*piece*/, const AlgorithmCall& part, const Accumulation& its) {
                           assign(words, words + Storage::view<std::int64_t>(run_exact_sums(
                                                     part, its, {1, part.size / lines, lines}, first, count)));
                       });
        ranks.add_up(Storage::of(words), sizeof(std::int64_t));
        ranks.attempt([&] {
            round_exact_sums(Storage::of(words),
                             StoredCall(results, call.whole().signature, call.plan(), call.whole().where), how,
                             results.slice(first, count));
        });
    }
    ranks.attempt([&] { keep_own_part(ranks, out, results); });
}

void reduce_over_ranks(SpreadCall& call, const Accumulation& how, void* result) {
    Ranks& ranks = call.ranks();
    const std::size_t size = how.type.size;
    if (is_recording()) throw_result_in_recording("an assignment or reduce_into", call.whole().where);
    if (asks_for_exact_sum(call.whole(), how)) {
        const MemoryRange total = scratch_on_all(ranks, 1, size);
        sum_exactly_over_ranks(call, how, 1, {total, how.type});
        ranks.attempt([&] { read(total, result, 1, size); });
        return ranks.agree();
    }
    call.prepare();
    const std::vector<std::size_t> places = contributors(call);
    std::vector<std::byte> own(size * call.pieces());
    for_own_pieces(places, call, how, Cursor::Stores::made,
                   [&](std::size_t piece, const AlgorithmCall& part, const Accumulation& its) {
                       run_reduce(part, its, &own[piece * size]);
                   });
    const std::vector<std::byte> totals = gathered(ranks, own, places, size);
    // What can fail here fails on every rank.
    if (!call.operator_reads_buffers()) return combine(totals, call, how, result);
    ranks.attempt([&] { combine(totals, call, how, result); });
    ranks.agree();
}

void reduce_over_ranks_into(SpreadCall& call, const Accumulation& how, const Destination& out) {
    Ranks& ranks = call.ranks();
    if (asks_for_exact_sum(call.whole(), how)) return sum_exactly_over_ranks(call, how, 1, out);
    call.prepare();
    if (ranks.count() == 1) {
        call.fetch(0);
        call.attempt([&](const AlgorithmCall& part) { run_reduce_into(part, how, own_part_of(out, ranks)); });
        return;
    }
    const Destination totals = totals_of(contributors(call), call, how, Cursor::Stores::made);
    ranks.attempt([&] {
        const StoredCall all(totals, call.whole().signature, call.plan(), call.whole().where);
        const Variant last_step(how, {.keeps_conversion = true});
        if (out.columns.size() > 1) {
            const Destination results = room_here(ranks, out, 1);
            run_reduce_into(all, last_step, results);
            keep_own_part(ranks, out, results);
        } else if (const Destination here = own_part_of(out, ranks); here.size() != 0) {
            run_reduce_into(all, last_step, here);
        }
    });
}

void scan_over_ranks(SpreadCall& call, const Accumulation& how, ScanKind kind, const Destination& out) {
    call.prepare();
    std::vector<std::size_t> all_but_last = contributors(call);
    all_but_last.pop_back();
    const Destination totals = totals_of(all_but_last, call, how, Cursor::Stores::skipped);
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        const auto earlier = static_cast<std::size_t>(std::ranges::lower_bound(all_but_last, place_of(call, piece)) -
                                                      all_but_last.begin());
        call.attempt_into(out, [&](const AlgorithmCall& part, const Destination& here) {
            if (earlier == 0 || part.size == 0) return run_scan(part, how, kind, here);
            const MemoryRange carried = allocate_scratch(call.ranks().device(), 1, how.type.size);
            run_reduce_into(StoredCall(totals.slice(0, earlier), part.signature, part.plan, part.where),
                            Variant(how, {}), {carried, how.type});
            run_scan(part, Variant(how, {.keeps_conversion = true, .carried = &carried}), kind, here);
        });
    }
}

void count_bins_over_ranks(SpreadCall& call, const Accumulation& how, const Destination& out) {
    Ranks& ranks = call.ranks();
    const MemoryRange& bins = out.columns.front().elements;
    call.prepare();
    const bool counts_apart = is_spread(bins) || call.reads(out);
    const MemoryRange counts = counts_apart ? scratch_on_all(ranks, bins.bytes, 1) : bins;
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        call.attempt([&](const AlgorithmCall& part) { run_histogram(part, how, {counts, *out.type}, piece == 0); });
    }
    ranks.add_up(counts, out.type->size);
    if (is_spread(bins)) copy_spread(bins, counts);
    else if (counts_apart) ranks.attempt([&] { copy(bins, counts, 1); });
}

}  // namespace kiln::detail
