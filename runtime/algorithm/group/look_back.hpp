#pragma once

#include "runtime/algorithm/group/tagged_words.hpp"
#include "runtime/algorithm/group/wide_operator.hpp"

namespace kiln::detail {

/// Decoupled look-back (Merrill and Garland): each group learns the total of all groups before it, within one launch.
///
/// A group publishes its own total before it looks back, so no chain of waits can form a cycle. A value travels in
/// 32-bit pieces, each in a tagged word.
/// Each group adds to the total of the one before, so `float`s travel as `double`s, which do not drift.
class LookBack {
public:
    /// Each group has a word for each piece. A group publishes with `order`.
    LookBack(const Team& team, const Combiner& op, const TaggedWords& words, Order order = Order::relaxed);

    static std::size_t most_words_per_group(const Layout& type, bool operator_rounds);

    /// Returns `initial` combined with the totals of the groups before `group`. One team of each group calls it.
    /// Without a successor the group publishes nothing, and needs no total of its own.
    AnyValue exchange(const Index& group, const AnyValue& own_total, const Total& initial,
                      const Value<bool>& has_successor = true) const;

    /// Waits until an earlier group has published. If that was a release, this acquires it.
    void wait_for(const Index& group) const;

private:
    struct Published {
        Value<bool> is_there, is_complete;
        AnyValue value;
    };

    /// A complete value reaches back to the start of the array. Any other is one group's own.
    void publish(const Index& group, const AnyValue& value, bool is_complete) const;
    Published peek(const Index& group) const;
    Total total_before(const Index& group) const;

    const Team& team_;
    WideOperator wide_;
    const Combiner& op_ = wide_.op();
    const TaggedWords& words_;
    std::int64_t pieces_;
    Order order_;
};

}  // namespace kiln::detail
