// How the lines of a map with reductions in it are dealt out.
#pragma once

#include "runtime/algorithm/cores/fused_call.hpp"

namespace kiln::detail {

/// Each line is shared among some work-items of a group, its *parts*. A *row* is a pack for each part.
///
/// A long line may have several groups. Each takes a *chunk* of whole steps. Of lines that lie side by side it may also
/// take only a *phase*: every second element, or every fourth, and so on. So many of the array's rows together fill
/// whole sectors of memory, which no two groups then write to.
struct Sharing {
    unsigned lines_in_group() const { return group_size / parts; }
    std::int64_t row() const { return std::int64_t{parts} * pack * phases; }
    std::int64_t step() const { return row() * rows; }

    /// Both are powers of two.
    unsigned group_size, parts;
    /// Otherwise neighbouring work-items have neighbouring lines.
    bool parts_are_neighbours;
    unsigned subgroup_size, pack;
    /// All of a line's if it `holds` them, of which only the last can be short. Else those of one step.
    unsigned rows;
    bool holds;
    /// After the whole steps, so many are read together.
    unsigned short_rows = 1;
    unsigned phases = 1;
    /// The parts that share the reading of the totals of a line's groups: a power of two, and no more than those.
    unsigned readers = 1;
    /// On each compute unit. 0 leaves it to the compiler.
    unsigned resident_groups = 0;
    /// The next line.
    enum class Prefetches : std::uint8_t { no, in_second_pass, in_all_passes } prefetches = Prefetches::no;
    /// Every second pass goes backwards, and so starts with what is still in the cache.
    bool turns_round = false;
    /// Short lines are written through shared memory, since a store that fills only a part of a sector is slow.
    bool gathers_output = false;
};

/// A line's terms wait in shared memory for the last stage.
struct KeptTerms {
    RepeatedTerms terms;
    std::size_t room;
};

struct SharedLines {
    std::size_t groups_for_a_line() const { return chunks * sharing.phases; }

    Sharing sharing;
    /// The groups for one chunk of all lines.
    std::size_t blocks;
    std::size_t chunks = 1;
    std::vector<LinePass> passes = {};
    std::optional<KeptTerms> kept = {};
};

/// Empty where the reductions are better computed beforehand.
std::optional<SharedLines> share_lines(const Lines& lines, const Destination& out, const FusedCall& fused);

}  // namespace kiln::detail
