#include "runtime/algorithm/cores/stages.hpp"

#include "jit/tree/formula.hpp"
#include "jit/tree/operators.hpp"
#include "runtime/array/line_totals.hpp"

#include <kiln/algorithm/accumulation.hpp>

#include <algorithm>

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

/// For each parameter of a stage that is not part of the element's place: its input, and which leaf of that it is.
using Parameters = std::vector<std::optional<std::pair<Stage::Input, std::size_t>>>;

Parameters parameters_of(const Stage& stage, std::span<const Stage> stages, const Streams& streams) {
    Parameters all(Stage::index_and_place);
    for (const Stage::Input& input : stage.inputs) {
        const Layout* type =
            input.source == Stage::Source::total ? stages[input.number].total_type : streams.read[input.number].type;
        for (std::size_t leaf = 0; leaf < type->leaves.size(); ++leaf) all.emplace_back(std::pair(input, leaf));
    }
    return all;
}

bool is_total_from(std::size_t first_stage, const Stage::Input& input) {
    return input.source == Stage::Source::total && input.number >= first_stage;
}

std::optional<CentredSum> as_centred_sum(const Stage& stage, const Parameters& parameters, std::size_t first_unknown) {
    const Formula formula(stage.element);
    if (!formula.is_plain() || sole_operation(formula.tree(), stage.op.routine) != Op::add) return {};
    const Node& term = formula.tree()[formula.result()];
    const auto are_one = [&](std::size_t a, std::size_t b) { return parameters[a] && parameters[a] == parameters[b]; };
    const bool is_square = term.op == Op::multiply && formula.are_equal(term.a, term.b, are_one);
    if ((!is_square && term.op != Op::exp) || (term.type != Type::f32 && term.type != Type::f64)) return {};
    const Node& distance = formula.tree()[formula.source_of(term.a)];
    const auto is_unknown = [&](std::size_t k) {
        return parameters[k] && is_total_from(first_unknown, parameters[k]->first);
    };
    const auto varies = [&](std::size_t k) { return !parameters[k] || !is_total_from(0, parameters[k]->first); };
    if (distance.op != Op::subtract || formula.depends_on(distance.a, is_unknown) ||
        formula.depends_on(distance.b, varies))
        return {};
    return CentredSum{is_square ? CentredSum::Of::squares : CentredSum::Of::exponentials, term.type, distance.a,
                      distance.b};
}

}  // namespace

std::vector<LinePass> passes_of(std::span<const Stage> stages, const Streams& streams, Joining joining) {
    // Each keeps its total, and the totals of its blocks, in registers.
    constexpr std::size_t most_members = 4;
    std::vector<LinePass> passes;
    for (std::size_t k = 0; k + 1 < stages.size(); ++k) {
        LinePass::Member member{k};
        bool joins = joining != Joining::none && k > 0 && passes.back().members.size() < most_members;
        if (joins) {
            const std::size_t first = passes.back().members.front().stage;
            joins = std::ranges::none_of(stages[k].inputs, std::bind_front(is_total_from, first));
            if (!joins && joining == Joining::centred_sums)
                member.centred = as_centred_sum(stages[k], parameters_of(stages[k], stages, streams), first);
        }
        if (!joins && !member.centred) passes.emplace_back();
        passes.back().members.push_back(member);
    }
    return passes;
}

std::optional<RepeatedTerms> find_repeated_terms(std::span<const Stage> stages, const Streams& streams) {
    const Formula last(stages.back().element);
    if (!last.is_plain() || !last.has_library_math()) return {};
    const Parameters own = parameters_of(stages.back(), stages, streams);
    for (std::size_t k = stages.size() - 1; k-- > 0;) {
        const Formula terms(stages[k].element);
        if (!terms.is_plain() || !terms.has_library_math()) continue;
        const Parameters theirs = parameters_of(stages[k], stages, streams);
        const auto are_one = [&](std::size_t a, std::size_t b) { return own[a] == theirs[b] && (own[a] || a == b); };
        if (const std::optional<NodeId> node = last.find_result_of(terms, are_one)) return RepeatedTerms{k, *node};
    }
    return {};
}

std::vector<Stage> trace_stages(const AlgorithmCall& call, Streams& streams) {
    return StageTracer(call, streams).stages;
}

}  // namespace kiln::detail
