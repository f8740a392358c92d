// Compares traces of one lambda with each other, part by part.
#pragma once

#include "jit/tree/builder.hpp"

#include <map>
#include <unordered_map>

namespace kiln::detail {

/// A number that tells one argument from another, across traces.
std::uint64_t identity_of(const Argument& argument);

/// A part has the same name in each trace, whatever that leaves out.
class TraceObserver final : public Probe {
public:
    using Name = std::uint64_t;

    struct Seen {
        Name parent = 0;
        Location where;
        Part part = Part::body;
        /// The device may skip it.
        bool is_optional = false;
        /// It has run and recorded nothing, so all that it does is to plain state.
        bool is_idle = false;
    };

    /// A step of a part whose number differs between two traces, or else the part's operations.
    using Place = std::pair<Name, std::optional<std::size_t>>;
    struct Difference {
        Location where;
        /// What `start` was given, for the trace that differed.
        std::optional<Name> cause;
    };

    struct Rules {
        /// Of an optional part.
        FunctionRef<bool(Name)> runs;
        /// Above 1, functions are traced at each call too. A part that then records something else is a `TraceError`.
        unsigned trips = 1;
        /// The one part in which this trace differs from the others, if there is one.
        std::optional<Name> cause = {};
    };

    explicit TraceObserver(Builder& builder) : builder_(builder) {}

    /// Of a trace in which nothing has been recorded. The rules must outlive it.
    void start(const Rules& rules);
    void finish();
    /// Later traces are compared only with each other.
    void forget_steps();

    bool has_seen_parts() const { return !parts_.empty(); }
    const Seen& seen(Name name) const { return parts_.at(name).seen; }
    /// In the order in which they were first met.
    const std::vector<Name>& optional_parts() const { return optional_parts_; }
    bool has_been_compared(Name name) const { return parts_.at(name).first.has_value(); }

    std::map<Place, Difference> differences;

    bool enter(Part part, Location where, std::uint64_t identity) override;
    void leave() override;
    void note_early_return() override;
    bool repeats_trip() override;
    bool repeats_function() override;
    void note_new_function(std::uint64_t identity, Location where) override;

private:
    struct Step {
        std::uint64_t operation, number;
        Location where;
    };
    using Steps = std::vector<Step>;

    struct History {
        Seen seen;
        std::optional<Steps> first;
        /// Those of trace number `trace`, if it repeats parts.
        Steps latest;
        std::size_t trace = 0;
    };

    struct OpenPart {
        Name name = 0;
        NodeId first_node = 0;
        bool runs = true, is_repetition = false, is_taken_back = false;
        unsigned trips = 1;
        std::uint64_t children = 0;
        std::map<unsigned, std::uint64_t> functions_by_line = {};
        Steps steps = {};
    };

    OpenPart& innermost();
    /// Gives the nodes that have been recorded since the last call to the innermost part.
    void take_nodes();
    Step step_for(NodeId id) const;
    void compare(OpenPart& part);
    void expect_same_again(const History& history, const Steps& steps) const;

    Builder& builder_;
    const Rules* rules_ = nullptr;
    std::size_t trace_ = 0;
    bool next_is_taken_back_ = false;
    std::vector<OpenPart> open_;
    /// Of each node that has been taken.
    std::vector<Name> names_;
    std::unordered_map<Name, History> parts_;
    std::vector<Name> optional_parts_;
    /// A function that is made inside the lambda has a new identity in each trace.
    std::map<std::uint64_t, Name> local_functions_;
};

}  // namespace kiln::detail
