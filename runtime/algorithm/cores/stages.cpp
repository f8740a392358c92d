#include "runtime/algorithm/cores/stages.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/operators.hpp"
#include "runtime/array/line_totals.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {
namespace {

class StageTracer {
public:
    StageTracer(const AlgorithmCall& call, Streams& streams)
        : first_(*call.totals), plan_(call.plan), shared_(streams.read) {
        stages.push_back(trace(call));
    }

    std::vector<Stage> stages;

private:
    Stage trace(const AlgorithmCall& call) {
        Streams::Fused fused{first_.lines, call.size == first_.lines.count()};
        Streams own{.size = call.size, .fused = &fused};
        Stage stage{.type = &call.type};
        stage.element = record::define([&] {
            const auto index = from_operands<Index>(function_parameters<Index>().data());
            if (!fused.has_one_element_for_each_line)
                fused.place = function_parameters<std::int64_t, std::int64_t, std::int64_t>();
            call.element(Cursor(index, own));
        });
        if (!own.stored.empty()) throw NeedsTotals(first_);

        auto total = fused.totals.begin();
        for (std::size_t k = 0; k <= own.read.size(); ++k) {
            for (; total != fused.totals.end() && total->streams_before == k; ++total)
                stage.inputs.push_back({Stage::Source::total, number_of(*total->totals)});
            if (k == own.read.size()) break;
            stage.inputs.push_back(
                {own.read[k].size() == call.size ? Stage::Source::own_element : Stage::Source::for_all_lines,
                 number_of(own.read[k])});
        }
        return stage;
    }

    std::size_t number_of(const Streams::Stream& stream) {
        for (std::size_t k = 0; k < shared_.size(); ++k)
            if (shared_[k].elements == stream.elements && shared_[k].type == stream.type) return k;
        shared_.push_back(stream);
        return shared_.size() - 1;
    }

    std::size_t number_of(const LineTotals& totals) {
        for (std::size_t k = 0; k < traced_.size(); ++k)
            if (traced_[k]->repeats(totals)) return k;
        totals.with_call(plan_, [&](const AlgorithmCall& terms, const Accumulation& accumulation) {
            Stage stage = trace(terms);
            stage.op = {accumulation.define_operator(), &accumulation.type, true};
            const Tree& tree = Builder::current().tree;
            // The work-items of a line take its elements in turns.
            if (!accumulation.is_marked_commutative && !is_known_to_commute(tree, stage.op.routine))
                throw NeedsTotals(totals);
            stage.operator_rounds = has_rounding(tree, stage.op.routine);
            stage.initial = accumulation.define_initial();
            stage.conversion = accumulation.define_conversion();
            stage.total_type = &totals.type;
            stages.push_back(std::move(stage));
        });
        traced_.push_back(totals.shared_from_this());
        return traced_.size() - 1;
    }

    const LineTotals& first_;
    const Plan& plan_;
    std::vector<Streams::Stream>& shared_;
    std::vector<std::shared_ptr<const LineTotals>> traced_;
};

}  // namespace

std::vector<Stage> trace_stages(const AlgorithmCall& call, Streams& streams) {
    return StageTracer(call, streams).stages;
}

}  // namespace kiln::detail
