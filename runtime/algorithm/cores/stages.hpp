// An expression with reductions along one axis, as a function for the terms of each and one for the result.
#pragma once

#include "runtime/algorithm/cores/centred_sum.hpp"
#include "runtime/array/streams.hpp"

namespace kiln::detail {

struct Stage {
    /// One of the streams that all stages share, at the element's index or at its place along the line, or the total of
    /// an earlier stage.
    enum class Source : std::uint8_t { own_element, for_all_lines, total };

    struct Input {
        Source source;
        std::size_t number;

        friend bool operator==(const Input&, const Input&) = default;
    };

    static constexpr std::size_t index_and_place = 4;

    /// Its parameters are the index, its `place` unless it has one element for each line, and the inputs.
    Routine element = {};
    const Layout* type = nullptr;
    std::vector<Input> inputs = {};

    // Of all but the last.
    Combiner op = {};
    bool operator_rounds = false;
    std::optional<Routine> initial = {};
    std::optional<Routine> conversion = {};
    const Layout* total_type = nullptr;
};

/// Each stands after those whose totals it needs, and the call's own is the last. `streams` gets all that they read.
/// Throws `NeedsTotals` for what cannot be a stage.
std::vector<Stage> trace_stages(const AlgorithmCall& call, Streams& streams);

/// Neighbouring reductions that go over a line together. One that needs a total of its own pass is a `CentredSum`.
struct LinePass {
    struct Member {
        const Layout& carried_type(std::span<const Stage> stages) const {
            return centred ? centred->summary_type() : stages[stage].op.type();
        }

        std::size_t stage;
        std::optional<CentredSum> centred = {};
    };

    std::vector<Member> members;
};

/// A stage whose terms take long to compute, and which the last stage computes again at this node.
struct RepeatedTerms {
    std::size_t stage;
    NodeId node;
};

/// The last stage must have an element for each of theirs.
std::optional<RepeatedTerms> find_repeated_terms(std::span<const Stage> stages, const Streams& streams);

enum class Joining : std::uint8_t { none, independent_stages, centred_sums };

/// Of all stages but the last.
std::vector<LinePass> passes_of(std::span<const Stage> stages, const Streams& streams, Joining joining);

}  // namespace kiln::detail
