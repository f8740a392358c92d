// Selections. What a rank keeps belongs wherever the counts of the earlier ranks put it.
#include "mpi/spreading.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

/// One output, and the room in which a piece's results wait for their journey.
struct Output {
    Destination whole, waiting;
    /// For each rank, where its next result belongs.
    std::vector<std::size_t> next;
};

Output with_room(Ranks& ranks, const Destination& out, std::size_t count) {
    Output output{out, out, {}};
    for (Column& column : output.waiting.columns) column.elements = scratch_on_all(ranks, count, column.type->size);
    return output;
}

void deliver(Transfers& transfers, const Ranks& ranks, Output& output, std::span<const std::size_t> counts) {
    Blocks places;
    for (std::size_t rank = 0; rank < counts.size(); ++rank)
        places.push_back(interval(std::exchange(output.next[rank], output.next[rank] + counts[rank]), counts[rank]));
    for (std::size_t k = 0; k < output.whole.columns.size(); ++k) {
        const auto& [elements, type] = output.whole.columns[k];
        add_transfers(transfers, ranks, holding_of(elements, ranks, type->size),
                      {places, output.waiting.columns[k].elements}, type->size);
    }
}

std::size_t compact_alone(const SpreadCall& call, const Compaction& request) {
    const auto local = [&](Destination out) {
        for (Column& column : out.columns)
            column.elements = holding_of(column.elements, call.ranks(), column.type->size).own;
        return out;
    };
    const Destination kept = local(request.kept),
                      second = local(request.second != nullptr ? *request.second : request.kept);
    std::size_t count = 0;
    call.attempt([&](const AlgorithmCall& part) {
        count = run_compaction(part, {request.kind, kept, request.second != nullptr ? &second : nullptr});
    });
    call.ranks().agree();
    return count;
}

}  // namespace

// A long block goes in pieces, so that the results in waiting take little memory. That takes a pass to count them
// first. Where an early piece's results could spoil a later one's elements, there is one piece.
std::size_t compact_over_ranks(SpreadCall& call, const Compaction& request) {
    Ranks& ranks = call.ranks();
    call.bring_inputs();
    if (ranks.count() == 1) return compact_alone(call, request);

    constexpr std::size_t longest_piece_bytes = std::size_t{4} << 20, most_pieces = 64;
    const std::size_t largest = std::ranges::max(call.blocks(), {}, &Interval::size).size();
    const bool is_in_place =
        call.could_disturb(request.kept) || (request.second != nullptr && call.could_disturb(*request.second));
    const std::size_t pieces =
        is_in_place ? 1
                    : std::clamp(divide_up(largest, divide_up(longest_piece_bytes, request.kept.type->size)),
                                 std::size_t{1}, most_pieces);
    const auto piece_of = [&](Interval block, std::size_t piece) {
        const Interval within = even_blocks(block.size(), pieces)[piece];
        return interval(block.first() + within.first(), within.size());
    };

    std::vector<Output> outputs{with_room(ranks, request.kept, piece_of(call.own(), 0).size())};
    if (request.second != nullptr) outputs.push_back(with_room(ranks, *request.second, piece_of(call.own(), 0).size()));
    const auto select_from = [&](std::size_t piece) {
        std::size_t count = 0;
        call.attempt(piece_of(call.own(), piece), Cursor::Stores::made, [&](const AlgorithmCall& part) {
            count = run_compaction(
                part, {request.kind, outputs[0].waiting, outputs.size() > 1 ? &outputs[1].waiting : nullptr});
        });
        return count;
    };

    std::size_t own_count = 0;
    for (std::size_t piece = 0; piece < pieces; ++piece) own_count += select_from(piece);
    const std::vector<std::size_t> counts = ranks.gather(own_count);
    std::size_t total = 0;
    for (std::size_t rank = 0; rank < counts.size(); total += counts[rank++]) {
        outputs[0].next.push_back(total);
        if (outputs.size() > 1) outputs[1].next.push_back(call.blocks()[rank].first() - total);
    }
    expect_room(request.kind, total, request.kept.size(), call.whole().where);
    if (request.second != nullptr)
        expect_room(request.kind, call.whole().size - total, request.second->size(), call.whole().where);

    for (std::size_t piece = 0; piece < pieces; ++piece) {
        std::vector<std::size_t> in_piece = pieces == 1 ? counts : ranks.gather(select_from(piece));
        Transfers transfers;
        deliver(transfers, ranks, outputs[0], in_piece);
        for (std::size_t rank = 0; rank < in_piece.size(); ++rank)
            in_piece[rank] = piece_of(call.blocks()[rank], piece).size() - in_piece[rank];
        if (outputs.size() > 1) deliver(transfers, ranks, outputs[1], in_piece);
        ranks.exchange(transfers);
    }
    return total;
}

}  // namespace kiln::detail
