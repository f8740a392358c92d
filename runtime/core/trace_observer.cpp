#include "runtime/core/trace_observer.hpp"

#include "runtime/core/backend.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

namespace kiln::detail {
namespace {

template <class... Numbers>
std::uint64_t hash_of_numbers(Numbers... numbers) {
    const std::array words{static_cast<std::uint64_t>(numbers)...};
    return XXH3_64bits(words.data(), sizeof words);
}

}  // namespace

std::uint64_t identity_of(const Argument& argument) {
    if (!argument.memory) return argument.bits;
    return hash_of_numbers(argument.memory->is_borrowed ? 0 : argument.memory->serial, start_of(argument),
                           argument.bytes);
}

void TraceObserver::start(const Rules& rules) {
    rules_ = &rules;
    ++trace_;
    open_.clear();
    names_.clear();
    builder_.probe = this;
}

void TraceObserver::finish() {
    take_nodes();
    compare(innermost());
}

void TraceObserver::forget_steps() {
    for (auto& [name, history] : parts_) history.first.reset();
    differences.clear();
}

// The lambda itself is entered only now, so that one without any part costs no allocation.
TraceObserver::OpenPart& TraceObserver::innermost() {
    if (open_.empty()) {
        open_.emplace_back();
        parts_.try_emplace(0).first->second.seen.where = builder_.tree.locations.front();
    }
    return open_.back();
}

bool TraceObserver::enter(Part part, Location where, std::uint64_t identity) {
    take_nodes();
    OpenPart& parent = innermost();
    const auto local = local_functions_.find(identity);
    const Name name = part != Part::function            ? hash_of_numbers(parent.name, parent.children++, where.line)
                      : local != local_functions_.end() ? local->second
                                                        : hash_of_numbers(identity);
    const auto [known, is_new] = parts_.try_emplace(name);
    History& history = known->second;
    if (is_new) history.seen = {parent.name, where, part, part == Part::body};
    if (is_new && part == Part::body) optional_parts_.push_back(name);
    const bool runs = !history.seen.is_optional || rules_->runs(name);
    const bool is_taken_back = std::exchange(next_is_taken_back_, false);
    open_.push_back({name, builder_.tree.size(), runs, parent.is_repetition || is_taken_back, is_taken_back});
    return runs;
}

void TraceObserver::leave() {
    take_nodes();
    OpenPart& part = open_.back();
    Seen& seen = parts_.at(part.name).seen;
    // A counted loop's body starts with a copy of its counter.
    const NodeId fewest_nodes = parts_.at(seen.parent).seen.part == Part::trip ? 1 : 0;
    if (part.runs && seen.part == Part::body) seen.is_idle |= builder_.tree.size() - part.first_node <= fewest_nodes;
    if (part.runs) compare(part);
    if (part.is_taken_back) names_.resize(part.first_node);
    open_.pop_back();
}

void TraceObserver::note_early_return() {
    if (!std::exchange(parts_.at(open_.back().name).seen.is_optional, true))
        optional_parts_.push_back(open_.back().name);
}

// What stands inside a repetition has been repeated already, in the first trip or call.
bool TraceObserver::repeats_trip() {
    OpenPart& trip = open_.back();
    if (trip.trips == rules_->trips || (trip.trips == 1 && trip.is_repetition)) return false;
    take_nodes();
    compare(trip);
    names_.resize(trip.first_node);
    trip = {trip.name, trip.first_node, true, true, false, trip.trips + 1};
    return true;
}

bool TraceObserver::repeats_function() {
    next_is_taken_back_ = rules_->trips > 1 && !innermost().is_repetition;
    return next_is_taken_back_;
}

void TraceObserver::note_new_function(std::uint64_t identity, Location where) {
    OpenPart& part = innermost();
    local_functions_[identity] = hash_of_numbers(part.name, where.line, part.functions_by_line[where.line]++, 0);
}

void TraceObserver::take_nodes() {
    OpenPart& part = innermost();
    for (auto id = static_cast<NodeId>(names_.size()); id < builder_.tree.size(); ++id) {
        names_.push_back(part.name + part.steps.size());
        // These stand at an array's first traced index, wherever that is.
        if (builder_.tree[id].op != Op::home) part.steps.push_back(step_for(id));
    }
}

// What only numbers things within one trace is left out.
TraceObserver::Step TraceObserver::step_for(NodeId id) const {
    Node node = builder_.tree[id];
    std::uint64_t number = 0;
    if (node.op == Op::literal) number = builder_.tree.literals[std::exchange(node.data, 0)];
    if (node.op == Op::argument && node.data >= builder_.user_code.first_argument)
        number = identity_of(builder_.arguments[std::exchange(node.data, ~std::uint64_t{0})]);
    if (node.op == Op::shared_array || node.op == Op::private_array) node.a = 0;
    // The builder changes these later.
    if (node.op == Op::nothing || node.op == Op::else_ || node.op == Op::end) node = {};
    if (node.op == Op::function) node.data = 0;
    const auto operand = [&](unsigned k) -> std::uint64_t {
        return k < operand_count(node.op) ? names_[node.operands()[k]] : node.operands()[k];
    };
    const std::array kind{static_cast<std::uint8_t>(node.op), static_cast<std::uint8_t>(node.type),
                          static_cast<std::uint8_t>(node.order), static_cast<std::uint8_t>(node.scope)};
    return {hash_of_numbers(std::bit_cast<std::uint32_t>(kind), operand(0), operand(1), operand(2), node.data), number,
            builder_.tree.locations[id]};
}

void TraceObserver::compare(OpenPart& part) {
    History& history = parts_.at(part.name);
    if (rules_->trips > 1) {
        if (std::exchange(history.trace, trace_) == trace_) expect_same_again(history, part.steps);
        else history.latest = part.steps;
    }
    if (!history.first) {
        history.first = std::move(part.steps);
        return;
    }
    const Steps &first = *history.first, &steps = part.steps;
    const auto [old, other] = std::ranges::mismatch(first, steps, {}, &Step::operation, &Step::operation);
    if (old != first.end() || other != steps.end()) {
        differences.try_emplace({part.name, {}}, (other != steps.end() ? other : old)->where, rules_->cause);
        return;
    }
    for (std::size_t k = 0; k < steps.size(); ++k)
        if (steps[k].number != first[k].number) differences.try_emplace({part.name, k}, steps[k].where, rules_->cause);
}

void TraceObserver::expect_same_again(const History& history, const Steps& steps) const {
    const auto [old, other] = std::ranges::mismatch(history.latest, steps, [](const Step& a, const Step& b) {
        return a.operation == b.operation && a.number == b.number;
    });
    if (old == history.latest.end() && other == steps.end()) return;
    const auto repeated = std::ranges::find_if(open_, &OpenPart::is_repetition);
    const Seen& part = repeated != open_.end() ? seen(repeated->name) : history.seen;
    const std::string used_at = describe((other != steps.end() ? other : old)->where);
    if (part.part == Part::function)
        throw TraceError(fmt::format(
            "kiln: {}: a plain C++ variable changes between the calls of the Function that is first called at {}. It "
            "is recorded once, so every call would see the first value. Pass the variable as a parameter.",
            used_at, describe(part.where)));
    throw TraceError(fmt::format(
        "kiln: {}: a plain C++ variable changes inside the traced loop at {}. The body is recorded once, so every trip "
        "would see the first value. Make the variable a Value, or the loop a plain for.",
        used_at, describe(part.where)));
}

}  // namespace kiln::detail
