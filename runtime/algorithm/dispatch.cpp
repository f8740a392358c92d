// The way of each call: it is checked, replayed if it can be, offered to kiln::mpi, and else given to its core.
#include "jit/tree/builder.hpp"
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/exact_sum.hpp"
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/algorithm/replay.hpp"
#include "runtime/algorithm/scattered_output.hpp"
#include "runtime/algorithm/spreader.hpp"
#include "runtime/array/line_totals.hpp"
#include "runtime/core/command.hpp"
#include "runtime/core/launches/launch.hpp"

#include <kiln/algorithm/keep_axis.hpp>
#include <kiln/algorithm/tridiagonal.hpp>
#include <kiln/lang/debug.hpp>

#include <fmt/core.h>

namespace kiln::detail {

std::atomic<Spreader*> spreader;

namespace {

/// Calls the core, and again once it has the totals that its expression needs, or with smaller groups if the driver
/// refuses its kernel's.
template <std::invocable Core>
auto until_it_fits(const Plan& plan, const Core& core) {
    const ComputedTotals computed;
    for (std::size_t last_limit = SIZE_MAX;;) {
        try {
            return core();
        } catch (const NeedsTotals& need) {
            const LineTotals& totals = *need.totals;
            const Device device = plan.queue ? plan.queue->device() : need.device ? *need.device : current_device();
            const MemoryRange elements = allocate_scratch(device, totals.lines.count(), totals.type.size);
            run_line_totals(totals, {elements, totals.type}, plan);
            ComputedTotals::keep(need, elements);
        } catch (const GroupRefused& refusal) {
            if (plan.group_size != 0 || refusal.largest_group == 0 || refusal.largest_group >= last_limit) throw;
            last_limit = std::bit_floor(refusal.largest_group);
            refusal.backend->limit_algorithms_to(last_limit);
        }
    }
}

/// False, or nothing, unless kiln::mpi has taken the call.
template <class Result, class... Parameters>
Result spread(const Plan& plan, Result (Spreader::*offer)(Parameters...),
              std::type_identity_t<Parameters>... arguments) {
    Spreader* const mpi = spreader;
    return mpi == nullptr ? Result{} : until_it_fits(plan, [&] { return (mpi->*offer)(arguments...); });
}

/// For a core that may compute an element twice. If that has effects, the elements are stored first.
template <std::invocable<const AlgorithmCall&> Core>
auto with_effects_once(const AlgorithmCall& call, const Core& core) {
    try {
        return until_it_fits(call.plan, [&] { return core(call); });
    } catch (const ElementsHaveEffects& found) {
        const Destination stored(allocate_scratch(found.device, call.size, call.type.size), call.type);
        run_map(call, &stored);
        const StoredCall on_stored(stored, call.signature, call.plan, call.where);
        return until_it_fits(call.plan, [&] { return core(on_stored); });
    }
}

/// Without an output, the one total is in the scratch memory that it returns.
MemoryRange sum_exactly(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                        const Destination* out) {
    std::optional<Destination> totals;
    if (out != nullptr) totals = lines.count() <= most_exact_lines(call.type) ? *out : out->scratch();
    const ComputedTotals for_all_parts;
    for (std::size_t first = 0; first < lines.count(); first += most_exact_lines(call.type)) {
        const std::size_t count = std::min(most_exact_lines(call.type), lines.count() - first);
        const MemoryRange digits = run_exact_sums(call, accumulation, lines, first, count);
        if (!totals) totals.emplace(allocate_scratch(device_of(digits), 1, call.type.size), call.type);
        round_exact_sums(digits, call, accumulation, totals->slice(first, count));
    }
    if (out != nullptr && totals) copy_elements(*out, *totals);
    return totals->columns.front().elements;  // NOLINT(bugprone-unchecked-optional-access): there is a line
}

MemoryRange reduce_on_its_device(const AlgorithmCall& call, const Accumulation& accumulation, const Destination* out,
                                 const Replay& replay) {
    if (asks_for_exact_sum(call, accumulation)) return sum_exactly(call, accumulation, {1, call.size, 1}, out);
    return until_it_fits(call.plan,
                         [&] { return replay.learn([&] { return core::reduce(call, accumulation, out); }); });
}

bool is_either_scattered(const Destination& first, const Destination* second) {
    return first.is_scattered() || (second != nullptr && second->is_scattered());
}

std::optional<std::size_t> count_without_core(const AlgorithmCall& call, const Compaction& request) {
    if (call.size == 0) return 0;
    return is_either_scattered(request.kept, request.second) ? std::nullopt
                                                             : spread(call.plan, &Spreader::compact, call, request);
}

using Kept = ScatteredOutput::Needs;

/// Makes the call again, with a contiguous output.
template <std::invocable<const Destination&> Run>
auto through_scratch(const Destination& out, Kept needs, const Plan& plan, Location where, const Run& run) {
    const ScatteredOutput scattered(out, needs, plan, where);
    if constexpr (std::is_void_v<std::invoke_result_t<Run, const Destination&>>) {
        run(scattered.contiguous());
        scattered.write_back();
    } else {
        auto result = run(scattered.contiguous());
        scattered.write_back();
        return result;
    }
}

/// The same for the first of two outputs that needs it. Both keep their elements.
template <std::invocable<const Destination&, const Destination*> Run>
auto one_through_scratch(const Destination& first, const Destination* second, const Plan& plan, Location where,
                         const Run& run) {
    const bool is_first = first.is_scattered();
    return through_scratch(is_first ? first : *second, Kept::its_elements, plan, where, [&](const Destination& dense) {
        return is_first ? run(dense, second) : run(first, &dense);
    });
}

Span<const std::int64_t> compact_on_its_device(const AlgorithmCall& call, const Compaction& request) {
    const auto into = [&](const Destination& kept, const Destination* second) {
        return compact_on_its_device(call, {request.kind, kept, second, request.define_equality, request.accumulation});
    };
    if (is_either_scattered(request.kept, request.second))
        return one_through_scratch(request.kept, request.second, call.plan, call.where, into);
    return Storage::view<const std::int64_t>(
        with_effects_once(call, [&](const AlgorithmCall& elements) { return core::compact(elements, request); }));
}

void expect_size(const char* kind, const Destination& out, std::size_t size, const AlgorithmCall& call) {
    at_line(call.where, [&] { out.expect_size(kind, size); });
}

bool can_be_one_launch(const AlgorithmCall& call) {
    const Lines& lines = call.totals->lines;
    return !call.plan.reproducible && lines.length > 1 &&
           (call.size == lines.count() || call.size == lines.count() * lines.length) &&
           ComputedTotals::find(*call.totals) == nullptr;
}

// The passes never write both at once, so nothing else would notice in time.
void expect_fitting_payloads(const Sorting& sorting) {
    sorting.values->expect_size("sort_by_key", sorting.keys.size());
    for (const Column& key : sorting.keys.columns)
        for (const Column& value : sorting.values->columns)
            if (overlap(key.elements, value.elements))
                throw LaunchError(
                    fmt::format("kiln: sort_by_key ({}): the keys and the values overlap.", describe(sorting.where)));
}

}  // namespace

void run_parallel_for(const ParallelFor& call) {
    if ((call.dimensions < 2 && call.range.y != 1) || (call.dimensions < 3 && call.range.z != 1))
        throw LaunchError(
            fmt::format("kiln::parallel_for ({}): the Range has more dimensions than the {} that the body "
                        "takes an index for.",
                        describe(call.where), call.dimensions));
    std::optional<Trace> trace(std::in_place, call.where);
    trace_user_code(*trace, call.signature, call.body);
    if (Spreader* const mpi = spreader; mpi != nullptr && mpi->parallel_for(call, trace)) return;
    launch_trace(*trace, call.signature, call.body, {call.range, call.where}, call.options);
}

void run_map(const AlgorithmCall& call, const Destination* out) {
    const char* const kind = out != nullptr ? "array assignment" : "for_each";
    if (out != nullptr) out->expect_size(kind, call.size);
    if (call.size == 0) return;
    if (out != nullptr && out->is_scattered())
        return through_scratch(*out, Kept::nothing, call.plan, call.where,
                               [&](const Destination& dense) { run_map(call, &dense); });
    const Replay replay(kind, call, out);
    if (replay.launch() || spread(call.plan, &Spreader::map, call, out)) return;
    until_it_fits(call.plan, [&] {
        if (call.totals != nullptr && out != nullptr && can_be_one_launch(call))
            return core::map_lines(kind, call, *out);
        replay.learn([&] {
            core::map(kind, call, out);
            return MemoryRange();
        });
    });
}

void run_scatter(const AlgorithmCall& call, const Destination& out) {
    if (out.is_scattered())
        return through_scratch(out, Kept::its_elements, call.plan, call.where,
                               [&](const Destination& dense) { return run_scatter(call, dense); });
    if (call.size == 0) return;
    const Replay replay("scatter", call, &out);
    if (replay.launch() || spread(call.plan, &Spreader::scatter, call, out)) return;
    until_it_fits(call.plan, [&] {
        replay.learn([&] {
            core::scatter(call, out);
            return MemoryRange();
        });
    });
}

void run_reduce(const AlgorithmCall& call, const Accumulation& accumulation, void* result) {
    const Replay replay("reduce", call, nullptr, &accumulation);
    std::optional<MemoryRange> total = replay.launch();
    if (!total) {
        if (spread(call.plan, &Spreader::reduce, call, accumulation, result)) return;
        total = reduce_on_its_device(call, accumulation, nullptr, replay);
    }
    read(*total, result, 1, call.type.size);
}

void run_reduce_into(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out) {
    if (out.size() != 1) throw_size_mismatch("reduce_into", 1, out.size());
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where,
                               [&](const Destination& dense) { return run_reduce_into(call, accumulation, dense); });
    const Replay replay("reduce", call, &out, &accumulation);
    if (replay.launch() || spread(call.plan, &Spreader::reduce_into, call, accumulation, out)) return;
    reduce_on_its_device(call, accumulation, &out, replay);
}

