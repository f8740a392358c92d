// Runs of equal keys and segments may cross any number of blocks. So each element is marked if it starts one, and a
// scan that starts anew at each mark leaves the totals at their ends.
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

namespace kiln::detail {
namespace {

AnyValue any(const Value<bool>& flag) { return {layout_of<bool>, flag}; }

/// On pairs of a mark and a total.
class Restarting final : public Accumulation {
public:
    Restarting(const Accumulation& plain, const Joined& pair)
        : Accumulation(pair.type(), false), plain_(plain), pair_(pair) {}

    Routine define_operator() const override {
        const Combiner op{plain_.define_operator(), &plain_.type};
        return record::define([&] {
            const AnyValue left = parameter(), right = parameter();
            AnyValue total(static_cast<const AnyValue&>(right.part(1, plain_.type)));
            if_(!right.as<bool>(), [&] { total = op(left.part(1, plain_.type), total); });
            record::yield(pair_.of(any(left.as<bool>() | right.as<bool>()), total).leaves());
        });
    }

    std::optional<Routine> define_initial() const override { return {}; }

    std::optional<Routine> define_conversion() const override {
        return record::define([&] { record::yield(parameter().leaves().subspan(1)); });
    }

private:
    AnyValue parameter() const {
        std::vector<Operand> leaves(type.leaves.size());
        record::function_parameters(type, leaves);
        return {type, std::move(leaves)};
    }

    const Accumulation& plain_;
    const Joined& pair_;
};

Destination array_of(Ranks& ranks, std::size_t size, const Layout& type, std::size_t halo = 0) {
    return {spread_scratch(ranks, even_blocks(size, ranks.count()), type.size, halo), type};
}

void scan_runs(const AlgorithmCall& origin, const Accumulation& how, const Destination& starts, Element term,
               const Destination& out) {
    const Joined pair(layout_of<bool>, how.type);
    const auto marked = [&](const Cursor& cursor) {
        const AnyValue mark = element_at(cursor, starts);
        return pair.of(mark, term(cursor));
    };
    run_scan(Step(origin, out.size(), pair.type(), marked), Restarting(how, pair), ScanKind::inclusive, out);
}

/// The one before or after, or at an end the element itself.
AnyValue neighbour(const Cursor& cursor, const Destination& array, std::int64_t distance) {
    const Index index = clamp(cursor.index() + distance, 0, as_index(array.size() - 1));
    return element_at(cursor.near(index, array.size(), distance, false), array);
}

}  // namespace

std::size_t compact_runs_over_ranks(Ranks& ranks, const AlgorithmCall& call, const Compaction& request,
                                    FunctionRef<Routine()> define_equality) {
    const Accumulation* const how = request.accumulation;
    const std::size_t first_of_key = request.kept.type->leaves.size(),
                      end_of_key = call.type.leaves.size() - (how != nullptr ? how->type.leaves.size() : 0);
    const Layout key{call.type.leaves.subspan(first_of_key, end_of_key - first_of_key), 0};
    const Destination elements = stored_by_rows(ranks, call, 1, 1),
                      starts = array_of(ranks, call.size, layout_of<bool>, 1);
    generate(starts, call, [&](const Cursor& cursor) {
        const Combiner equal{define_equality(), &layout_of<bool>};
        const AnyValue before = neighbour(cursor, elements, -1), own = element_at(cursor, elements);
        Value<bool> is_first = true;
        if_(cursor.index() != 0,
            [&] { is_first = !equal(before.part(first_of_key, key), own.part(first_of_key, key)).as<bool>(); });
        return any(is_first);
    });
    const auto keep = [&](const Destination& out, Element value, Element is_kept) {
        const Joined choice(*out.type, layout_of<bool>);
        const auto both = [&](const Cursor& cursor) {
            const AnyValue first = value(cursor);
            return choice.of(first, is_kept(cursor));
        };
        return run_compaction(Step(call, call.size, choice.type(), both), {request.kind, out});
    };
    const std::size_t count = keep(
        request.kept, [&](const Cursor& cursor) { return element_at(cursor, elements).part(0, *request.kept.type); },
        [&](const Cursor& cursor) { return element_at(cursor, starts); });
    if (how == nullptr) return count;
    const Destination totals = array_of(ranks, call.size, how->type);
    scan_runs(
        call, *how, starts,
        [&](const Cursor& cursor) { return element_at(cursor, elements).part(end_of_key, how->type); }, totals);
    return keep(
        *request.second,
        [&](const Cursor& cursor) { return converted(*how, element_at(cursor, totals), *request.second->type); },
        [&](const Cursor& cursor) {
            return any(neighbour(cursor, starts, 1).as<bool>() | (cursor.index() == as_index(call.size - 1)));
        });
}

void reduce_segments_over_ranks(Ranks& ranks, const AlgorithmCall& call, const Accumulation& how,
                                FunctionRef<Routine()> define_bounds, const Destination& out) {
    refuse_in_recording("segmented_reduce", call.where);
    const Destination bounds = array_of(ranks, out.size(), layout_of<std::array<std::int64_t, 2>>);
    generate(bounds, call, [&](const Cursor& cursor) {
        return AnyValue::result_of(define_bounds(), std::array{Access::operand(cursor.index())}, *bounds.type);
    });

    const Destination totals = stored_by_rows(ranks, call), starts = array_of(ranks, call.size, layout_of<bool>);
    generate(starts, call, [](const Cursor& /*cursor*/) { return any(false); });
    const Joined mark(layout_of<std::int64_t>, layout_of<bool>);
    const auto set_marks = [&](const Destination& of, FunctionRef<Index(const Index& begin, const Index& end)> place) {
        const auto marked = [&](const Cursor& cursor) {
            const AnyValue own = element_at(cursor, of);
            return mark.of({layout_of<std::int64_t>, place(own.as<std::int64_t>(0), own.as<std::int64_t>(1))},
                           any(true));
        };
        run_scatter(Step(call, of.size(), mark.type(), marked), starts);
    };
    set_marks(bounds, [](const Index& begin, const Index& end) { return select(begin < end, begin, -1); });
    set_marks(bounds.slice(out.size() - 1, 1), [](const Index& /*begin*/, const Index& end) { return end; });
    scan_runs(call, how, starts, [&](const Cursor& cursor) { return element_at(cursor, totals); }, totals);

    generate(out, call, [&](const Cursor& cursor) {
        const Combiner op{how.define_operator(), &how.type};
        const AnyValue own = element_at(cursor, bounds);
        const Index begin = own.as<std::int64_t>(0), end = own.as<std::int64_t>(1);
        AnyValue total(how.type);
        if (const std::optional<Routine> initial = how.define_initial())
            total = AnyValue::result_of(*initial, {}, how.type);
        if (call.size != 0) if_(begin < end, [&] { total = op(total, element_at(Cursor(end - 1), totals)); });
        return converted(how, total, *out.type);
    });
}

}  // namespace kiln::detail
