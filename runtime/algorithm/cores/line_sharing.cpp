#include "runtime/algorithm/cores/line_sharing.hpp"

#include <cmath>
#include <numeric>

namespace kiln::detail {
namespace {

constexpr std::size_t enough_groups_for_each_core = 3, sector = 32;

/// Each group reads the totals of all its lines' groups, which should take it few steps.
unsigned most_readers(std::size_t parts) { return static_cast<unsigned>(std::min<std::size_t>(parts, 32)); }
std::size_t most_groups_for_a_line(std::size_t parts) { return std::size_t{16} * most_readers(parts); }

Policy::MapLines fitted(Policy::MapLines policy, const Capabilities& device) {
    for (unsigned* size : {&policy.usual_group, &policy.holding_group, &policy.largest_group})
        *size = static_cast<unsigned>(
            std::bit_floor(std::min<std::size_t>({*size == CoreSizes::one_subgroup ? device.subgroup_size : *size,
                                                  device.max_group_size, device.max_group_extent[0]})));
    return policy;
}

class Chooser {
public:
    Chooser(const Lines& lines, const Destination& out, const FusedCall& fused)
        : lines_(lines), fused_(fused), device_(fused.capabilities()),
          policy_(fitted(fused.policy().map_lines, device_)),
          pack_(fused.policy().packs.are_used && lines.inner == 1
                    ? fused.widest_pack({.run_alignment = lines.length, .writes_packs = out.size() != lines.count()})
                    : 1),
          packs_(lines.length / pack_), written_bytes_(out.columns.front().type->size),
          writes_each_line_once_(out.size() == lines.count()), has_one_column_(out.columns.size() == 1),
          are_neighbours_(lines.inner < policy_.fewest_side_by_side / 2 || lines.inner == 1) {
        for (const Column& stream : fused.streams().read)
            if (stream.size() == lines.count() * lines.length) element_bytes_ += stream.type->size;
    }

    std::optional<SharedLines> choose() const {
        std::optional<SharedLines> chosen = policy_.is_for_gpu ? on_gpu() : on_cpu();
        if (!chosen) return {};
        const auto fits_with = [&](Joining joining) {
            chosen->passes = passes_of(fused_.stages(), fused_.streams(), joining);
            return shared_bytes(*chosen) <= spare_shared_bytes(device_);
        };
        // A CPU loses more to the summaries' arithmetic than it gains: a fifth or more, on rows of 3,000,000 too.
        const bool holds = chosen->sharing.holds;
        if (!holds && policy_.is_for_gpu && fits_with(Joining::centred_sums)) return chosen;
        return fits_with(holds ? Joining::none : Joining::independent_stages) ? chosen : std::nullopt;
    }

private:
    std::size_t rows_in(unsigned bytes) const {
        return std::max(fused_.most_items(bytes, element_bytes_) / pack_, std::size_t{1});
    }

    /// It holds the lines, unless it is given a step.
    SharedLines made(std::size_t group, std::size_t parts, bool are_neighbours,
                     std::optional<unsigned> step_bytes) const {
        const auto narrow = [](std::size_t number) { return static_cast<unsigned>(number); };
        const std::size_t rows = step_bytes ? rows_in(*step_bytes) : divide_up(packs_, parts);
        return {{narrow(group), narrow(parts), are_neighbours, device_.subgroup_size, narrow(pack_), narrow(rows),
                 !step_bytes},
                divide_up(lines_.count(), group / parts)};
    }

    bool is_long(const Sharing& sharing) const {
        return lines_.length * sharing.lines_in_group() > policy_.longest_on_few_cores;
    }

    std::optional<SharedLines> on_cpu() const {
        if (!are_neighbours_ && lines_.length > policy_.longest_strided) return {};
        const std::size_t group = policy_.largest_group, parts = are_neighbours_ && packs_ >= group ? group : 1;
        const bool holds = packs_ <= parts * rows_in(policy_.most_bytes);
        SharedLines chosen =
            made(group, parts, are_neighbours_, holds ? std::nullopt : std::optional(policy_.step_bytes));
        if (chosen.blocks * 2 < device_.compute_units && is_long(chosen.sharing)) return {};
        const std::size_t bytes = lines_.length * element_bytes_;
        if (lines_.inner != 1 || parts == 1 || holds || bytes > policy_.longest_cached_bytes) return chosen;
        if (!writes_each_line_once_) chosen.kept = terms_to_keep();
        // Of rows of 50,257 on Zen 4, layer normalisation takes 19 ms if all passes prefetch, and 22 if one does.
        // Softmax takes 33 and 32, since its second pass is long.
        const bool is_spread = !chosen.kept && !writes_each_line_once_ && bytes > policy_.longest_cached_bytes / 8;
        chosen.sharing.prefetches =
            is_spread ? Sharing::Prefetches::in_all_passes : Sharing::Prefetches::in_second_pass;
        return chosen;
    }

