#include "runtime/mpi/spreading.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/algorithm/spreader.hpp"
#include "runtime/core/launches/launch.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// The last of the body's dimensions is cut.
void parallel_for_over_ranks(Ranks& ranks, const ParallelFor& call, const Captures& captures) {
    if (!count_work_items({.groups = call.range}, "parallel_for")) return;
    Range part = call.range;
    const unsigned last = call.dimensions - 1;
    std::size_t& length = *std::array{&part.x, &part.y, &part.z}[last];
    const std::size_t whole = length;
    const Interval own = captures.blocks_for(whole, ranks, part.x * part.y * part.z / whole)[ranks.own()];
    length = own.size();
    captures.exchange_halos(ranks);
    if (length == 0) return;
    ranks.attempt([&] {
        Trace trace(call.where);
        trace.builder().part = {last, own.first(), whole};
        captures.while_redirected(
            [&] { trace_and_launch(trace, call.signature, call.body, {part, call.where}, call.options); });
    });
}

class MpiSpreader final : public Spreader {
public:
    bool parallel_for(const ParallelFor& call, std::optional<Trace>& first) override {
        Ranks* ranks = nullptr;
        const Captures captures(Builder::current(), ranks);
        if (ranks == nullptr) return false;
        first.reset();
        parallel_for_over_ranks(*ranks, call, captures);
        return true;
    }

    bool map(const AlgorithmCall& whole, const Destination* out) override {
        SpreadCall call(whole, {.in_step = out});
        if (!call.is_spread()) return false;
        call.prepare();
        for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
            call.fetch(piece);
            if (out == nullptr) call.attempt([](const AlgorithmCall& part) { run_map(part, nullptr); });
            else
                call.attempt_into(*out,
                                  [](const AlgorithmCall& part, const Destination& here) { run_map(part, &here); });
        }
        return true;
    }

    bool reduce(const AlgorithmCall& whole, const Accumulation& how, void* result) override {
        SpreadCall call(whole, {}, &how);
        if (call.is_spread()) reduce_over_ranks(call, how, result);
        return call.is_spread();
    }

    bool reduce_into(const AlgorithmCall& whole, const Accumulation& how, const Destination& out) override {
        SpreadCall call(whole, {.others = {&out}}, &how);
        if (call.is_spread()) reduce_over_ranks_into(call, how, out);
        return call.is_spread();
    }

    bool scan(const AlgorithmCall& whole, const Accumulation& how, ScanKind kind, const Destination& out) override {
        SpreadCall call(whole, {.in_step = &out}, &how);
        if (!call.is_spread()) return false;
        call.expect_no_effects();
        scan_over_ranks(call, how, kind, out);
        return true;
    }

    bool count_bins(const AlgorithmCall& whole, const Accumulation& how, const Destination& out) override {
        SpreadCall call(whole, {.others = {&out}});
        if (call.is_spread()) count_bins_over_ranks(call, how, out);
        return call.is_spread();
    }

    std::optional<std::size_t> compact(const AlgorithmCall& whole, const Compaction& request) override {
        // Runs of equal keys could cross blocks. The core refuses those calls.
        if (request.define_equality) return {};
        SpreadCall call(whole, {.others = {&request.kept, request.second}});
        if (!call.is_spread()) return {};
        call.expect_no_effects();
        return compact_over_ranks(call, request);
    }

    bool sort(const Sorting& sorting) override {
        Ranks* ranks = nullptr;
        for (const Destination* array : {&sorting.keys, sorting.values})
            for (std::size_t k = 0; array != nullptr && k < array->columns.size(); ++k)
                note_ranks(ranks, array->columns[k].elements, Purpose::writes);
        if (ranks != nullptr) sort_over_ranks(*ranks, sorting);
        return ranks != nullptr;
    }
};

}  // namespace

void start_spreading() {
    // Never destroyed, so that a global's destructor can still copy an array.
    spreader = new MpiSpreader;
}

}  // namespace kiln::detail
