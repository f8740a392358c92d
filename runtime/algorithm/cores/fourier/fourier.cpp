// A transform is a chain of passes. The first reads the user's expression, and the last calls the user's functor.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fourier/pass.hpp"
#include "runtime/algorithm/cores/fourier/roots.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/cores/stored_call.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

using Kind = FourierTransform::Kind;

struct Step {
    enum class Factors : std::uint8_t { none, chirp, chirp_spectrum };

    /// Whether each group writes just the elements that it has read.
    bool can_be_in_place() const {
        return shape.columns == shape.inner && from.stored_length() == to.stored_length() && !from.is_half;
    }

    PassShape shape;
    /// Of the transformed axis, and the product of the axes before it.
    std::size_t length, slabs;
    PassEnd from, to;
    Factors of_inputs = Factors::none, of_results = Factors::none;
    bool divides_by_length = false;
    std::int64_t symmetric_length = 0;
};

std::vector<Step> passes_of(const FourierPlanner& planner, const Lines& lines, std::size_t padded, const PassEnd& from,
                            const PassEnd& to) {
    const PassEnd between{static_cast<std::int64_t>(padded)};
    std::vector<Step> steps;
    for (const PassShape& shape : planner.passes(padded, lines.inner))
        steps.push_back({shape, lines.length, lines.outer, between, between});
    steps.front().from = from;
    steps.back().to = to;
    if (to.is_half && padded == lines.length && steps.size() > 1)
        for (Step& step : steps) step.symmetric_length = steps.front().shape.length;
    return steps;
}

// With a large prime factor, Bluestein's method makes the transform a convolution, and that takes two of a longer
// length.
std::vector<Step> steps_along(const FourierPlanner& planner, const Lines& lines, const PassEnd& from, PassEnd to) {
    if (is_smooth(lines.length)) return passes_of(planner, lines, lines.length, from, to);
    const std::size_t padded = next_fast_length(2 * lines.length - 1);
    const auto length = static_cast<std::int64_t>(padded);
    to.swaps = !to.swaps;
    std::vector<Step> steps = passes_of(planner, lines, padded, from, {.length = length, .swaps = true});
    steps.front().of_inputs = Step::Factors::chirp;
    steps.back().of_results = Step::Factors::chirp_spectrum;
    std::ranges::copy(passes_of(planner, lines, padded, {length}, to), std::back_inserter(steps));
    steps.back().of_results = Step::Factors::chirp;
    return steps;
}

std::vector<Step> steps_of(const FourierTransform& transform, const FourierPlanner& planner) {
    const bool is_inverse = transform.kind == Kind::ifft || transform.kind == Kind::irfft;
    std::vector<Step> steps;
    for (std::size_t k = 0; k < transform.axes.rank(); ++k) {
        const bool halves = transform.kind == Kind::rfft && k == 0,
                   doubles = transform.kind == Kind::irfft && k + 1 == transform.axes.rank();
        const Lines lines = Lines::of(
            doubles || (transform.kind == Kind::rfft && !halves) ? transform.to : transform.from, transform.axes[k]);
        const auto length = static_cast<std::int64_t>(lines.length);
        std::ranges::copy(steps_along(planner, lines, {length, doubles, is_inverse}, {length, halves, is_inverse}),
                          std::back_inserter(steps));
        steps.back().divides_by_length = is_inverse;
    }
    return steps;
}

template <class T>
void run_step(const char* kind, const Step& step, const PassPlan& plan, const AlgorithmCall& call,
              std::optional<FunctionRef<Routine()>> define_finish, const Destination& out) {
    FusedCall fused(kind, call,
                    {step.can_be_in_place() ? Writes::in_step : Writes::anywhere, {&out}, nullptr, define_finish});
    if (step.from.is_half) fused.rereads_elements();
    const FourierTables<T> tables{backend_of(fused.device())};
    const auto pointer_to = [](const MemoryRange& table) { return FusedCall::pointer_to(table, layout_of<Vec<T, 2>>); };
    const auto factors = [&](Step::Factors which) -> std::optional<AnyPointer> {
        if (which == Step::Factors::none) return {};
        return pointer_to(which == Step::Factors::chirp
                              ? tables.chirp(step.length)
                              : tables.chirp_spectrum(step.length, static_cast<std::size_t>(step.to.length)));
    };
    fused.launch(plan.groups(step.shape, step.slabs), static_cast<unsigned>(plan.work_items),
                 PassKernel<T>{.traced = fused.traced(),
                               .shape = step.shape,
                               .plan = plan,
                               .from = step.from,
                               .to = step.to,
                               .symmetric_length = step.symmetric_length,
                               .input_factors = factors(step.of_inputs),
                               .result_factors = factors(step.of_results),
                               .stage_roots = pointer_to(tables.of_stages(step.shape, plan)),
                               .pass_roots = pointer_to(tables.of_pass(step.shape, plan.radices.front())),
                               .scale = step.divides_by_length
                                            ? std::optional(as_argument(1 / static_cast<T>(step.length)))
                                            : std::nullopt,
                               .finishes = define_finish.has_value(),
                               .out = FusedCall::columns_of(out),
                               .slabs = as_index(step.slabs)});
}

}  // namespace

template <std::floating_point T>
void core::fourier(const AlgorithmCall& call, const FourierTransform& transform, FunctionRef<Routine()> define_finish,
                   const Destination& out) {
    const Device device = out.device();
    const FourierPlanner planner(backend_of(device), call.type.size);
    const std::vector<Step> steps = steps_of(transform, planner);
    std::optional<Destination> earlier;
    for (const Step& step : steps) {
        const bool is_last = &step == &steps.back();
        const std::size_t results = step.slabs * static_cast<std::size_t>(step.to.stored_length() * step.shape.inner);
        const Destination target = is_last ? out
                                   : earlier && step.can_be_in_place()
                                       ? *earlier
                                       : Destination(allocate_scratch(device, results, call.type.size), call.type);
        const auto run_on = [&](const AlgorithmCall& inputs) {
            run_step<T>(transform.name(), step, planner.plan(step.shape), inputs,
                        is_last ? std::optional(define_finish) : std::nullopt, target);
        };
        if (earlier) run_on(StoredCall(*earlier, call.signature, call.plan, call.where));
        else run_on(call);
        earlier = target;
    }
}

template void core::fourier<float>(const AlgorithmCall&, const FourierTransform&, FunctionRef<Routine()>,
                                   const Destination&);
template void core::fourier<double>(const AlgorithmCall&, const FourierTransform&, FunctionRef<Routine()>,
                                    const Destination&);

}  // namespace kiln::detail
