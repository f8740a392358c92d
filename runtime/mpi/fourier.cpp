// Transforms along the later axes stay on each rank. For the first, the ranks exchange their rows for columns.
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/mpi/crossing.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <kiln/lang/function.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

using Kind = FourierTransform::Kind;

class SpreadTransform {
public:
    SpreadTransform(Ranks& ranks, Spreader::Fourier run, const AlgorithmCall& call)
        : ranks_(ranks), run_(run), call_(call), plan_(plan_here(ranks, call.plan)) {}

    /// Into a temporary array of complex numbers.
    Destination results_of(const AlgorithmCall& points, const FourierTransform& transform) const {
        if (!has_first_axis(transform)) {
            const Destination results = array_for(transform.to);
            within_rows(points, transform, [&] { return define_unchanged(call_.type, 1); }, results);
            return results;
        }
        if (transform.axes.rank() == 1) return along_first_axis(points, transform);
        const auto [earlier, later] = in_two_steps(transform);
        return results_of(StoredCall(results_of(points, earlier), call_.signature, call_.plan, call_.where), later);
    }

    void within_rows(const AlgorithmCall& points, const FourierTransform& transform,
                     FunctionRef<Routine()> define_finish, const Destination& out) const {
        const std::size_t rows = ranks_.count() == 1 ? 1 : transform.from[0];
        SpreadCall call(points, {.in_step = &out, .row = points.size / rows});
        for_rows_over_ranks(call, out, [&](const AlgorithmCall& part, const Destination& own) {
            FourierTransform here = transform;
            const std::size_t own_rows = part.size / (points.size / transform.from[0]);
            if (rows != 1) {
                here.from = with_axis_replaced(transform.from, 0, own_rows);
                here.to = with_axis_replaced(transform.to, 0, own_rows);
            }
            const std::size_t first = call.own_piece().first() / (points.size / rows) * (out.size() / rows);
            const auto define_shifted = [&] {
                const Routine finish = define_finish();
                return record::define([&] {
                    std::vector<Operand> arguments(2);
                    record::function_parameters(call_.type, arguments);
                    arguments.push_back(
                        Access::operand(from_operands<Index>(function_parameters<Index>().data()) + as_index(first)));
                    record::yield(AnyValue::result_of(finish, arguments, *own.type).leaves());
                });
            };
            run_(part, here, define_shifted, own);
        });
    }

    /// Whether the ranks must exchange points.
    bool has_first_axis(const FourierTransform& transform) const {
        for (std::size_t k = 0; k < transform.axes.rank(); ++k)
            if (transform.axes[k] == 0) return ranks_.count() > 1;
        return false;
    }

private:
    Destination array_for(const Shape& shape) const {
        return {
            spread_scratch(ranks_, even_blocks(shape.size(), ranks_.count(), shape.size() / shape[0]), call_.type.size),
            call_.type};
    }

    /// The axis of real numbers must stay at its end. The others may take any order.
    static std::array<FourierTransform, 2> in_two_steps(const FourierTransform& transform) {
        Shape others;
        for (std::size_t k = 0; k < transform.axes.rank(); ++k)
            if (transform.axes[k] != 0) others.append(transform.axes[k]);
        const bool ends_with_first =
            transform.kind == Kind::irfft ? transform.axes[others.rank()] == 0 : transform.axes[0] != 0;
        FourierTransform earlier = transform, later = transform;
        earlier.axes = ends_with_first ? others : Shape{0};
        later.axes = ends_with_first ? Shape{0} : others;
        if (transform.kind == Kind::irfft) {
            earlier.kind = Kind::ifft;
            earlier.to = transform.from;
        } else if (transform.kind == Kind::rfft) {
            later.kind = Kind::fft;
            later.from = transform.to;
        }
        return {earlier, later};
    }

    Destination along_first_axis(const AlgorithmCall& points, const FourierTransform& transform) const {
        const std::size_t width = points.size / transform.from[0];
        const Crossing crossing(ranks_, width, call_.type);
        FourierTransform here = transform;
        here.from = {transform.from[0], crossing.own_width()};
        here.to = {transform.to[0], crossing.own_width()};
        MemoryRange own = own_part_of(stored_by_rows(ranks_, points, width), ranks_).columns.front().elements;
        own = crossing.to_columns(std::move(own), sizes_of(even_blocks(here.from[0], ranks_.count())));
        MemoryRange transformed = scratch_on_all(ranks_, here.to.size(), call_.type.size);
        ranks_.attempt([&] {
            run_(StoredCall({std::exchange(own, {}), call_.type}, call_.signature, plan_, call_.where), here,
                 [&] { return define_unchanged(call_.type, 1); }, {transformed, call_.type});
        });
        own = crossing.to_rows(std::move(transformed), sizes_of(even_blocks(here.to[0], ranks_.count())));
        const Destination results = array_for(transform.to);
        ranks_.attempt([&] { copy(own_part_of(results, ranks_).columns.front().elements, own, 1); });
        return results;
    }

    Ranks& ranks_;
    Spreader::Fourier run_;
    const AlgorithmCall& call_;
    Plan plan_;
};

}  // namespace

void transform_over_ranks(Ranks& ranks, Spreader::Fourier run, const AlgorithmCall& call,
                          const FourierTransform& transform, FunctionRef<Routine()> define_finish,
                          const Destination& out) {
    if (transform.from.rank() == 1)
        throw Unsupported(
            fmt::format("kiln: {} ({}): one line cannot be transformed across ranks. Give it an array with "
                        "several axes, or one rank's block, mpi::local(x).",
                        transform.name(), describe(call.where)));
    const SpreadTransform spread(ranks, run, call);
    if (!spread.has_first_axis(transform) && ranks_used_by(define_finish, call.where) == nullptr)
        return spread.within_rows(call, transform, define_finish, out);
    const Destination results = spread.results_of(call, transform);
    generate(out, call, [&](const Cursor& cursor) {
        const AnyValue result = element_at(cursor, results);
        return AnyValue::result_of(define_finish(),
                                   std::array{result.leaves()[0], result.leaves()[1], Access::operand(cursor.index())},
                                   *out.type);
    });
}

}  // namespace kiln::detail
