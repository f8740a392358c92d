// Selections. What a rank keeps belongs wherever the counts of the earlier ranks put it.
#include "mpi/spreading.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::detail {
namespace {

/// One output, and the room in which results wait for their journey.
class Output {
public:
    Output(Ranks& ranks, const Destination& whole, std::size_t room) : ranks_(&ranks), whole_(&whole), room_(whole) {
        for (Column& column : room_.columns) column.elements = scratch_on_all(ranks, room, column.type->size);
    }

    Destination free_room() const { return room_.slice(waiting_, room_.size() - waiting_); }
    void add(std::size_t count) { waiting_ += count; }

    /// A collective. `next` has for each rank where its next result belongs.
    void deliver(std::span<std::size_t> next) {
        const std::vector<std::size_t> counts = ranks_->gather(std::exchange(waiting_, 0));
        Blocks places;
        for (std::size_t rank = 0; rank < counts.size(); ++rank)
            places.push_back(interval(std::exchange(next[rank], next[rank] + counts[rank]), counts[rank]));
        Transfers transfers;
        for (std::size_t k = 0; k < room_.columns.size(); ++k) {
            const auto& [elements, type] = whole_->columns[k];
            add_transfers(transfers, *ranks_, holding_of(elements, *ranks_, type->size),
                          {places, room_.columns[k].elements}, type->size);
        }
        ranks_->exchange(transfers);
    }

private:
    Ranks* ranks_;
    const Destination* whole_;
    Destination room_;
    std::size_t waiting_ = 0;
};

std::size_t compact_alone(SpreadCall& call, const Compaction& request) {
    call.prepare();
    call.fetch(0);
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

// A block of several pieces takes a pass to count its results first. Those for an output that the call reads could
// spoil a later piece, of any rank, so they all wait until the end.
std::size_t compact_over_ranks(SpreadCall& call, const Compaction& request) {
    Ranks& ranks = call.ranks();
    if (ranks.count() == 1) return compact_alone(call, request);
    std::vector<const Destination*> wholes{&request.kept};
    if (request.second != nullptr) wholes.push_back(request.second);
    call.prepare(request.kept.type->size + (request.second != nullptr ? request.second->type->size : 0));

    const auto length_of = [&](std::size_t piece) { return call.piece(piece)[ranks.own()].size(); };
    std::vector<Output> outputs;
    outputs.reserve(wholes.size());
    for (const Destination* whole : wholes) outputs.emplace_back(ranks, *whole, length_of(0));
    const auto select_from = [&](std::size_t piece, Cursor::Stores stores) {
        call.fetch(piece);
        const Destination kept = outputs.front().free_room(), others = outputs.back().free_room();
        std::size_t count = 0;
        call.attempt(stores, [&](const AlgorithmCall& part) {
            count = run_compaction(part, {request.kind, kept, request.second != nullptr ? &others : nullptr});
        });
        return count;
    };

    const bool is_one_pass = call.pieces() == 1;
    std::size_t own_count = 0;
    for (std::size_t piece = 0; piece < call.pieces(); ++piece)
        own_count += select_from(piece, is_one_pass ? Cursor::Stores::made : Cursor::Stores::skipped);
    const std::vector<std::size_t> counts = ranks.gather(own_count);
    std::array<std::vector<std::size_t>, 2> next;
    std::size_t total = 0;
    for (std::size_t rank = 0; rank < counts.size(); total += counts[rank++]) {
        next[0].push_back(total);
        next[1].push_back(call.blocks()[rank].first() - total);
    }
    expect_room(request.kind, total, request.kept.size(), call.whole().where);
    if (request.second != nullptr)
        expect_room(request.kind, call.whole().size - total, request.second->size(), call.whole().where);

    const std::array own_counts{own_count, call.blocks()[ranks.own()].size() - own_count};
    for (std::size_t k = 0; k < outputs.size(); ++k)
        if (!is_one_pass && call.reads(*wholes[k])) outputs[k] = Output(ranks, *wholes[k], own_counts[k]);
    for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
        const std::size_t count = is_one_pass ? own_count : select_from(piece, Cursor::Stores::made);
        const std::array in_piece{count, length_of(piece) - count};
        // A rank that has failed has no count, and its room may be too small for the one that stands in.
        if (!is_one_pass) ranks.agree();
        for (std::size_t k = 0; k < outputs.size(); ++k) {
            outputs[k].add(in_piece[k]);
            if (piece + 1 == call.pieces() || !call.reads(*wholes[k])) outputs[k].deliver(next[k]);
        }
    }
    return total;
}

}  // namespace kiln::detail
