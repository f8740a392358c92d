// A rank sorts a piece of its elements by their places, and sends each rank those that it holds.
#include "runtime/algorithm/cores/stored_call.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <kiln/algorithm/sort.hpp>

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

/// `pairs` has a column of places, and `column`'s elements as its `number`.
void deliver(const SpreadCall& call, const Destination& pairs, std::size_t number, std::span<const std::int64_t> places,
             const Column& column) {
    Ranks& ranks = call.ranks();
    const Holding held = holding_of(column.elements, ranks, column.type->size);
    const auto before = [&](std::int64_t place) {
        return static_cast<std::size_t>(std::ranges::lower_bound(places, place) - places.begin());
    };
    std::vector<std::uint64_t> going;
    for (const Interval block : held.blocks) going.push_back(before(block.end) - before(block.begin));
    const std::vector<std::uint64_t> coming = ranks.swap_with_all(going);

    const Joined pair(layout_of<std::int64_t>, *column.type);
    const Destination sent(pair.type(), {{pairs.columns.front().elements, layout_of<std::int64_t>},
                                         {pairs.columns[number].elements, *column.type}}),
        arrived = room_on_all(ranks, sent, std::reduce(coming.begin(), coming.end()));
    Transfers transfers;
    for (std::size_t rank = 0, done = 0; rank < ranks.count(); done += coming[rank++]) {
        for (const Column& each : sent.slice(before(held.blocks[rank].begin), going[rank]).columns)
            transfers.sends.push_back({rank, each.elements});
        for (const Column& each : arrived.slice(done, coming[rank]).columns)
            transfers.receives.push_back({rank, each.elements});
    }
    ranks.exchange(transfers);
    const auto within_block = [&](const Cursor& cursor) {
        const Index place =
            element_at(cursor, {arrived.columns[0].elements, layout_of<std::int64_t>}).as<std::int64_t>();
        const AnyValue own(layout_of<std::int64_t>, Index(place - as_index(held.blocks[ranks.own()].first())));
        return pair.of(own, element_at(cursor, {arrived.columns[1].elements, *column.type}));
    };
    const StoredCall origin(arrived, call.whole().signature, call.plan(), call.whole().where);
    ranks.attempt(
        [&] { run_scatter(Step(origin, arrived.size(), pair.type(), within_block), {held.own, *column.type}); });
}

}  // namespace

void scatter_over_ranks(SpreadCall& call, const Destination& out) {
    Ranks& ranks = call.ranks();
    const AlgorithmCall& whole = call.whole();
    if (call.reads(out)) {
        const Destination stored = stored_by_rows(ranks, whole);
        return run_scatter(StoredCall(stored, whole.signature, whole.plan, whole.where), out);
    }
    constexpr std::size_t copies_of_a_piece = 3;
    call.prepare(copies_of_a_piece * whole.type.size);
    Destination model(MemoryRange(), layout_of<std::int64_t>);
    model.type = &whole.type;
    model.columns.insert(model.columns.end(), out.columns.begin(), out.columns.end());
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        call.fetch(piece);
        const Destination pairs = room_on_all(ranks, model, call.own_piece().size());
        Destination values = pairs;
        values.type = out.type;
        values.columns.erase(values.columns.begin());
        std::vector<std::int64_t> places;
        call.attempt([&](const AlgorithmCall& part) {
            run_map(part, &pairs);
            const auto keys = Storage::view<std::int64_t>(pairs.columns.front().elements);
            sort_stored(keys, &values, std::less<>{}, true, {.queue = part.plan.queue}, part.where);
            places = keys.to_vector();
        });
        for (std::size_t k = 0; k < out.columns.size(); ++k) deliver(call, pairs, k + 1, places, out.columns[k]);
    }
}

}  // namespace kiln::detail
