#pragma once

#include "runtime/algorithm/group/columns.hpp"

namespace kiln::detail {

/// What a core's kernel sees of the user's call: its functors, and the buffers that its elements come from.
struct TracedCall {
    Reader reader() const;
    /// For a function that has more parameters, after those of so many streams. Each element gets as many of `more`.
    Items read_with(std::span<const Index> places, std::size_t streams_before, std::span<const Operand> more) const;
    /// Reads an element that is another team's, without the stores of its expression.
    AnyValue peek(const Index& index) const;
    /// The helper's answer for two values.
    Value<bool> holds(const AnyValue& a, const AnyValue& b) const;
    bool has_initial() const { return initial_value.has_value(); }
    /// `init`, or nothing.
    Total initial() const;

    const Layout& type;
    Routine element = {}, helper = {};
    std::optional<Routine> initial_value = {};
    Combiner op = {};
    bool operator_rounds = false;
    /// What the expression reads and stores element by element.
    std::vector<AnyPointer> read = {}, stored = {};
    /// All of a tile's loads start before its arithmetic, and so take registers at once.
    bool loads_ahead = true;
    /// Its functors gather, and need the caches more than its streams do.
    bool spares_caches = false;
};

/// A number that is set anew for each launch.
struct LaunchParameter {
    std::size_t index;
    Index value;
};

/// Payloads that move with their keys.
struct MovedColumns {
    Columns from, to;
};

}  // namespace kiln::detail
