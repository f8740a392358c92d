#include "runtime/core/plain_state.hpp"

#include "jit/tree/needs.hpp"
#include "runtime/core/profile.hpp"
#include "runtime/core/trace_observer.hpp"

#include <kiln/tree/error.hpp>

#include <boost/scope_exit.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

namespace kiln::detail {
namespace {

using Name = TraceObserver::Name;
using Rules = TraceObserver::Rules;
using Numbers = std::vector<std::uint64_t>;

constexpr auto all_parts = [](Name) { return true; };
constexpr auto no_part = [](Name) { return false; };

void run(Builder& builder, FunctionRef<void()> user_code) {
    builder.user_code.is_running = true;
    user_code();
    builder.user_code.is_running = false;
    builder.user_code.end_of_arguments = builder.arguments.size();
}

/// Runs no body, and notes only whether there was one. It costs a warm call far less than a `TraceObserver`.
class Tripwire final : public Probe {
public:
    bool enter(Part part, Location /*where*/, std::uint64_t /*identity*/) override {
        is_tripped |= part != Part::function;
        return part != Part::body;
    }
    void leave() override {}
    void note_early_return() override {}
    bool repeats_trip() override { return false; }
    bool repeats_function() override { return false; }
    void note_new_function(std::uint64_t /*identity*/, Location /*where*/) override {}

    bool is_tripped = false;
};

/// Otherwise the trace is of no use.
bool runs_straight(Builder& builder, FunctionRef<void()> user_code) {
    Tripwire wire;
    builder.probe = &wire;
    BOOST_SCOPE_EXIT_ALL(&) { builder.probe = nullptr; };
    try {
        run(builder, user_code);
    } catch (...) {
        if (!wire.is_tripped) throw;
    }
    return !wire.is_tripped && !builder.user_code.has_control_flow;
}

void run_observed(Builder& builder, TraceObserver& observer, const Rules& rules, FunctionRef<void()> user_code) {
    observer.start(rules);
    BOOST_SCOPE_EXIT_ALL(&) { builder.probe = nullptr; };
    run(builder, user_code);
    builder.check_complete();
}

/// Its literals, and then the arguments that it has added.
template <class Visit>
void for_each_number(const Builder& builder, const Visit& visit) {
    std::size_t k = 0;
    for (const std::uint64_t literal : builder.tree.literals) visit(k++, literal);
    for (std::size_t index = builder.user_code.first_argument; index < builder.user_code.end_of_arguments; ++index)
        visit(k++, identity_of(builder.arguments[index]));
}

Numbers numbers_of(const Builder& builder) {
    Numbers numbers;
    for_each_number(builder, [&](std::size_t, std::uint64_t number) { numbers.push_back(number); });
    return numbers;
}

class Experiments {
public:
    Experiments(Builder& builder, TraceObserver& observer, FunctionRef<void()> user_code)
        : builder_(builder), observer_(observer), user_code_(user_code), nodes_(builder.tree.size()) {}

    /// Throws a `TraceError` if the check fails. Returns the numbers of a whole trace.
    Numbers run_all() {
        add_parts_from_the_last();
        trace({all_parts});
        const Numbers numbers = numbers_of(builder_);
        leave_each_part_out();
        trace({all_parts, std::max(rounds() / 4, 2U)});
        refuse_what_is_not_noise();
        return numbers;
    }

    void trace(const Rules& rules) try { attempt(rules); } catch (...) {
        explain_failure(rules);
    }

    /// In a handler. A mistake that shows in the whole trace comes first, since its message is the better one.
    [[noreturn]] void explain_failure(const Rules& rules) {
        const std::exception_ptr failure = std::current_exception();
        builder_.restart();
        run(builder_, user_code_);
        builder_.check_complete();
        try {
            attempt(rules);
        } catch (const TraceError&) {
            throw;
        } catch (const std::exception& error) {
            refuse({builder_.location(), rules.cause}, fmt::format(" Traced so, the lambda threw: {}", error.what()));
        }
        std::rethrow_exception(failure);
    }

private:
    void attempt(const Rules& rules) {
        builder_.restart();
        run_observed(builder_, observer_, rules, user_code_);
        observer_.finish();
        nodes_ = std::max(nodes_, builder_.tree.size());
    }

