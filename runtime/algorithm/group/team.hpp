// The pieces of kernel that the cores share. All lanes of a team must reach each of them.
#pragma once

#include "jit/lang/collectives.hpp"
#include "runtime/algorithm/policy/tiling.hpp"

namespace kiln::detail {

using Items = std::vector<AnyValue>;

/// In pairs, which keeps the order, shortens the chain of dependent operations and bounds a floating sum's error.
AnyValue combine_all(std::span<const AnyValue> values, const Combiner& op);

/// The combination of no or more consecutive elements. An operator need have no identity, so emptiness is kept apart.
class Total {
public:
    explicit Total(const Combiner& op) : value(op.type()), op_(op) {}

    void append(const AnyValue& right);
    void append(const Total& right);
    void prepend(const AnyValue& left);

    AnyValue value;
    Value<bool> exists = false;

private:
    Combiner op_;
};

/// A total of many terms. Where the operator needs blocks, no term goes through more than a few dozen steps.
class LongTotal {
public:
    /// Whether each term is one element's, or already a block's.
    enum class Terms : std::uint8_t { single, blocks };

    explicit LongTotal(const Combiner& op, Terms terms = Terms::single);

    void append(const AnyValue& right);
    Total total() const&;
    Total total() && { return earlier_ ? total() : std::move(recent_); }

private:
    /// What comes before the whole blocks of `earlier_`, and its total with them.
    struct Earliest {
        Total alone, with_earlier;
    };

    Total recent_;
    std::optional<Total> earlier_;
    std::optional<Earliest> earliest_;
    std::optional<Value<unsigned>> terms_;
};

/// A total of so many terms in a row is off by at most 4e-6 in `float`.
inline constexpr std::int64_t longest_chain = 64;

/// Gives `count` neighbouring elements from each of `firsts`, in that order.
using Reader = std::function<Items(std::span<const Index> firsts, unsigned count)>;

Reader reader_of(const AnyPointer& array);

/// Whether `0 <= index < size`, in one comparison.
inline Value<bool> is_below(const Index& index, const Index& size) {
    return cast<std::uint64_t>(index) < cast<std::uint64_t>(size);
}

/// The lanes that work through one run.
class Team {
public:
    explicit Team(const Tiling& layout);

    bool is_alone_in_group() const { return tiling.teams() == 1; }
    Lanes all_lanes() const { return first_lanes(static_cast<int>(tiling.width)); }
    Lanes first_lanes(const Value<int>& count) const { return {lane, count, tiling.width}; }
    Value<bool> leads_group() const { return (id == 0) & (lane == 0); }
    /// Its number among all teams, if its group has this one.
    Index global_id(const Index& group) const { return group * std::int64_t{tiling.teams()} + id; }
    /// How many of the teams of a group that starts at element `first` have any elements.
    Index busy_teams(const Index& first, const Index& size, const Index& run) const;

    AnyValue from_lane(const AnyValue& value, const Value<int>& source) const;
    Value<std::uint64_t> ballot(const Value<bool>& condition) const;
    /// The group leader's `value`, for the whole group. This is a barrier.
    Index from_leader(const Index& value) const;

    /// Where each of this lane's packs starts, in the tile that starts at `first`.
    std::vector<Index> packs_of_tile(const Index& first) const;
    /// Calls `whole_tile` while one fits, then `short_row` for rows of one element a lane, with the lanes that have
    /// one.
    void walk(const Index& begin, const Index& end, FunctionRef<void(const Index& first)> whole_tile,
              FunctionRef<void(const Index& first, const Lanes& lanes)> short_row) const;
    /// The same where the lanes do not meet on the way. `take` gets zero for what lies beyond the end.
    void walk_alone(const Reader& reader, const Layout& type, const Index& begin, const Index& end,
                    FunctionRef<void(const AnyValue& item, const Value<bool>& is_there)> take) const;
    void walk_rows(const Index& begin, const Index& end,
                   FunctionRef<void(const Index& first, const Lanes& lanes)> row) const;
    /// Cuts a walk into ones of `longest_chain` tiles.
    void for_each_block(const Index& begin, const Index& end,
                        FunctionRef<void(const Index& begin, const Index& end)> block) const;
    /// This lane's element of a short row, or zero.
    AnyValue read_row(const Reader& reader, const Layout& type, const Index& first, const Lanes& lanes) const;

    /// This lane's items of a tile that has only `count` elements, with zeros for the rest.
    Items read_short_tile(const Reader& reader, const Layout& type, const Index& first, const Value<int>& count) const;
    /// Calls `take` with the number and the index of each of this lane's items that such a tile has.
    void for_each_in_short_tile(const Index& first, const Value<int>& count,
                                FunctionRef<void(std::size_t item, const Index& index)> take) const;

    /// The elements from `begin` up to `end`, combined, in every lane.
    Total fold(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const;
    /// The same for a few elements, in less code.
    Total fold_rows(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const;
    /// The same for the first `count` totals of an earlier launch.
    Total fold_totals(const AnyPointer& totals, const Combiner& op, const Index& count) const;
    /// The lanes' values combined, in every lane.
    AnyValue combine_lanes(AnyValue value, const Combiner& op, const Lanes& lanes) const;
    /// The same for several whole rows, one after another.
    AnyValue combine_rows(Items rows, const Combiner& op) const;

    Tiling tiling;
    Value<int> id, lane;
    /// More than 1 where a walk leaves the tiles in between to other teams.
    std::int64_t tiles_per_step = 1;
    /// False spares the code for them, where every walk is of whole tiles.
    bool meets_short_rows = true;

private:
    /// Returns where the whole tiles end.
    Index walk_tiles(const Index& begin, const Index& end, FunctionRef<void(const Index& first)> whole_tile) const;
    void take_short_rows(const Reader& reader, const Layout& type, const Index& begin, const Index& end,
                         FunctionRef<void(const AnyValue& item, const Value<bool>& is_there)> take) const;
    Total fold_block(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const;
    Total fold_in_any_order(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const;
    /// Appends the whole tiles to `total`, and returns where they end.
    Index fold_by_columns(Total& total, const Reader& reader, const Combiner& op, const Index& begin,
                          const Index& end) const;
};

/// The runs of the group's teams from `first` on, as far as `size`, combined. Only the first team gets the result.
Total fold_group(const Team& team, const Reader& reader, const Combiner& op, const Index& first, const Index& size,
                 const Index& run);

}  // namespace kiln::detail
