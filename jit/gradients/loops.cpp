// A loop is run once to count its trips. Each is then a sequence to reverse, from the last to the first.
#include "jit/gradients/gradients.hpp"
#include "jit/gradients/reversal.hpp"

#include <kiln/lang/group.hpp>

#include <algorithm>

namespace kiln::detail {

// A derivative of this one then sees how few trips it must have room for.
void Reversal::repeat_for(const Trips& trips, NodeId exit, FunctionRef<void()> body) const {
    const bool states_limit = analysis_.problem.is_nested && trips.most <= most_kept_trips;
    Index made = 0;
    within({.op = Op::loop}, [&](NodeId /*trip*/) {
        if (states_limit) where(Number(made < static_cast<std::int64_t>(trips.most)).negation(), [&] { leave(exit); });
        body();
        ++made;
    });
}

Reversal::Trips Reversal::plan_trips(NodeId loop) const {
    const NodeRange body = structure_.inside(loop);
    const std::set<NodeId> tests = structure_.exit_tests_of(loop);
    Trips trips{tests, activity_.recall(body, tests), structure_.inductions_of(loop)};
    std::vector<Type> types;
    for (const NodeId variable : structure_.variables_set_in(body))
        if (trips.recall.registers[variable] &&
            std::ranges::count(trips.inductions, variable, &Induction::variable) == 0) {
            trips.kept.push_back(variable);
            types.push_back(tree_[variable].type);
        }
    std::vector<WholeArray> arrays;
    for (const NodeId root : structure_.arrays_written_in(body))
        if (trips.recall.arrays.contains(root)) arrays.push_back(whole(root));
    trips.most = structure_.most_trips_of(loop);
    if (!types.empty() || !arrays.empty())
        trips.checkpoints.emplace(types, std::move(arrays), std::min(trips.most, most_kept_trips),
                                  analysis_.problem.is_nested);
    return trips;
}

std::vector<Number> Reversal::values_of(std::span<const NodeId> registers) const {
    std::vector<Number> values;
    for (const NodeId id : registers) values.emplace_back(values_[id]);
    return values;
}

// It keeps the first trips' states, which are all that a short loop needs.
void Reversal::run_loop(NodeId loop, Trips& trips, const ArraySet& arrays, NodeId exit,
                        FunctionRef<void(NodeId)> on_leave) {
    Index count = trips.count.as<std::int64_t>();
    within({.op = Op::loop}, [&](NodeId /*trip*/) {
        if (const std::optional<Checkpoints>& checkpoints = trips.checkpoints) {
            where(Number(count < checkpoints->base()), [&] { checkpoints->save(count, values_of(trips.kept)); });
        }
        if (trips.checkpoints && trips.most > most_kept_trips) {
            counts_trips_ = true;
            where(Number(count == std::int64_t{most_kept_trips}), [&] {
                has_too_many_trips_.set(Number::truth(true));
                count = 0;
                leave(exit);
            });
        }
        ++count;
        repeat_nodes(structure_.inside(loop), arrays, [&](NodeId id) {
            trips.exit.set(Number(Value<int>(id)));
            on_leave(id);
        });
    });
}

void Reversal::set_inductions(NodeId loop, const Trips& trips, const Index& trip) {
    for (const auto [variable, op, step] : trips.inductions) {
        const Number start(values_[variable]), amount = step > loop ? Number(tree_[step]) : Number(values_[step]);
        values_[variable] = start.apply(op, amount * Number(trip).converted(start.type())).id;
    }
}

void Reversal::advance(NodeId loop, const Trips& trips, const Index& first, const Index& trip, Index& top) {
    const NodeRange body = structure_.inside(loop);
    const Checkpoints& checkpoints =
        *trips.checkpoints;  // NOLINT(bugprone-unchecked-optional-access): the caller's test
    const EarlierValues at_start = values_assigned_in(body);
    const std::vector<Number> kept = checkpoints.restore(top);
    const auto take_kept = [&] {
        for (std::size_t k = 0; k < kept.size(); ++k) values_[trips.kept[k]] = kept[k].id;
    };
    within({.op = Op::block}, [&](NodeId exit) {
        Index next = first;
        repeat_for(trips, exit, [&] {
            where(Number(next == trip), [&] { leave(exit); });
            set_inductions(loop, trips, next);
            with_new_variables(body);
            take_kept();
            repeat_nodes(body, trips.recall.arrays, [&](NodeId /*leave*/) { leave(exit); }, trips.tests);
            ++next;
            where(Number((trip ^ next) < checkpoints.unit_of(next) * checkpoints.base()),
                  [&] { checkpoints.save(++top, kept); });
        });
    });
    go_back_to(at_start);
    take_kept();
}

void Reversal::go_back_through_loop(NodeId loop, const Trips& trips) {
    const NodeRange body = structure_.inside(loop);
    const bool has_barrier = structure_.has(body, Op::barrier),
               needs_all = has_barrier || structure_.has(body, Op::shuffle) || structure_.has(body, Op::ballot) ||
                           structure_.has(body, Op::match) || activity_.writes_active_array(body);
    const EarlierValues at_start = values_assigned_in(body);
    Adjoints::Variables variables(adjoints_, body);
    within({.op = Op::block}, [&](NodeId exit) {
        const Index last = trips.count.as<std::int64_t>() - 1;
        Index trip = last, nearest = trips.checkpoints ? select(last < trips.checkpoints->base(), last, 0) : last,
              top = nearest;
        repeat_for(trips, exit, [&] {
            where(Number(trip < 0), [&] { leave(exit); });
            if (!needs_all) where(variables.any_counts().negation(), [&] { leave(exit); });
            if (has_barrier) barrier({});
            if (trips.checkpoints) advance(loop, trips, nearest, trip, top);
            set_inductions(loop, trips, trip);
            Purpose purpose{trips.recall.arrays};
            for (const NodeId test : trips.tests)
                purpose.decided[test] =
                    Number(Value<bool>((trip == last) & (trips.exit.as<int>() == static_cast<int>(test + 1))));
            variables.around([&] { reverse(structure_.statements(body), purpose, false); });
            if (trips.checkpoints) {
                nearest = trip - trips.checkpoints->unit_of(trip);
                --top;
            }
            --trip;
        });
    });
    go_back_to(at_start);
    variables.finish();
}

}  // namespace kiln::detail
