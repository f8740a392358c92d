// Selections. What a rank keeps belongs wherever the counts of the earlier ranks put it.
#include "runtime/mpi/schedule.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <kiln/tree/error.hpp>

#include <algorithm>
#include <map>

namespace kiln::detail {
namespace {

/// With fewer, results in place often wait for room. With these, 1,000 ranks take two or three times the rounds of one.
constexpr std::size_t most_waiting_in_place = 8;

std::size_t compact_alone(SpreadCall& call, const Compaction& request) {
    call.prepare();
    call.fetch(0);
    const Destination kept = own_part_of(request.kept, call.ranks()),
                      second = own_part_of(request.second != nullptr ? *request.second : request.kept, call.ranks());
    std::size_t count = 0;
    call.attempt([&](const AlgorithmCall& part) {
        count = run_compaction(part, {request.kind, kept, request.second != nullptr ? &second : nullptr,
                                      request.define_equality, request.accumulation, request.only_moves});
    });
    call.ranks().agree();
    return count;
}

/// A pass counts each piece's results, which says where they belong. A second one makes them again and sends them
/// there, unless the blocks are one piece each.
class Selection {
public:
    Selection(SpreadCall& call, const Compaction& request) : call_(call), ranks_(call.ranks()), request_(request) {
        outputs_.push_back(&request.kept);
        if (request.second != nullptr) outputs_.push_back(request.second);
        std::size_t bytes = 0;
        for (const Destination* out : outputs_) bytes += out->type->size;
        const auto is_read = [&](const Destination* out) { return call.reads(*out); };
        call.prepare(bytes * (std::ranges::any_of(outputs_, is_read) ? most_waiting_in_place : 1));

        for (std::size_t piece = 0; piece < call.pieces(); ++piece) {
            const Blocks parts = call.piece(piece);
            sources_.resize(parts.size() * call.pieces());
            for (std::size_t rank = 0; rank < parts.size(); ++rank)
                sources_[rank * call.pieces() + piece] = parts[rank];
        }
    }

    std::size_t count() {
        std::vector<std::size_t> own;
        for (std::size_t piece = 0; piece < call_.pieces(); ++piece) {
            call_.fetch(piece);
            own.push_back(select(first_own() + piece, is_one_pass() ? Cursor::Stores::made : Cursor::Stores::skipped));
            if (!is_one_pass()) waiting_.clear();
        }
        const std::vector<std::byte> all = ranks_.gather_bytes(std::as_bytes(std::span(own)));
        std::size_t total = 0;
        for (std::size_t piece = 0; piece < sources_.size(); ++piece) {
            std::size_t kept = 0;
            std::memcpy(&kept, &all[piece * sizeof kept], sizeof kept);
            places_[0].push_back(interval(total, kept));
            places_[1].push_back(interval(sources_[piece].first() - total, sources_[piece].size() - kept));
            total += kept;
        }
        return total;
    }

    void deliver() {
        for (Schedule rounds = schedule(); !rounds.is_done();) {
            const Schedule::Round round = rounds.next();
            if (!is_one_pass()) read(round);
            write(round);
        }
    }

private:
    bool is_one_pass() const { return call_.pieces() == 1; }
    std::size_t first_own() const { return ranks_.own() * call_.pieces(); }

    /// Of the current piece, which has this number. All rooms have one size, so that the pool gives them out again.
    std::size_t select(std::size_t piece, Cursor::Stores stores) {
        std::size_t kept = 0;
        std::vector<Destination>& rooms = waiting_[piece];
        ranks_.attempt([&] {
            for (const Destination* out : outputs_)
                for (Column& column : rooms.emplace_back(*out).columns)
                    column.elements =
                        allocate_scratch(ranks_.device(), sources_[first_own()].size(), column.type->size);
            call_.attempt(stores, [&](const AlgorithmCall& part) {
                kept = run_compaction(part, {request_.kind, rooms.front(), rooms.size() > 1 ? &rooms.back() : nullptr});
            });
        });
        return kept;
    }

