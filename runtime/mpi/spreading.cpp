#include "runtime/mpi/spreading.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/mpi/steps.hpp"

namespace kiln::detail {
namespace {

/// For one rank, or a call without elements.
void without_messages(SpreadCall& call, const Destination& out,
                      FunctionRef<void(const AlgorithmCall&, const Destination&)> work) {
    call.prepare();
    call.fetch(0);
    call.attempt([&](const AlgorithmCall& all) { work(all, own_part_of(out, call.ranks())); });
}

class MpiSpreader final : public Spreader {
public:
    bool parallel_for(const ParallelFor& call, std::optional<Trace>& first) override {
        Ranks* ranks = nullptr;
        const Captures captures(Builder::current(), ranks);
        if (ranks == nullptr) return false;
        parallel_for_over_ranks(*ranks, call, captures, first);
        return true;
    }

    bool map(const AlgorithmCall& whole, const Destination* out) override {
        SpreadCall call(whole, {.in_step = out});
        if (call.is_spread()) map_over_ranks(call, out);
        return call.is_spread();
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

    bool along_lines(const AlgorithmCall& whole, const Accumulation& how, const Lines& lines,
                     std::optional<ScanKind> scan, const Destination& out) override {
        const bool are_in_rows = lines.outer > 1 && lines.length != 0;
        SpreadCall call(whole,
                        are_in_rows ? SpreadCall::Outputs{.in_step = &out, .row = lines.length * lines.inner}
                                    : SpreadCall::Outputs{.others = {&out}, .row = lines.inner},
                        &how);
        if (!call.is_spread()) return false;
        const auto here = [&](const AlgorithmCall& part, const Destination& own) {
            const std::size_t inner = lines.length == 0 ? 1 : lines.inner;
            const Shape shape{own.size() / inner / (scan ? lines.length : 1), lines.length, inner};
            if (scan) run_axis_scan(part, how, shape, Axis{1}, *scan, own);
            else run_axis_reduce(part, how, shape, Axis{1}, own);
        };
        if (are_in_rows) for_rows_over_ranks(call, out, here);
        else if (lines.length == 0 || call.ranks().count() == 1) without_messages(call, out, here);
        else if (scan) scan_columns_over_ranks(call, how, lines.inner, *scan, out);
        else reduce_columns_over_ranks(call, how, lines.inner, out);
        return true;
    }

    bool scatter(const AlgorithmCall& whole, const Destination& out) override {
        SpreadCall call(whole, {.others = {&out}});
        if (!call.is_spread()) return false;
        refuse_in_recording("a scatter", whole.where);
        if (call.ranks().count() == 1)
            without_messages(call, out,
                             [](const AlgorithmCall& all, const Destination& own) { run_scatter(all, own); });
        else scatter_over_ranks(call, out);
        return true;
    }

    std::optional<Binning> histogram(const AlgorithmCall& whole, const Accumulation& how, const Destination& out,
                                     bool clears_out) override {
        SpreadCall call(whole, {.others = {&out}});
        if (!call.is_spread()) return {};
        if (!clears_out) return Binning::needs_sort;
        count_bins_over_ranks(call, how, out);
        return Binning::done;
    }

    bool segmented_reduce(const AlgorithmCall& whole, const Accumulation& how, FunctionRef<Routine()> define_bounds,
                          const Destination& out) override {
        if (Ranks::is_attempting()) return false;
        const SpreadCall call(whole, {.others = {&out}}, &how);
        Ranks* const ranks = call.is_spread() ? &call.ranks() : ranks_used_by(define_bounds, whole.where);
        if (ranks != nullptr) reduce_segments_over_ranks(*ranks, whole, how, define_bounds, out);
        return ranks != nullptr;
    }

    std::optional<std::size_t> compact(const AlgorithmCall& whole, const Compaction& request) override {
        SpreadCall call(whole, {.others = {&request.kept, request.second}}, request.accumulation);
        return call.is_spread() ? std::optional(compact_over_ranks(call, request)) : std::nullopt;
    }

    bool transpose(const AlgorithmCall& whole, const Shape& shape, const Destination& out) override {
        SpreadCall call(whole, {.others = {&out}});
        if (!call.is_spread()) return false;
        if (call.ranks().count() > 1) transpose_over_ranks(call.ranks(), whole, shape, out);
        else
            without_messages(call, out,
                             [&](const AlgorithmCall& all, const Destination& own) { run_transpose(all, shape, own); });
        return true;
    }

    bool matmul(const Product& product) override {
        if (Ranks::is_attempting()) return false;
        Ranks* ranks = product.is_built_in ? nullptr : ranks_used_by(product.define_finish, product.where);
        note_ranks(ranks, product.a.elements, Purpose::reads);
        note_ranks(ranks, product.b.elements, Purpose::reads);
        for (const Column& column : product.out.columns) note_ranks(ranks, column.elements, Purpose::writes);
        if (ranks != nullptr) multiply_over_ranks(*ranks, product);
        return ranks != nullptr;
    }

    bool tridiagonal(Tridiagonal run, const AlgorithmCall& whole, std::size_t length, const Destination& out) override {
        SpreadCall call(whole, {.in_step = &out, .row = length});
        if (call.is_spread())
            for_rows_over_ranks(call, out,
                                [&](const AlgorithmCall& part, const Destination& own) { run(part, length, own); });
        return call.is_spread();
    }

    bool fourier(Fourier run, const AlgorithmCall& whole, const FourierTransform& transform,
                 FunctionRef<Routine()> define_finish, const Destination& out) override {
        if (Ranks::is_attempting()) return false;
        const SpreadCall call(whole, {.others = {&out}});
        Ranks* const ranks = call.is_spread() ? &call.ranks() : ranks_used_by(define_finish, whole.where);
        if (ranks != nullptr) transform_over_ranks(*ranks, run, whole, transform, define_finish, out);
        return ranks != nullptr;
    }

    std::shared_ptr<const SpreadRows> rows_of(const Shape& shape, const AnyIndices& offsets, const AnyIndices& columns,
                                              const MemoryRange& values, Location where) override {
        Ranks* ranks = nullptr;
        for (const MemoryRange* array : {&offsets.memory_range(), &columns.memory_range(), &values})
            note_ranks(ranks, *array, Purpose::reads);
        return ranks != nullptr ? rows_over_ranks(*ranks, shape, offsets, columns, values, where) : nullptr;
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
