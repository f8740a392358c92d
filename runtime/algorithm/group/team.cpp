#include "runtime/algorithm/group/team.hpp"

#include "jit/tree/builder.hpp"

#include <numeric>

namespace kiln::detail {
namespace {

// A CPU's driver can combine a whole register of columns at once.
std::size_t column_count(const Tiling& tiling) {
    constexpr unsigned widest_register = 16;
    return tiling.width == 1 ? std::gcd(tiling.pack * tiling.rows, widest_register) : tiling.pack;
}

Items combine_columns(const Items& items, std::size_t width, const Combiner& op) {
    Items columns;
    for (std::size_t first = 0; first < width; ++first) {
        Items column;
        for (std::size_t k = first; k < items.size(); k += width) column.push_back(items[k]);
        columns.push_back(combine_all(column, op));
    }
    return columns;
}

AnyValue chosen(const Value<bool>& condition, const AnyValue& yes, const AnyValue& no) {
    std::vector<Operand> leaves;
    for (std::size_t k = 0; k < yes.leaves().size(); ++k) {
        const Type type = yes.type().leaves[k].type;
        leaves.emplace_back(
            record::compute(Op::select, type, {}, Access::operand(condition), yes.leaves()[k], no.leaves()[k]), type);
    }
    return {yes.type(), std::move(leaves)};
}

Value<int> team_id_in(const Tiling& tiling) {
    if (tiling.teams() == 1) return {};
    if (tiling.is_emulated) return cast<int>(local_id()) >> std::countr_zero(tiling.width);
    return tiling.width == 1 ? cast<int>(local_id()) : subgroup_id();
}

Value<int> lane_id_in(const Tiling& tiling) {
    if (tiling.is_emulated) return cast<int>(local_id()) & static_cast<int>(tiling.width - 1);
    return tiling.width == 1 ? Value<int>() : lane_id();
}

}  // namespace

AnyValue combine_all(std::span<const AnyValue> values, const Combiner& op) {
    if (values.size() == 1) return values.front();
    const AnyValue left = combine_all(values.first(values.size() / 2), op);
    return op(left, combine_all(values.subspan(values.size() / 2), op));
}

void Total::append(const AnyValue& right) {
    if_(exists, [&] { value = op_(value, right); }).else_([&] { value = right; });
    exists = true;
}

void Total::append(const Total& right) {
    if_(right.exists, [&] { append(right.value); });
}

void Total::prepend(const AnyValue& left) {
    if_(exists, [&] { value = op_(left, value); }).else_([&] { value = left; });
    exists = true;
}

LongTotal::LongTotal(const Combiner& op, Terms terms) : recent_(op) {
    if (!op.needs_blocks() || (op.summation == Summation::in_blocks && terms == Terms::blocks)) return;
    earlier_.emplace(op);
    terms_.emplace(0U);
    if (op.summation == Summation::in_nested_blocks) earliest_.emplace(Earliest{Total(op), Total(op)});
}

void LongTotal::append(const AnyValue& right) {
    recent_.append(right);
    if (!earlier_ || !terms_) return;
    const unsigned in_a_block = earliest_ ? longest_chain / 2 : longest_chain;
    const auto pass_on = [](Total& from, Total& to) {
        to.append(from.value);
        from.exists = false;
    };
    if_(++*terms_ % in_a_block == 0U, [&] {
        pass_on(recent_, *earlier_);
        if (!earliest_) return;
        if_(*terms_ % (in_a_block * in_a_block) == 0U, [&] { pass_on(*earlier_, earliest_->alone); });
        earliest_->with_earlier = earliest_->alone;
        earliest_->with_earlier.append(*earlier_);
    });
}

Total LongTotal::total() const& {
    if (!earlier_) return recent_;
    Total all = earliest_ ? earliest_->with_earlier : *earlier_;
    all.append(recent_);
    return all;
}

Reader reader_of(const AnyPointer& array) {
    return [array](std::span<const Index> firsts, unsigned count) {
        Items items;
        for (const Index& first : firsts)
            for (AnyValue& item : array.load_pack(first, count)) items.push_back(std::move(item));
        return items;
    };
}

Team::Team(const Tiling& layout) : tiling(layout), id(team_id_in(layout)), lane(lane_id_in(layout)) {
    if (tiling.is_emulated && is_alone_in_group()) record::treat_group_as_subgroup(tiling.width);
}

Index Team::busy_teams(const Index& first, const Index& size, const Index& run) const {
    const std::int64_t teams = tiling.teams();
    Index busy = teams;
    if_(first + (teams - 1) * run >= size, [&] { busy = (max(size - first, 0) + run - 1) / run; });
    return busy;
}

AnyValue Team::from_lane(const AnyValue& value, const Value<int>& source) const {
    return tiling.width == 1 ? AnyValue(value) : value.shuffled_from(source);
}

Value<std::uint64_t> Team::ballot(const Value<bool>& condition) const {
    return tiling.width == 1 ? cast<std::uint64_t>(condition) : subgroup_ballot(condition);
}

Index Team::from_leader(const Index& value) const {
    const auto slot = shared<std::int64_t>(1);
    if_(leads_group(), [&] { *slot = value; });
    barrier();
    return *slot;
}

std::vector<Index> Team::packs_of_tile(const Index& first) const {
    const Index own = first + Index(lane) * std::int64_t{tiling.pack};
    std::vector<Index> firsts;
    firsts.reserve(tiling.rows);
    for (std::int64_t row = 0; row < tiling.rows; ++row) firsts.push_back(own + row * tiling.row());
    return firsts;
}

Index Team::walk_tiles(const Index& begin, const Index& end, FunctionRef<void(const Index&)> whole_tile) const {
    Index first = begin;
    while_([&] { return first + tiling.tile() <= end; },
           [&] {
               whole_tile(first);
               first += tiling.tile() * tiles_per_step;
           });
    return first;
}

void Team::walk(const Index& begin, const Index& end, FunctionRef<void(const Index&)> whole_tile,
                FunctionRef<void(const Index&, const Lanes&)> short_row) const {
    walk_rows(walk_tiles(begin, end, whole_tile), end, short_row);
}

void Team::walk_alone(const Reader& reader, const Layout& type, const Index& begin, const Index& end,
                      FunctionRef<void(const AnyValue&, const Value<bool>&)> take) const {
    const Index rest = walk_tiles(begin, end, [&](const Index& first) {
        for (const AnyValue& item : reader(packs_of_tile(first), tiling.pack)) take(item, true);
    });
    take_short_rows(reader, type, rest, end, take);
}

void Team::take_short_rows(const Reader& reader, const Layout& type, const Index& begin, const Index& end,
                           FunctionRef<void(const AnyValue&, const Value<bool>&)> take) const {
    if (!meets_short_rows) return;
    const int width = static_cast<int>(tiling.width), rows = static_cast<int>(tiling.short_rows);
    for (const Index first : range(begin, end, std::int64_t{width} * rows)) {
        const Value<int> ahead = cast<int>(end - first) - lane;
        const Index own = first + lane;
        Items items;
        for (int row = 0; row < rows; ++row) {
            AnyValue& item = items.emplace_back(type);
            if_(row * width < ahead, [&] { item = reader(std::array{own + row * width}, 1).front(); });
        }
        if (rows > 1) Builder::current().add({.op = Op::fence});
        for (int row = 0; row < rows; ++row) take(items[static_cast<std::size_t>(row)], row * width < ahead);
    }
}

void Team::walk_rows(const Index& begin, const Index& end, FunctionRef<void(const Index&, const Lanes&)> row) const {
    if (!meets_short_rows) return;
    const std::int64_t width = tiling.width;
    for (const Index first : range(begin, end, width)) row(first, first_lanes(cast<int>(min(end - first, width))));
}

void Team::for_each_block(const Index& begin, const Index& end,
                          FunctionRef<void(const Index&, const Index&)> block) const {
    const std::int64_t length = longest_chain * tiling.tile() * tiles_per_step;
    for (const Index first : range(begin, end, length)) block(first, min(first + length, end));
}

AnyValue Team::read_row(const Reader& reader, const Layout& type, const Index& first, const Lanes& lanes) const {
    AnyValue item(type);
    if_(lane < lanes.count, [&] { item = reader(std::array{first + lane}, 1).front(); });
    return item;
}

Items Team::read_short_tile(const Reader& reader, const Layout& type, const Index& first,
                            const Value<int>& count) const {
    Items items;
    for (unsigned k = 0; k < tiling.pack * tiling.rows; ++k) items.emplace_back(type);
    for_each_in_short_tile(first, count,
                           [&](std::size_t k, const Index& index) { items[k] = reader({&index, 1}, 1).front(); });
    return items;
}

void Team::for_each_in_short_tile(const Index& first, const Value<int>& count,
                                  FunctionRef<void(std::size_t, const Index&)> take) const {
    const Value<int> start = lane * static_cast<int>(tiling.pack), ahead = count - start;
    const Index own = first + start;
    for (unsigned k = 0; k < tiling.pack * tiling.rows; ++k) {
        const int distance = static_cast<int>(k / tiling.pack * tiling.row() + k % tiling.pack);
        if_(distance < ahead, [&] { take(k, own + distance); });
    }
}

AnyValue Team::combine_lanes(AnyValue value, const Combiner& op, const Lanes& lanes) const {
    reduce_to_first_lane(value, op, lanes);
    return from_lane(value, 0);
}

// Two rows share each shuffle: of two lanes that meet, the lower goes on with one row and the upper with the other.
// Eight rows of 32 lanes so take 12 shuffles instead of 40.
AnyValue Team::combine_rows(Items rows, const Combiner& op) const {
    const std::size_t count = std::min<std::size_t>(std::bit_floor(rows.size()), tiling.width);
    if (count < rows.size()) {
        const auto middle = rows.begin() + static_cast<std::ptrdiff_t>(std::bit_floor(rows.size() - 1));
        const AnyValue left = combine_rows({rows.begin(), middle}, op);
        return op(left, combine_rows({middle, rows.end()}, op));
    }
    const auto meet = [&](const AnyValue& for_lower, const AnyValue& for_upper, unsigned distance) {
        const Value<bool> is_upper = (lane & static_cast<int>(distance)) != 0;
        const AnyValue theirs = from_lane(chosen(is_upper, for_lower, for_upper), lane ^ static_cast<int>(distance));
        return op(chosen(is_upper, theirs, for_lower), chosen(is_upper, for_upper, theirs));
    };
    unsigned distance = 1;
    for (; rows.size() > 1; distance *= 2) {
        Items halved;
        for (std::size_t k = 0; k < rows.size(); k += 2) halved.push_back(meet(rows[k], rows[k + 1], distance));
        rows = std::move(halved);
    }
    // A lane's low bits now say which row it has.
    AnyValue total = std::move(rows.front());
    for (; distance < tiling.width; distance *= 2) total = meet(total, total, distance);
    for (distance = 1; distance < count; distance *= 2) total = meet(total, total, distance);
    return total;
}

// A CPU's driver holds the columns' totals in a few wide registers, if no branch in the loop asks whether they exist.
Index Team::fold_by_columns(Total& total, const Reader& reader, const Combiner& op, const Index& begin,
                            const Index& end) const {
    Index first = begin;
    const auto has_tile = [&] { return first + tiling.tile() <= end; };
    const auto next_tile = [&] {
        Items columns = combine_columns(reader(packs_of_tile(first), tiling.pack), column_count(tiling), op);
        first += tiling.tile();
        return columns;
    };
    if_(has_tile(), [&] {
        Items totals = next_tile();
        while_(has_tile, [&] {
            const Items columns = next_tile();
            for (std::size_t k = 0; k < totals.size(); ++k) totals[k] = op(totals[k], columns[k]);
        });
        while (totals.size() > 1) totals = combine_columns(totals, totals.size() / 2, op);
        total.append(totals.front());
    });
    return first;
}

Total Team::fold(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const {
    if (!op.needs_blocks()) return fold_block(reader, op, begin, end);
    LongTotal all(op, LongTotal::Terms::blocks);
    for_each_block(begin, end, [&](const Index& first, const Index& last) {
        all.append(fold_block(reader, op, first, last).value);
    });
    return all.total();
}

Total Team::fold_block(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const {
    if (op.commutes) return fold_in_any_order(reader, op, begin, end);
    Total tiles(op), rest(op);
    const auto whole_tile = [&](const Index& first) {
        const Items items = reader(packs_of_tile(first), tiling.pack);
        Items rows;
        for (std::size_t k = 0; k < items.size(); k += tiling.pack)
            rows.push_back(combine_all(std::span(items).subspan(k, tiling.pack), op));
        tiles.append(combine_rows(std::move(rows), op));
    };
    walk(begin, end, whole_tile, [&](const Index& first, const Lanes& lanes) {
        rest.append(combine_lanes(read_row(reader, op.type(), first, lanes), op, lanes));
    });
    if_(tiles.exists, [&] { rest.prepend(tiles.value); });
    return rest;
}

// Each lane keeps its own total, and the lanes meet once.
Total Team::fold_in_any_order(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const {
    Total tiles(op), own(op), all(op);
    const auto whole_tile = [&](const Index& first) {
        tiles.append(
            combine_all(combine_columns(reader(packs_of_tile(first), tiling.pack), column_count(tiling), op), op));
    };
    const Index rest =
        tiling.group_size == 1 ? fold_by_columns(tiles, reader, op, begin, end) : walk_tiles(begin, end, whole_tile);
    take_short_rows(reader, op.type(), rest, end, [&](const AnyValue& item, const Value<bool>& is_there) {
        if_(is_there, [&] { own.append(item); });
    });
    if_(tiles.exists, [&] { own.prepend(tiles.value); });
    all.exists = begin < end;
    if_(all.exists, [&] {
        all.value = combine_lanes(own.value, op, first_lanes(cast<int>(min(end - begin, std::int64_t{tiling.width}))));
    });
    return all;
}

Total Team::fold_rows(const Reader& reader, const Combiner& op, const Index& begin, const Index& end) const {
    LongTotal all(op);
    walk_rows(begin, end, [&](const Index& first, const Lanes& lanes) {
        all.append(combine_lanes(read_row(reader, op.type(), first, lanes), op, lanes));
    });
    return std::move(all).total();
}

// They are in the cache. So where the lanes would meet at each tile, each takes a stretch of its own instead.
Total Team::fold_totals(const AnyPointer& totals, const Combiner& op, const Index& count) const {
    if (op.commutes || !tiling.is_emulated) return Team(tiling.without_packs()).fold(reader_of(totals), op, 0, count);
    const Value<int> all = cast<int>(count), width = static_cast<int>(tiling.width);
    const Value<int> share = max((all + width - 1) / width, 1), first = min(lane * share, all);
    const Team alone({.group_size = tiling.group_size, .rows = 4});
    Total total = alone.fold(reader_of(totals), op, first, min(first + share, all));
    total.value = combine_lanes(total.value, op, first_lanes((all + share - 1) / share));
    total.exists = all > 0;
    return total;
}

// A GPU's memory is faster for a few wide streams than for thousands of narrow ones. So where the operator commutes,
// the teams take the group's tiles in turn.
Total fold_group(const Team& team, const Reader& reader, const Combiner& op, const Index& first, const Index& size,
                 const Index& run) {
    Team walker = team;
    if (op.commutes) walker.tiles_per_step = team.tiling.teams();
    const Index apart = op.commutes ? Index(team.tiling.tile()) : run, begin = first + team.id * apart;
    const Index end = min(first + run * std::int64_t{team.tiling.teams()}, size);
    Total total = walker.fold(reader, op, begin, op.commutes ? end : min(begin + run, end));
    if (team.is_alone_in_group()) {
        // The result may be written over an element, so the lanes' reads must be ordered before it.
        barrier();
        return total;
    }

    const AnyPointer totals = AnyPointer::shared(team.tiling.teams(), op.type());
    if_(team.lane == 0, [&] { totals[team.id] = total.value; });
    barrier();
    if_(team.id == 0, [&] { total = team.fold_rows(reader_of(totals), op, 0, team.busy_teams(first, end, apart)); });
    return total;
}

}  // namespace kiln::detail