void run_scan(const AlgorithmCall& call, const Accumulation& accumulation, ScanKind kind, const Destination& out) {
    expect_size("scan", out, call.size, call);
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where,
                               [&](const Destination& dense) { return run_scan(call, accumulation, kind, dense); });
    if (call.size == 0 || spread(call.plan, &Spreader::scan, call, accumulation, kind, out)) return;
    with_effects_once(call, [&](const AlgorithmCall& elements) { core::scan(elements, accumulation, kind, out); });
}

void run_axis_reduce(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& shape, Axis axis,
                     const Destination& out) {
    const Lines lines = Lines::of(shape, axis.in(shape));
    expect_size("reduce along an axis", out, lines.count(), call);
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where, [&](const Destination& dense) {
            return run_axis_reduce(call, accumulation, shape, axis, dense);
        });
    if (out.size() == 0 || spread(call.plan, &Spreader::along_lines, call, accumulation, lines, {}, out)) return;
    if (asks_for_exact_sum(call, accumulation)) {
        with_effects_once(call,
                          [&](const AlgorithmCall& elements) { sum_exactly(elements, accumulation, lines, &out); });
        return;
    }
    until_it_fits(call.plan, [&] {
        if (!core::reduce_lines(call, accumulation, shape, axis, out))
            core::along_lines(call, accumulation, lines, {}, out);
    });
}

