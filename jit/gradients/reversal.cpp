#include "jit/gradients/reversal.hpp"

#include <kiln/lang/group.hpp>

#include <algorithm>
#include <ranges>

namespace kiln::detail {
namespace {

using Kind = GradientArray::Kind;

ArraySet operator|(ArraySet a, const ArraySet& b) {
    a.insert(b.begin(), b.end());
    return a;
}

void pass(Number result) { result.apply(Op::pass); }

// The buffer holds what the kernel has left there, and not what it found.
void refuse_reads_of_written_buffers(const Tree& derivative, const Analysis& analysis) {
    std::set<std::uint64_t> written;
    for (const auto& [root, array] : analysis.arrays)
        if (array.is_written && array.kind != Kind::own && array.kind != Kind::log)
            written.insert(analysis.problem.tree[root].data);
    for (NodeId id = 0; id < derivative.size(); ++id)
        if (const auto access = ArrayAccess::at(derivative, id);
            access && derivative[access->root].op == Op::argument && written.contains(derivative[access->root].data))
            refuse_derivative(derivative.locations[id],
                              "the derivative needs what the kernel reads here, and the kernel "
                              "writes to that buffer. Write the results to another one");
}

}  // namespace

Reversal::Reversal(const GradientProblem& problem)
    : analysis_(problem), tree_(problem.tree), structure_(analysis_.structure), activity_(analysis_.activity),
      values_(tree_.size()), adjoints_(analysis_, values_) {}

void Reversal::run() {
    const GradientProblem& problem = analysis_.problem;
    has_too_many_trips_ = Number::truth(false);
    NodeId first = 1;
    for (; is_pointer(tree_[first].type); ++first) repeat_node(first, {});
    adjoints_.make_shadows();
    const NodeRange body{first, tree_.size() - 1};
    ArraySet arrays;
    const Recall recall = activity_.recall(body);
    for (const auto& [root, array] : analysis_.arrays) {
        if (array.kind == Kind::own || (array.kind == Kind::log && !problem.is_adjoint())) arrays.insert(root);
        // Its copies read every element.
        if (recall.arrays.contains(root)) whole(root).clear(false);
    }
    reverse(structure_.statements(body), {arrays}, true);

    std::vector<Number> results;
    if (!problem.is_adjoint()) results.emplace_back(values_[body.end - 1]);
    for (const std::size_t parameter : problem.parameters) {
        const auto is_it = [&](const Node& node) { return node.op == Op::argument && node.data == parameter; };
        const auto id = static_cast<NodeId>(std::ranges::find_if(tree_.nodes, is_it) - tree_.nodes.begin());
        results.push_back(is_floating(tree_[id].type) ? adjoints_.settled(id, adjoints_.take(id))
                                                      : Number::zero(tree_[id].type));
    }
    if (counts_trips_) results.push_back(has_too_many_trips_);
    std::ranges::for_each(results, pass);
}

void Reversal::reverse(std::span<const Statement> statements, const Purpose& purpose, bool is_uniform) {
    NodeId last_barrier = 0;
    for (const Statement& each : statements)
        if (structure_.has(each, Op::barrier)) last_barrier = each.begin;
    std::vector<Step> steps;
    ArraySet wanted;
    for (const Statement& each : statements) {
        const Node& node = tree_[each.begin];
        if (node.op == Op::leave && node.a < each.scope) break;
        if (node.op == Op::leave) continue;
        is_uniform |= each.begin <= last_barrier;
        Builder::current(tree_.locations[each.begin]);
        Number has_left;
        if (const auto test = purpose.decided.find(each.begin); test != purpose.decided.end()) {
            has_left = test->second;
        } else {
            Step& step = steps.emplace_back(Step{.statement = each, .is_uniform = is_uniform, .wanted = wanted});
            if (opens_block(node.op)) has_left = run_construct(step, purpose);
            else run_node(step, purpose);
            wanted.insert(step.read.begin(), step.read.end());
        }
        if (!has_left) continue;
        reverse_rest({&each + 1, statements.data() + statements.size()}, has_left, purpose, wanted, is_uniform);
        break;
    }
    for (Step& step : steps | std::views::reverse) go_back_through(step);
}

void Reversal::reverse_rest(std::span<const Statement> rest, Number has_left, const Purpose& purpose,
                            const ArraySet& wanted, bool is_uniform) {
    if (rest.empty()) return;
    const NodeRange range{rest.front().begin, rest.back().end};
    if (!activity_.matters(range)) return;
    const Copies copies = copy_arrays(range, wanted, is_uniform);
    const EarlierValues unmirrored =
        mirror(is_uniform ? arrays_to_mirror(range, activity_.recall(range).arrays) : ArraySet());
    Adjoints::Variables variables(adjoints_, range);
    where(has_left.negation(), [&] { variables.around([&] { reverse(rest, purpose, false); }); });
    variables.finish();
    go_back_to(unmirrored);
    restore(copies, wanted);
}

void Reversal::run_node(Step& step, const Purpose& purpose) {
    const NodeId id = step.statement.begin;
    const Node& node = tree_[id];
    if (node.op == Op::set) {
        step.earlier.emplace_back(node.a, std::exchange(values_[node.a], values_[node.b]));
    } else if (node.op == Op::pass || (node.op == Op::copy && node.data == 0)) {
        values_[id] = values_[node.a];
    } else {
        if (node.op == Op::store && step.wanted.contains(root_of(tree_, node.a)))
            step.overwritten = Number(values_[node.a]).load(tree_[node.b].type);
        if (is_atomic(node.op)) step.copies = copy_arrays(step.statement, step.wanted, step.is_uniform);
        repeat_node(id, purpose.arrays);
    }
}

Number Reversal::run_construct(Step& step, const Purpose& purpose) {
    const Statement& statement = step.statement;
    step.matters = activity_.matters(statement);
    if (step.matters) step.read = activity_.recall(statement).arrays;
    if (step.matters && tree_[statement.begin].op == Op::loop && arrays_to_mirror(statement, step.read).empty())
        step.trips = plan_trips(statement.begin);
    step.copies = copy_arrays(statement, step.trips ? step.wanted : step.wanted | step.read, step.is_uniform);
    step.earlier = with_new_variables(statement);
    const Number has_left = structure_.may_leave(statement) ? Number::truth(false) : Number();
    if (step.trips) {
        step.trips->count = Number::zero(Type::i64);
        step.trips->exit = Number::zero(Type::i32);
    }
    within({.op = Op::block}, [&](NodeId exit) {
        const auto on_leave = [&](NodeId id) {
            if (tree_[id].a < statement.scope) has_left.set(Number::truth(true));
            leave(exit);
        };
        if (step.trips) run_loop(statement.begin, *step.trips, purpose.arrays, exit, on_leave);
        else repeat_nodes(statement, purpose.arrays, on_leave);
    });
    return has_left;
}

void Reversal::go_back_through(Step& step) {
    const Statement& statement = step.statement;
    const NodeId id = statement.begin;
    Builder::current(tree_.locations[id]);
    go_back_to(step.earlier);
    if (step.overwritten) Number(values_[tree_[id].a]).store(step.overwritten);
    if (!opens_block(tree_[id].op)) adjoints_.go_back_through(id);
    // Other work-items may still be going back through what followed its last barrier.
    else if (structure_.has(statement, Op::barrier)) barrier({});
    if (step.matters) {
        if (!step.trips) restore(step.copies, step.read);
        if (const ArraySet mirrored = arrays_to_mirror(statement, step.read); !mirrored.empty() && step.is_uniform) {
            const EarlierValues unmirrored = mirror(mirrored);
            reverse({&statement, 1}, {step.read}, false);
            go_back_to(unmirrored);
        } else if (step.trips) {
            go_back_through_loop(id, *step.trips);
        } else if (tree_[id].has(IfHint::own_derivative)) {
            apply_own_derivative(id, step.read);
        } else {
            go_back_through_branches(step);
        }
    }
    restore(step.copies, step.wanted);
}

void Reversal::go_back_through_branches(const Step& step) {
    const NodeId id = step.statement.begin, middle = structure_.outline.first_branch_end[id],
                 end = structure_.outline.end[id];
    const auto go_back = [&](NodeRange range) { reverse(structure_.statements(range), {step.read}, false); };
    if (tree_[id].op == Op::block) return go_back({id + 1, end});
    Adjoints::Variables variables(adjoints_, step.statement);
    where(Number(values_[tree_[id].a]), [&] {
        variables.around([&] { go_back({id + 1, middle}); });
        if (middle == end) return;
        Builder::current().add({.op = Op::else_});
        variables.around([&] { go_back({middle + 1, end}); });
    });
    variables.finish();
}

void Reversal::apply_own_derivative(NodeId branch, const ArraySet& arrays) {
    const NodeRange rule = activity_.rule_of(branch);
    const EarlierValues earlier = with_new_variables(rule);
    Number counts = Number::truth(false);
    NodeId next = rule.begin;
    for (NodeId id = rule.begin; id < rule.end; ++id) {
        const Node& node = tree_[id];
        if (structure_.outline.parent[id] != branch ||
            !(node.has(CopyHint::gives_gradient) || node.has(AddHint::to_gradient)))
            continue;
        repeat_nodes({std::exchange(next, id + 1), id}, arrays, [](NodeId /*leave*/) {});
        if (node.op == Op::copy) {
            const Adjoint given = adjoints_.take(node.a);
            values_[id] = adjoints_.settled(node.a, given).copy().id;
            counts = counts | (given.counts ? given.counts : Number::truth(bool(given)));
        } else if (activity_.is_active(node.a)) {
            adjoints_.add(node.a, {Number(values_[node.b]), counts});
        }
    }
    go_back_to(earlier);
}

void Reversal::repeat_node(NodeId id, const ArraySet& arrays) {
    Builder::current(tree_.locations[id]);
    Node node = with_operands_renamed(tree_[id], values_);
    if (node.op == Op::sqrt && structure_.is_sum_of_squares(tree_[id].a))
        node.data = static_cast<std::uint64_t>(RootHint::length);
    if (node.op == Op::offset || node.op == Op::member) node.type = Number(node.a).type();
    if (node.op == Op::store || is_atomic(node.op)) {
        const NodeId root = root_of(tree_, tree_[id].a);
        const bool is_mirrored = is_atomic(node.op) && Number(node.a).type() == Type::private_pointer;
        if (node.op == Op::atomic_load && analysis_.arrays.at(root).kind != Kind::log)
            node = {.op = Op::load, .type = node.type, .a = node.a};
        else if (!arrays.contains(root) || is_mirrored)
            node = {.op = node.op == Op::store ? Op::nothing : Op::constant, .type = node.type};
    }
    values_[id] = node.op == Op::private_array ? new_private_array(node.data).id : Number(node).id;
}

void Reversal::repeat_nodes(NodeRange range, const ArraySet& arrays, FunctionRef<void(NodeId)> on_leave,
                            const std::set<NodeId>& skipped) {
    for (NodeId id = range.begin; id < range.end; ++id)
        if (skipped.contains(id)) id = structure_.outline.end[id];
        else if (tree_[id].op == Op::leave && tree_[id].a < range.begin) on_leave(id);
        else repeat_node(id, arrays);
}

Reversal::EarlierValues Reversal::values_assigned_in(NodeRange range) const {
    EarlierValues values;
    for (const NodeId variable : structure_.variables_set_in(range)) values.emplace_back(variable, values_[variable]);
    return values;
}

Reversal::EarlierValues Reversal::with_new_variables(NodeRange range) {
    EarlierValues earlier = values_assigned_in(range);
    for (const auto& [variable, value] : earlier) values_[variable] = Number(value).copy().id;
    return earlier;
}

void Reversal::go_back_to(const EarlierValues& earlier) {
    for (const auto& [id, value] : earlier) values_[id] = value;
}

WholeArray Reversal::whole(NodeId root) const {
    return {Number(values_[root]), analysis_.arrays.at(root), analysis_.problem.work_items};
}

Reversal::Copies Reversal::copy_arrays(NodeRange range, const ArraySet& wanted, bool is_uniform) const {
    Copies copies;
    for (const NodeId root : wanted.empty() ? ArraySet() : structure_.arrays_written_in(range)) {
        if (!wanted.contains(root)) continue;
        if (is_shared(root) && !is_uniform)
            refuse_derivative(tree_.locations[range.begin], "some work-items overwrite shared memory here that the "
                                                            "derivative needs. Write to another array");
        whole(root).save(copies[root] = new_private_array(whole(root).own_bytes()));
    }
    return copies;
}

void Reversal::restore(const Copies& copies, const ArraySet& arrays) const {
    for (const auto& [root, copy] : copies)
        if (arrays.contains(root)) whole(root).restore(copy);
}

// Between barriers a work-item sees only its own writes, so a private copy of the whole array serves it as well.
ArraySet Reversal::arrays_to_mirror(NodeRange range, const ArraySet& read) const {
    ArraySet found;
    if (read.empty() || structure_.has(range, Op::barrier)) return found;
    const bool is_one_branch = tree_[range.begin].op == Op::if_ && !structure_.has(range, Op::leave);
    for (NodeId id = range.begin; id < range.end; ++id)
        if (const auto access = ArrayAccess::at(tree_, id);
            access && access->value != 0 && read.contains(access->root) && is_shared(access->root) &&
            !(is_one_branch && tree_[id].op == Op::store && structure_.outline.parent[id] == range.begin))
            found.insert(access->root);
    return found;
}

Reversal::EarlierValues Reversal::mirror(const ArraySet& arrays) {
    EarlierValues earlier;
    for (const NodeId root : arrays) earlier.emplace_back(root, std::exchange(values_[root], whole(root).mirror().id));
    return earlier;
}

Tree reversed(const GradientProblem& problem) {
    const SideTrace trace(problem.tree);
    Reversal reversal(problem);
    reversal.run();
    trace.builder().add({.op = Op::end});
    Tree derivative = without_dead_code(trace.builder().tree);
    refuse_reads_of_written_buffers(derivative, reversal.analysis());
    return derivative;
}

}  // namespace kiln::detail
