#pragma once

#include "runtime/algorithm/group/columns.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// A team's scan of its own elements, given the total of those before them.
class TeamScan {
public:
    TeamScan(const Team& team, const Combiner& op, ScanKind kind, const Writer& writer)
        : team_(team), op_(op), kind_(kind), writer_(writer) {}

    /// Replaces each of a tile's items with the total from the tile's start through it. Returns the tile's total.
    AnyValue scan_tile(Items& items) const;
    /// Turns the items that `scan_tile` has prepared into the results.
    void finish_tile(Items& items, const Total& before) const;
    /// Reads, scans and writes a whole run. Returns its total.
    Total scan_run(const Reader& reader, const Index& begin, const Index& end, const Total& before) const;

private:
    Total scan_block(const Reader& reader, const Index& begin, const Index& end, const Total& before) const;
    /// From totals through each item to totals before it.
    void shift_right(Items& items, unsigned pack, const AnyValue& before) const;

    const Team& team_;
    const Combiner& op_;
    ScanKind kind_;
    const Writer& writer_;
};

/// The total of everything before this team's run, from each team's `own`. The first `busy_teams` have one.
///
/// The group's first team calls `before_group` with the group's total. Its answer counts where `has_earlier` holds.
Total total_before_team(const Team& team, const Combiner& op, const AnyValue& own, const Index& busy_teams,
                        const Value<bool>& has_earlier, FunctionRef<AnyValue(const AnyValue&)> before_group);

}  // namespace kiln::detail