MemoryRange run_exact_sums(const AlgorithmCall& call, const Accumulation& accumulation, const Lines& lines,
                           std::size_t first, std::size_t count) {
    return until_it_fits(call.plan, [&] { return core::exact_sums(call, accumulation, lines, first, count); });
}

void run_line_totals(const LineTotals& totals, const Destination& out, const Plan& plan) {
    totals.with_call(plan, [&](const AlgorithmCall& terms, const Accumulation& accumulation) {
        run_axis_reduce(terms, accumulation, totals.shape, Axis{totals.axis}, out);
    });
}

void run_axis_scan(const AlgorithmCall& call, const Accumulation& accumulation, const Shape& shape, Axis axis,
                   ScanKind kind, const Destination& out) {
    const Lines lines = Lines::of(shape, axis.in(shape));
    expect_size("scan along an axis", out, call.size, call);
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where, [&](const Destination& dense) {
            return run_axis_scan(call, accumulation, shape, axis, kind, dense);
        });
    if (call.size == 0 || spread(call.plan, &Spreader::along_lines, call, accumulation, lines, kind, out)) return;
    with_effects_once(
        call, [&](const AlgorithmCall& elements) { core::along_lines(elements, accumulation, lines, kind, out); });
}

std::size_t run_compaction(const AlgorithmCall& call, const Compaction& request) {
    if (const std::optional<std::size_t> known = count_without_core(call, request)) return *known;
    const QueueScope queue(call.plan.queue);
    const auto count = static_cast<std::size_t>(compact_on_its_device(call, request).get(0, call.where));
    expect_room(request.kind, count, request.kept.size(), call.where);
    if (request.second != nullptr)
        expect_room(request.kind, request.accumulation != nullptr ? count : call.size - count, request.second->size(),
                    call.where);
    return count;
}

