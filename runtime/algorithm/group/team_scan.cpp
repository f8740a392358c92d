#include "runtime/algorithm/group/team_scan.hpp"

namespace kiln::detail {

AnyValue TeamScan::scan_tile(Items& items) const {
    const std::size_t pack = team_.tiling.pack;
    const int last_lane = static_cast<int>(team_.tiling.width) - 1;
    AnyValue carry(op_.type());
    for (std::size_t first = 0; first < items.size(); first += pack) {
        const std::span row = std::span(items).subspan(first, pack);
        for (std::size_t k = 1; k < pack; ++k) row[k] = op_(row[k - 1], row[k]);
        scan_across_lanes(row.back(), op_, team_.all_lanes());
        if (pack > 1 && last_lane > 0) {
            const AnyValue earlier_lanes = team_.from_lane(row.back(), team_.lane - 1);
            if_(team_.lane > 0, [&] {
                for (AnyValue& item : row.first(pack - 1)) item = op_(earlier_lanes, item);
            });
        }
        // The row's total is taken before the carry goes in, so that no shuffle waits for the row before.
        const AnyValue row_total = team_.from_lane(row.back(), last_lane);
        if (first > 0)
            for (AnyValue& item : row) item = op_(carry, item);
        carry = first > 0 ? op_(carry, row_total) : AnyValue(row_total);
    }
    return carry;
}

void TeamScan::finish_tile(Items& items, const Total& before) const {
    if_(before.exists, [&] {
        for (AnyValue& item : items) item = op_(before.value, item);
    });
    if (kind_ == ScanKind::exclusive) shift_right(items, team_.tiling.pack, before.value);
}

// The shuffle rotates, so lane 0 receives the row's last total, which is what it needs for the next row.
void TeamScan::shift_right(Items& items, unsigned pack, const AnyValue& before) const {
    AnyValue end_of_previous_row = before;
    for (std::size_t first = 0; first < items.size(); first += pack) {
        const std::span row = std::span(items).subspan(first, pack);
        const AnyValue rotated = team_.from_lane(row.back(), team_.lane - 1);
        for (std::size_t k = pack - 1; k > 0; --k) row[k] = row[k - 1];
        row.front() = rotated;
        if_(team_.lane == 0, [&] { row.front() = end_of_previous_row; });
        end_of_previous_row = rotated;
    }
}

Total TeamScan::scan_run(const Reader& reader, const Index& begin, const Index& end, const Total& before) const {
    if (!op_.needs_blocks()) return scan_block(reader, begin, end, before);
    LongTotal own(op_, LongTotal::Terms::blocks);
    team_.for_each_block(begin, end, [&](const Index& first, const Index& last) {
        Total earlier = before;
        earlier.append(own.total());
        own.append(scan_block(reader, first, last, earlier).value);
    });
    return own.total();
}

// The block's own total stays apart from `before`: added to a large floating total one by one, small terms would
// vanish.
Total TeamScan::scan_block(const Reader& reader, const Index& begin, const Index& end, const Total& before) const {
    Total own(op_);
    const auto total_so_far = [&] {
        Total total = before;
        total.append(own);
        return total;
    };
    const auto whole_tile = [&](const Index& first) {
        Items items = reader(team_.packs_of_tile(first), team_.tiling.pack);
        const AnyValue tile_total = scan_tile(items);
        finish_tile(items, total_so_far());
        writer_.write_tile(team_, team_.packs_of_tile(first), items);
        own.append(tile_total);
    };
    const auto short_row = [&](const Index& first, const Lanes& lanes) {
        Items items;
        AnyValue& item = items.emplace_back(team_.read_row(reader, op_.type(), first, lanes));
        scan_across_lanes(item, op_, lanes);
        const AnyValue row_total = team_.from_lane(item, lanes.count - 1);
        const Total earlier = total_so_far();
        if_(earlier.exists & (lanes.id < lanes.count), [&] { item = op_(earlier.value, item); });
        if (kind_ == ScanKind::exclusive) shift_right(items, 1, earlier.value);
        writer_.write_row(first, lanes, item);
        own.append(row_total);
    };
    team_.walk(begin, end, whole_tile, short_row);
    return own;
}

Total total_before_team(const Team& team, const Combiner& op, const AnyValue& own, const Index& busy_teams,
                        const Value<bool>& has_earlier, FunctionRef<AnyValue(const AnyValue&)> before_group) {
    Total before(op);
    before.exists = has_earlier;
    if (team.is_alone_in_group()) {
        before.value = before_group(own);
        return before;
    }
    // Each team's total becomes the total through that team. The last place gets the total before the group.
    const std::int64_t teams = team.tiling.teams();
    const AnyPointer totals = AnyPointer::shared(team.tiling.teams() + 1, op.type());
    if_(team.lane == 0, [&] { totals[team.id] = own; });
    barrier();
    if_(team.id == 0, [&] {
        const Team rows(team.tiling.without_packs().with_one_row());
        const Writer in_place{totals};
        const Total of_group =
            TeamScan(rows, op, ScanKind::inclusive, in_place).scan_run(reader_of(totals), 0, busy_teams, Total(op));
        const AnyValue earlier = before_group(of_group.value);
        if_(team.lane == 0, [&] { totals[teams] = earlier; });
    });
    barrier();
    before.value = totals[teams];
    if_((team.id > 0) & (team.id < busy_teams), [&] { before.append(totals.load(team.id - 1)); });
    return before;
}

}  // namespace kiln::detail
