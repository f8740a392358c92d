// Reductions, scans and histograms. Each rank totals its block, and one collective gives every rank all the totals.
// MPI's own reductions would need the operator as plain C++, and it is a trace.
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/mpi/spreading.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// The same operator, with another start or end.
class Variant final : public Accumulation {
public:
    struct Changes {
        bool keeps_initial = false, keeps_conversion = false;
        /// A total to start from.
        const std::byte* carried = nullptr;
    };

    Variant(const Accumulation& original, const Changes& changes)
        : Accumulation(original.type, original.is_marked_commutative), original_(original), changes_(changes) {}

    Routine define_operator() const override { return original_.define_operator(); }

    std::optional<Routine> define_conversion() const override {
        return changes_.keeps_conversion ? original_.define_conversion() : std::nullopt;
    }

    std::optional<Routine> define_initial() const override {
        if (changes_.carried == nullptr) return changes_.keeps_initial ? original_.define_initial() : std::nullopt;
        return record::define([&] {
            std::vector<Operand> leaves;
            for (const Leaf& leaf : type.leaves) {
                const Operand plain = plain_operand(leaf.type, changes_.carried + leaf.offset);
                leaves.emplace_back(record::hidden_argument(leaf.type, {nullptr, plain.bits, 0}), leaf.type);
            }
            record::yield(leaves);
        });
    }

private:
    const Accumulation& original_;
    Changes changes_;
};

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

/// The totals of the pieces at these places, one after another. A collective.
std::vector<std::byte> totals_of(std::span<const std::size_t> places, SpreadCall& call, const Accumulation& how,
                                 Cursor::Stores stores) {
    const std::size_t size = how.type.size;
    std::vector<std::byte> own(size * call.pieces()), chosen;
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        const std::size_t place = place_of(call, piece);
        if (std::ranges::binary_search(places, place))
            call.attempt(stores, [&](const AlgorithmCall& part) {
                run_reduce(part, Variant(how, {.keeps_initial = place == places.front()}), &own[piece * size]);
            });
    }
    const std::vector<std::byte> all = call.ranks().gather_bytes(own);
    for (const std::size_t place : places)
        std::ranges::copy(std::span(all).subspan(place * size, size), std::back_inserter(chosen));
    return chosen;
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

template <std::unsigned_integral Count>
void add_counts(Ranks& ranks, const MemoryRange& counts) {
    std::vector<Count> all;
    ranks.attempt([&] {
        all.resize(counts.bytes / sizeof(Count));
        read(counts, all.data(), all.size(), sizeof(Count));
    });
    ranks.agree();
    ranks.add_up(std::span(all));
    ranks.attempt([&] { write(counts, all.data(), all.size(), sizeof(Count)); });
}

}  // namespace

void reduce_over_ranks(SpreadCall& call, const Accumulation& how, void* result) {
    call.prepare();
    const std::vector<std::byte> totals = totals_of(contributors(call), call, how, Cursor::Stores::made);
    if (!call.operator_reads_buffers()) {
        // What can fail here fails on every rank.
        combine(totals, call, how, result);
        return;
    }
    call.ranks().attempt([&] { combine(totals, call, how, result); });
    call.ranks().agree();
}

void reduce_over_ranks_into(SpreadCall& call, const Accumulation& how, const Destination& out) {
    Ranks& ranks = call.ranks();
    Destination here = out;
    for (Column& column : here.columns) column.elements = holding_of(column.elements, ranks, column.type->size).own;
    if (ranks.count() == 1) {
        call.prepare();
        call.fetch(0);
        call.attempt([&](const AlgorithmCall& part) { run_reduce_into(part, how, here); });
        return;
    }
    std::vector<std::byte> total(how.type.size);
    reduce_over_ranks(call, how, total.data());
    if (std::ranges::all_of(here.columns, [](const Column& column) { return column.elements.bytes == 0; })) return;
    ranks.attempt([&] {
        const Destination converted = [&] {
            Destination room = out;
            for (Column& column : room.columns)
                column.elements = allocate_scratch(ranks.device(), 1, column.type->size);
            return room;
        }();
        run_reduce_into(StoredCall(uploaded(total, how.type, ranks.device()), call.whole().signature, call.plan(),
                                   call.whole().where),
                        Variant(how, {.keeps_conversion = true}), converted);
        for (std::size_t k = 0; k < here.columns.size(); ++k)
            if (here.columns[k].elements.bytes != 0) copy(here.columns[k].elements, converted.columns[k].elements, 1);
    });
}

void scan_over_ranks(SpreadCall& call, const Accumulation& how, ScanKind kind, const Destination& out) {
    call.prepare();
    std::vector<std::size_t> all_but_last = contributors(call);
    all_but_last.pop_back();
    const std::vector<std::byte> totals = totals_of(all_but_last, call, how, Cursor::Stores::skipped);
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        const auto earlier = static_cast<std::size_t>(std::ranges::lower_bound(all_but_last, place_of(call, piece)) -
                                                      all_but_last.begin());
        call.attempt_into(out, [&](const AlgorithmCall& part, const Destination& here) {
            if (earlier == 0 || part.size == 0) return run_scan(part, how, kind, here);
            std::vector<std::byte> carried(how.type.size);
            combine(std::span(totals).first(earlier * how.type.size), call, how, carried.data());
            run_scan(part, Variant(how, {.keeps_conversion = true, .carried = carried.data()}), kind, here);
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
    if (ranks.count() > 1 && out.type->size == 4) add_counts<std::uint32_t>(ranks, counts);
    if (ranks.count() > 1 && out.type->size == 8) add_counts<std::uint64_t>(ranks, counts);
    if (is_spread(bins)) copy_spread(bins, counts);
    else if (counts_apart) ranks.attempt([&] { copy(bins, counts, 1); });
}

}  // namespace kiln::detail