Span<const std::int64_t> start_compaction(const AlgorithmCall& call, const Compaction& request, Device otherwise) {
    if (const std::optional<std::size_t> known = count_without_core(call, request))
        return scratch_copy(repeat(static_cast<std::int64_t>(*known), 1), otherwise, call.plan, call.where);
    const Span<const std::int64_t> count = compact_on_its_device(call, request);
    std::size_t fewest = 0, most = request.kept.size();
    if (request.second != nullptr && request.accumulation != nullptr) most = std::min(most, request.second->size());
    else if (request.second != nullptr) fewest = call.size - std::min(call.size, request.second->size());
    const auto check_room = [&](const Index& kept) {
        check((kept >= as_index(fewest)) & (kept <= as_index(most)),
              {"the output has room for all results", call.where});
        return Value<bool>();
    };
    if (fewest > 0 || most < call.size) run_map(call_on<bool>(map(check_room, count), call.plan, call.where), nullptr);
    return count;
}

Binning run_histogram(const AlgorithmCall& call, const Accumulation& accumulation, const Destination& out,
                      bool clears_out) {
    if (out.is_scattered())
        return through_scratch(out, Kept::its_elements, call.plan, call.where, [&](const Destination& dense) {
            return run_histogram(call, accumulation, dense, clears_out);
        });
    if (out.size() == 0) return Binning::done;
    if (const std::optional<Binning> outcome =
            spread(call.plan, &Spreader::histogram, call, accumulation, out, clears_out))
        return *outcome;
    return until_it_fits(call.plan, [&] { return core::histogram(call, accumulation, out, clears_out); });
}

void run_segmented_reduce(const AlgorithmCall& call, const Accumulation& accumulation,
                          FunctionRef<Routine()> define_bounds, const Destination& out,
                          std::optional<std::size_t> longest_of_sum) {
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where, [&](const Destination& dense) {
            return run_segmented_reduce(call, accumulation, define_bounds, dense, longest_of_sum);
        });
    if (out.size() == 0 || spread(call.plan, &Spreader::segmented_reduce, call, accumulation, define_bounds, out))
        return;
    with_effects_once(call, [&](const AlgorithmCall& elements) {
        if (!longest_of_sum || !core::sum_even_segments(elements, accumulation, define_bounds, *longest_of_sum, out))
            core::segmented_reduce(elements, accumulation, define_bounds, out);
    });
}

void run_merge(const AlgorithmCall& call, std::size_t first_size, FunctionRef<Routine()> define_less,
               const Destination& out) {
    expect_size("merge", out, call.size, call);
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where, [&](const Destination& dense) {
            return run_merge(call, first_size, define_less, dense);
        });
    if (call.size == 0) return;
    with_effects_once(call,
                      [&](const AlgorithmCall& elements) { core::merge(elements, first_size, define_less, out); });
}