    /// The room has one of two sizes, so that few kernels serve all lengths.
    std::optional<KeptTerms> terms_to_keep() const {
        const std::optional<RepeatedTerms> terms = find_repeated_terms(fused_.stages(), fused_.streams());
        if (!terms) return {};
        const std::size_t size = fused_.stages()[terms->stage].type->size;
        for (const std::size_t bytes : {policy_.longest_cached_bytes / 8, policy_.longest_cached_bytes})
            if (lines_.length * size <= bytes && 2 * bytes <= device_.max_shared_bytes)
                return KeptTerms{*terms, bytes / size};
        return {};
    }

    std::optional<SharedLines> on_gpu() const {
        const std::size_t side = are_neighbours_ ? 1 : policy_.fewest_side_by_side;
        const std::size_t most_parts =
            std::min(std::max(policy_.holding_group / side, std::size_t{1}), std::bit_floor(packs_));
        // A second pass over a row costs less than a core that has only one group.
        const bool keeps_two_groups = lines_.inner == 1 && most_parts == policy_.holding_group;
        if (packs_ <= most_parts * rows_in(keeps_two_groups ? policy_.most_bytes_in_two_groups : policy_.most_bytes))
            return held(most_parts);
        SharedLines streamed = lines_.inner == 1 ? streamed_rows() : streamed_columns();
        constexpr unsigned short_step = 4;
        streamed.sharing.short_rows = std::clamp(short_step / streamed.sharing.pack, 1U, streamed.sharing.rows);
        streamed.sharing.turns_round = true;
        return streamed;
    }

    SharedLines held(std::size_t most_parts) const {
        std::size_t parts = std::min(std::bit_ceil(divide_up(packs_, rows_in(policy_.usual_bytes))), most_parts);
        // On an H200, normalising rows of 5 floats takes 243 microseconds without this, and 140 with it.
        constexpr std::size_t longest_gathered = 1024, widest_gathered = 8;
        const std::size_t line_bytes = lines_.length * written_bytes_;
        const bool may_gather = lines_.inner == 1 && !writes_each_line_once_ && line_bytes % sector != 0 &&
                                line_bytes <= longest_gathered && has_one_column_ && written_bytes_ <= widest_gathered;
        // More parts give idle cores work, and make fewer accesses to each sector. But each repeats what is computed
        // once for a line, which is felt beside fewer than seven elements, and the sooner the narrower those are.
        const std::size_t neighbours = may_gather && written_bytes_ < sizeof(float)
                                           ? 1
                                           : std::max(4 * written_bytes_, 2 * sector / written_bytes_);
        const auto gains_from_more = [&] {
            return lines_.count() * parts < std::size_t{device_.compute_units} * policy_.holding_group ||
                   (are_neighbours_ && parts * pack_ < neighbours);
        };
        while (parts < most_parts && lines_.length + 2 > parts * 8 && gains_from_more()) parts *= 2;
        const std::size_t side = are_neighbours_ ? 1 : side_by_side(1, [](std::size_t) { return std::size_t{1}; });
        SharedLines chosen = made(std::clamp<std::size_t>(parts * side, policy_.usual_group, policy_.holding_group),
                                  parts, are_neighbours_, {});
        if (chosen.sharing.group_size == policy_.holding_group &&
            chosen.sharing.rows <= rows_in(policy_.most_bytes_in_two_groups))
            chosen.sharing.resident_groups = 2;
        chosen.sharing.gathers_output = may_gather && chosen.sharing.rows > 1;
        return chosen;
    }

    // The fewer rows a device has at a time, the more stay in its cache until their next pass. Where that gains little,
    // smaller groups and shorter steps leave registers for more work-items. From 48 cases on an H200.
    SharedLines streamed_rows() const {
        const std::size_t bytes = lines_.length * element_bytes_;
        const bool are_few = lines_.count() < enough_groups_for_each_core * device_.compute_units,
                   spares_cache = !writes_each_line_once_ && !are_few && written_bytes_ >= sizeof(float) &&
                                  bytes > policy_.longest_cached_bytes / 4 * 3,
                   takes_short_steps = spares_cache ? bytes > policy_.longest_cached_bytes
                                                    : pack_ == 1 && (writes_each_line_once_ || !are_few);
        const std::size_t group = spares_cache ? policy_.largest_group : policy_.holding_group;
        SharedLines whole = made(group, std::min(group, std::bit_floor(packs_)), true,
                                 takes_short_steps ? policy_.step_bytes / 2 : policy_.step_bytes);
        if (spares_cache && !takes_short_steps) whole.sharing.resident_groups = 1;
        return are_few && is_long(whole.sharing) ? in_chunks(whole, policy_.row_groups_for_each_core) : whole;
    }

    /// Their summaries need the registers of half a step.
    bool has_squares() const {
        for (const LinePass& pass : passes_of(fused_.stages(), fused_.streams(), Joining::centred_sums))
            for (const LinePass::Member& member : pass.members)
                if (member.centred && member.centred->of == CentredSum::Of::squares) return true;
        return false;
    }