    /// So many traces take a few per cent of the time that a kernel of this size takes to compile.
    unsigned rounds() const { return std::clamp(30'000U / nodes_, 8U, 64U); }

    // State outside the lambda keeps a change for good. So each part is seen before any that precedes it has ever run.
    void add_parts_from_the_last() {
        std::unordered_set<Name> added;
        std::vector<Name> waiting;
        std::size_t met = 0;
        for (unsigned round = 1; round < rounds(); ++round) {
            const std::vector<Name>& parts = observer_.optional_parts();
            for (; met < parts.size(); ++met) waiting.push_back(parts[met]);
            if (waiting.empty()) return;
            const std::size_t count = divide_up(waiting.size(), rounds() - round);
            const std::optional<Name> cause = count == 1 ? std::optional(waiting.back()) : std::nullopt;
            for (std::size_t k = 0; k < count; ++k, waiting.pop_back()) added.insert(waiting.back());
            trace({[&](Name name) { return added.contains(name); }, 1, cause});
        }
    }

    // Many parts are left out together, by the digits of their numbers. Any two differ in some digit.
    void leave_each_part_out() {
        const std::vector<Name> parts = observer_.optional_parts();
        const bool one_by_one = parts.size() <= rounds();
        const std::size_t base = one_by_one ? parts.size() : 4;
        for (std::size_t unit = 1; unit < parts.size(); unit *= base)
            for (std::size_t digit = 0; digit < base; ++digit) {
                std::unordered_set<Name> left_out;
                for (std::size_t k = 0; k < parts.size(); ++k)
                    if (k / unit % base == digit) left_out.insert(parts[k]);
                trace({[&](Name name) { return !left_out.contains(name); }, 1,
                       one_by_one ? std::optional(parts[digit]) : std::nullopt});
            }
    }

    // A random number or a count of calls differs even where no other optional part runs.
    void refuse_what_is_not_noise() {
        const unsigned most_traces = 4 * rounds();
        std::map<TraceObserver::Place, TraceObserver::Difference> suspects = std::move(observer_.differences);
        while (!suspects.empty()) {
            const std::unordered_set<Name> group = next_group(suspects);
            std::unordered_set<Name> needed;
            for (Name name : group)
                while (needed.insert(name).second) name = observer_.seen(name).parent;
            const auto is_in_group = [&](const auto& suspect) { return group.contains(suspect.first.first); };
            const auto is_noise = [&](const auto& suspect) {
                const Name part = suspect.first.first;
                return observer_.differences.contains(suspect.first) || observer_.differences.contains({part, {}});
            };
            observer_.forget_steps();
            for (unsigned k = 0; k < most_traces && std::ranges::any_of(suspects, is_in_group); ++k) {
                trace({[&](Name name) { return needed.contains(name); }});
                std::erase_if(suspects, is_noise);
            }
            for (const auto& suspect : suspects)
                if (is_in_group(suspect) && observer_.has_been_compared(suspect.first.first)) refuse(suspect.second);
            std::erase_if(suspects, is_in_group);
        }
    }

    /// One part at a time, unless there are too many for that.
    std::unordered_set<Name>
    next_group(const std::map<TraceObserver::Place, TraceObserver::Difference>& suspects) const {
        std::unordered_set<Name> parts;
        for (const auto& [place, difference] : suspects) parts.insert(place.first);
        return parts.size() > rounds() ? parts : std::unordered_set{*parts.begin()};
    }

    [[noreturn]] void refuse(const TraceObserver::Difference& difference, std::string_view detail = "") const {
        const std::string part = difference.cause ? "the part at " + describe(observer_.seen(*difference.cause).where)
                                                  : std::string("some part of the lambda");
        throw TraceError(fmt::format(
            "kiln: {}: a plain C++ variable changes under if_, else_, while_, range or a Function, and is read here: "
            "what is recorded depends on whether, or how often, {} runs. The device decides that, and cannot change a "
            "plain variable. Make it a Value, declared inside the kernel.{}",
            describe(difference.where), part, detail));
    }

    Builder& builder_;
    TraceObserver& observer_;
    FunctionRef<void()> user_code_;
    NodeId nodes_;
};

/// Returns nothing where the first trace, which leaves every optional part out, has met none and so is whole.
std::optional<Numbers> check(Builder& builder, TraceObserver& observer, FunctionRef<void()> user_code) {
    const Rules rules{no_part};
    try {
        run_observed(builder, observer, rules, user_code);
    } catch (...) {
        if (observer.optional_parts().empty()) throw;
        Experiments(builder, observer, user_code).explain_failure(rules);
    }
    if (!builder.user_code.has_control_flow) return {};
    observer.finish();
    return Experiments(builder, observer, user_code).run_all();
}

}  // namespace

void trace_user_code(Trace& trace, TypeSignature signature, FunctionRef<void()> user_code) {
    Builder& builder = trace.builder();
    if (profile::is_on()) builder.started = profile::Clock::now();
    builder.user_code.first_argument = builder.arguments.size();
    if (signature->has_been_checked.load(std::memory_order_relaxed)) {
        run(builder, user_code);
        return;
    }
    if (signature->was_straight.load(std::memory_order_relaxed)) {
        if (runs_straight(builder, user_code)) return;
        builder.restart();
    }
    TraceObserver observer(builder);
    std::optional<Numbers> numbers = check(builder, observer, user_code);
    signature->was_straight = !numbers;
    if (numbers) {
        builder.restart();
        run(builder, user_code);
        builder.user_code.checked_numbers = std::move(numbers);
    }
    const auto is_idle = [&](Name name) { return observer.seen(name).is_idle; };
    if (observer.has_seen_parts() && std::ranges::none_of(observer.optional_parts(), is_idle))
        signature->has_been_checked = true;
}

bool CheckedNumbers::has_first_change(const Builder& builder) const {
    bool has_one = false;
    for_each_number(builder, [&](std::size_t k, std::uint64_t number) {
        has_one |= number != first_[k] && !has_changed_[k].load(std::memory_order_relaxed);
    });
    return has_one;
}

void CheckedNumbers::expect_sound(Builder& builder, FunctionRef<void()> user_code) {
    if (has_passed_.load(std::memory_order_acquire) && !has_first_change(builder)) return;
    std::optional<Numbers> others = builder.user_code.checked_numbers;
    if (!others) {
        const SideTrace side;
        TraceObserver observer(side.builder());
        side.builder().restart();
        check(side.builder(), observer, user_code);
        side.builder().restart();
        run(side.builder(), user_code);
        // As at a first call, the numbers that the lambda has drawn last are the ones that run.
        others = numbers_of(builder);
        const Tree& last = side.builder().tree;
        if (last.size() <= builder.tree.size() && last.literals.size() == builder.tree.literals.size() &&
            std::ranges::equal(last.nodes, std::span(builder.tree.nodes).first(last.size())))
            builder.tree.literals = last.literals;
    }
    const Numbers own = numbers_of(builder);
    std::call_once(first_check_, [&] {
        first_ = own;
        has_changed_ = std::vector<std::atomic<bool>>(own.size());
    });
    // A number that differs between two traces of one call will differ at the next call too.
    const Numbers& again = others->size() == own.size() ? *others : own;
    for (std::size_t k = 0; k < own.size(); ++k)
        if (own[k] != first_[k] || own[k] != again[k]) has_changed_[k] = true;
    has_passed_.store(true, std::memory_order_release);
}

}  // namespace kiln::detail