void run_sort(const Sorting& sorting) {
    Builder::expect_no_trace(sorting.where);
    const auto sort_these = [&](const Destination& keys, const Destination* values) {
        run_sort({sorting.signature, keys, values, sorting.define_less, sorting.bits, sorting.is_stable, sorting.plan,
                  sorting.where});
    };
    if (is_either_scattered(sorting.keys, sorting.values))
        return one_through_scratch(sorting.keys, sorting.values, sorting.plan, sorting.where, sort_these);
    if (sorting.values != nullptr) expect_fitting_payloads(sorting);
    if (sorting.keys.size() < 2 || spread(sorting.plan, &Spreader::sort, sorting)) return;
    until_it_fits(sorting.plan, [&] { core::sort(sorting); });
}

// The remaining ones take no sizes from a plan.

void run_transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out) {
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where,
                               [&](const Destination& dense) { return run_transpose(call, shape, dense); });
    if (spread(call.plan, &Spreader::transpose, call, shape, out)) return;
    until_it_fits({.queue = call.plan.queue}, [&] { core::transpose(call, shape, out); });
}

void run_matmul(const Product& product) {
    if (product.out.is_scattered())
        return through_scratch(product.out, Kept::nothing, product.plan, product.where, [&](const Destination& dense) {
            return run_matmul({product.type, product.a, product.b, product.signature, product.define_finish,
                               product.is_built_in, dense, product.plan, product.where});
        });
    if (product.out.size() == 0) return;
    const std::array operands{product.a.elements.borrowed(), product.b.elements.borrowed()};
    ViewNumbers numbers;
    numbers.add(product.a.strides);
    numbers.add(product.b.strides);
    const auto nothing = [](const Cursor& /*cursor*/) {};
    const AlgorithmCall call{product.signature,
                             product.out.size(),
                             *product.out.type,
                             nothing,
                             product.plan,
                             product.where,
                             std::span(operands).first(product.is_built_in ? 2 : 0),
                             numbers.all()};
    const Replay replay("matmul", call, &product.out);
    if (replay.launch() || spread(product.plan, &Spreader::matmul, product)) return;
    until_it_fits({.queue = product.plan.queue}, [&] {
        replay.learn([&] {
            core::matmul(product);
            return MemoryRange();
        });
    });
}

template <std::floating_point T>
void run_tridiagonal(const AlgorithmCall& call, std::size_t length, const Destination& out) {
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where,
                               [&](const Destination& dense) { return run_tridiagonal<T>(call, length, dense); });
    if (call.size != 0 && !spread(call.plan, &Spreader::tridiagonal, &run_tridiagonal<T>, call, length, out))
        until_it_fits({.queue = call.plan.queue}, [&] { core::solve_tridiagonal<T>(call, length, out); });
}

template <std::floating_point T>
void run_fourier(const AlgorithmCall& call, const FourierTransform& transform, FunctionRef<Routine()> define_finish,
                 const Destination& out) {
    if (out.is_scattered())
        return through_scratch(out, Kept::nothing, call.plan, call.where, [&](const Destination& dense) {
            return run_fourier<T>(call, transform, define_finish, dense);
        });
    if (call.size != 0 && !spread(call.plan, &Spreader::fourier, &run_fourier<T>, call, transform, define_finish, out))
        with_effects_once(
            call, [&](const AlgorithmCall& points) { core::fourier<T>(points, transform, define_finish, out); });
}

template void run_fourier<float>(const AlgorithmCall&, const FourierTransform&, FunctionRef<Routine()>,
                                 const Destination&);
template void run_fourier<double>(const AlgorithmCall&, const FourierTransform&, FunctionRef<Routine()>,
                                  const Destination&);
template void run_tridiagonal<float>(const AlgorithmCall&, std::size_t, const Destination&);
template void run_tridiagonal<double>(const AlgorithmCall&, std::size_t, const Destination&);

}  // namespace kiln::detail