    SharedLines streamed_columns() const {
        const std::size_t group = policy_.holding_group;
        std::size_t phases = writes_each_line_once_ ? 1 : phases_for_whole_sectors();
        const auto most_chunks = [&](std::size_t side) {
            return most_groups_for_a_line(std::max(group / side, std::size_t{1})) / phases;
        };
        const std::size_t side =
            std::min({side_by_side(phases, most_chunks), group, std::bit_ceil(lines_.count() * phases)});
        SharedLines chosen = made(group, std::min(group / side, std::bit_floor(packs_)), false,
                                  has_squares() ? policy_.step_bytes / 2 : policy_.step_bytes);
        chosen.sharing.resident_groups = 2;
        if (!is_long(chosen.sharing)) return chosen;
        while (phases > 1 && phases * static_cast<std::size_t>(chosen.sharing.step()) > lines_.length) phases /= 2;
        chosen.sharing.phases = static_cast<unsigned>(phases);
        chosen.blocks = divide_up(lines_.count() * phases, chosen.sharing.lines_in_group());
        return in_chunks(chosen, policy_.column_groups_for_each_core);
    }

    // On an H200, softmax down 236 columns takes 390 microseconds without phases, since the memory reads each sector
    // that it gets only a part of. It takes 360 with whole sectors, and 325 with whole cache lines.
    std::size_t phases_for_whole_sectors() const {
        constexpr std::size_t cache_line = 128, chunks_to_spare = 8;
        const auto phases_for = [&](std::size_t bytes) {
            return bytes / std::gcd(bytes, lines_.inner * written_bytes_);
        };
        if (phases_for(sector) > repaid_groups_for_a_line()) return 1;
        return std::clamp(std::bit_floor(repaid_groups_for_a_line() / chunks_to_spare), phases_for(sector),
                          phases_for(cache_line));
    }

    /// With more, their totals would not be few beside each one's elements.
    std::size_t repaid_groups_for_a_line() const {
        constexpr std::size_t elements_for_each_total = 8;
        return static_cast<std::size_t>(std::sqrt(lines_.length / elements_for_each_total));
    }

    SharedLines in_chunks(SharedLines chosen, std::size_t groups_for_each_core) const {
        Sharing& sharing = chosen.sharing;
        chosen.chunks = std::max(
            std::min({device_.compute_units * groups_for_each_core / chosen.blocks,
                      lines_.length / static_cast<std::size_t>(sharing.step()),
                      std::min(most_groups_for_a_line(sharing.parts), repaid_groups_for_a_line()) / sharing.phases}),
            std::size_t{1});
        sharing.readers =
            most_readers(std::min<std::size_t>(sharing.parts, std::bit_floor(chosen.groups_for_a_line())));
        return chosen;
    }

    /// Wide groups share fewer sectors with others. But they are fewer, and leave more work-items idle in the last one.
    std::size_t side_by_side(std::size_t phases, FunctionRef<std::size_t(std::size_t side)> most_chunks) const {
        const std::size_t count = lines_.count() * phases;
        std::size_t side = policy_.most_side_by_side;
        const auto is_too_wide = [&] {
            return round_up(count, side) > count + count / 4 ||
                   divide_up(count, side) * most_chunks(side) < enough_groups_for_each_core * device_.compute_units;
        };
        while (side > policy_.fewest_side_by_side && is_too_wide()) side /= 2;
        return side;
    }

    // An exchange takes one array if subgroups do most of it, and else up to three. The groups' totals take two more.
    std::size_t shared_bytes(const SharedLines& chosen) const {
        const Sharing& sharing = chosen.sharing;
        std::size_t bytes =
            sharing.gathers_output ? written_bytes_ * sharing.group_size * sharing.pack * sharing.rows : 0;
        if (sharing.parts == 1) return bytes;
        const std::size_t arrays = device_.subgroup_size >= 32 && sharing.parts_are_neighbours ? 1 : 3;
        for (const LinePass& pass : chosen.passes)
            for (const LinePass::Member& member : pass.members) {
                const std::size_t total = fused_.stages()[member.stage].op.type().size,
                                  own = chosen.groups_for_a_line() > 1 ? member.carried_type(fused_.stages()).size
                                                                       : total;
                bytes += sharing.group_size * (arrays * own + (sharing.readers > 1 ? 2 * total : 0));
            }
        return bytes;
    }

    const Lines& lines_;
    const FusedCall& fused_;
    const Capabilities& device_;
    Policy::MapLines policy_;
    std::size_t pack_, packs_, written_bytes_, element_bytes_ = 0;
    bool writes_each_line_once_, has_one_column_, are_neighbours_;
};

}  // namespace

std::optional<SharedLines> share_lines(const Lines& lines, const Destination& out, const FusedCall& fused) {
    return Chooser(lines, out, fused).choose();
}

}  // namespace kiln::detail