    // Where one device would copy an input first, all results wait until everything has been read.
    Schedule schedule() const {
        const auto is_read_elsewhere = [&](const Column& column) { return call_.reads_elsewhere(column); };
        if (std::ranges::any_of(outputs_,
                                [&](auto* out) { return std::ranges::any_of(out->columns, is_read_elsewhere); }))
            return {std::vector(sources_.size(), Schedule::InTheWay{0, sources_.size()}), ranks_.count(),
                    call_.pieces()};

        std::vector<Schedule::InTheWay> in_the_way(sources_.size());
        const auto pieces_before = [&](auto is_before) {
            return static_cast<std::size_t>(std::ranges::partition_point(sources_, is_before) - sources_.begin());
        };
        for (std::size_t k = 0; k < outputs_.size(); ++k) {
            if (!call_.reads(*outputs_[k])) continue;
            for (std::size_t piece = 0; piece < sources_.size(); ++piece) {
                const Interval place = places_[k][piece];
                if (place.size() == 0) continue;
                auto& [first, end] = in_the_way[piece];
                const std::size_t own_first = pieces_before([&](Interval source) { return source.end <= place.begin; });
                first = end == 0 ? own_first : std::min(first, own_first);
                end = std::max(end, pieces_before([&](Interval source) { return source.begin < place.end; }));
            }
        }
        return {std::move(in_the_way), ranks_.count(), most_waiting_in_place};
    }

    void read(const Schedule::Round& round) {
        Blocks parts;
        for (const std::optional<std::size_t>& piece : round.reads)
            parts.push_back(piece ? sources_[*piece] : Interval{});
        call_.fetch(parts);
        if (const std::optional<std::size_t> piece = round.reads[ranks_.own()])
            if (select(*piece, Cursor::Stores::made) != places_[0][*piece].size())
                ranks_.attempt([&] {
                    throw LaunchError("kiln::mpi: a selection's predicate gave other answers when it was asked again.");
                });
        // A rank that has failed may have no room to send from.
        ranks_.agree();
    }

    void write(const Schedule::Round& round) {
        Transfers transfers;
        const std::size_t most = std::ranges::max(round.writes, {}, &std::vector<std::size_t>::size).size();
        for (std::size_t turn = 0; turn < most; ++turn)
            for (std::size_t k = 0; k < outputs_.size(); ++k) add_turn(transfers, round, turn, k);
        ranks_.exchange(transfers);
        for (const std::size_t piece : round.writes[ranks_.own()]) waiting_.erase(piece);
    }

    /// Each rank's write with that number, to one output.
    void add_turn(Transfers& transfers, const Schedule::Round& round, std::size_t turn, std::size_t output) {
        Blocks from;
        for (const std::vector<std::size_t>& pieces : round.writes)
            from.push_back(turn < pieces.size() ? places_[output][pieces[turn]] : Interval{});
        const std::vector<std::size_t>& own = round.writes[ranks_.own()];
        for (std::size_t k = 0; k < outputs_[output]->columns.size(); ++k) {
            const auto& [elements, type, view] = outputs_[output]->columns[k];
            const MemoryRange room =
                turn < own.size() ? waiting_.at(own[turn])[output].columns[k].elements : MemoryRange{};
            add_transfers(transfers, ranks_, holding_of(elements, ranks_, type->size), {from, room}, type->size);
        }
    }

    SpreadCall& call_;
    Ranks& ranks_;
    const Compaction& request_;
    std::vector<const Destination*> outputs_;
    /// By piece, numbered through all ranks: its indices, and those of its results in each output.
    std::vector<Interval> sources_;
    std::array<std::vector<Interval>, 2> places_;
    /// This rank's results that have not left yet: by piece, a room for each output.
    std::map<std::size_t, std::vector<Destination>> waiting_;
};

}  // namespace

std::size_t compact_over_ranks(SpreadCall& call, const Compaction& request) {
    refuse_in_recording(request.kind, call.whole().where);
    if (!request.define_equality) call.expect_no_effects();
    if (call.ranks().count() == 1) return compact_alone(call, request);
    if (request.define_equality)
        return compact_runs_over_ranks(call.ranks(), call.whole(), request, *request.define_equality);
    Selection selection(call, request);
    const std::size_t total = selection.count();
    expect_room(request.kind, total, request.kept.size(), call.whole().where);
    if (request.second != nullptr)
        expect_room(request.kind, call.whole().size - total, request.second->size(), call.whole().where);
    selection.deliver();
    return total;
}

}  // namespace kiln::detail
