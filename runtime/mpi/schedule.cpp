#include "runtime/mpi/schedule.hpp"

#include <algorithm>

namespace kiln::detail {

Schedule::Schedule(std::vector<InTheWay> by_piece, std::size_t ranks, std::size_t most_waiting)
    : in_the_way_(std::move(by_piece)), pieces_per_rank_(in_the_way_.size() / ranks), most_waiting_(most_waiting),
      is_read_(in_the_way_.size()), waiting_(ranks) {}

std::optional<std::size_t> Schedule::obstacle_to(std::size_t piece) const {
    for (std::size_t other = std::max(in_the_way_[piece].first, first_unread_); other < in_the_way_[piece].end; ++other)
        if (other != piece && !is_read_[other]) return other;
    return {};
}

// A piece that can be written at once needs no room to wait. The first unread piece of all is one, so no round is idle.
std::optional<std::size_t> Schedule::choose(std::size_t rank, std::optional<std::size_t> asked_for) const {
    if (asked_for && !obstacle_to(*asked_for)) return asked_for;
    const std::size_t begin = rank * pieces_per_rank_;
    std::optional<std::size_t> earliest;
    for (std::size_t piece = begin + pieces_per_rank_; piece-- > begin;) {
        if (is_read_[piece]) continue;
        if (!obstacle_to(piece)) return piece;
        earliest = piece;
    }
    if (waiting_[rank].size() >= most_waiting_) return {};
    return asked_for && in_the_way_[*asked_for].end <= begin ? asked_for : earliest;
}

// From the last rank down, each reads what a waiting result needs. If all read their pieces in order, the ranks would
// mostly work one after another.
Schedule::Round Schedule::next() {
    const std::size_t ranks = waiting_.size();
    Round round{std::vector<std::optional<std::size_t>>(ranks), std::vector<std::vector<std::size_t>>(ranks)};
    std::vector<std::optional<std::size_t>> asked_for(ranks);
    const auto ask_for_room = [&](std::size_t result) {
        if (const auto piece = obstacle_to(result))
            if (auto& asked = asked_for[*piece / pieces_per_rank_]; !asked) asked = piece;
    };
    for (std::size_t rank = ranks; rank-- > 0;) {
        std::ranges::for_each(waiting_[rank], ask_for_room);
        const std::optional<std::size_t> piece = choose(rank, asked_for[rank]);
        if (!piece) continue;
        round.reads[rank] = piece;
        is_read_[*piece] = true;
        waiting_[rank].push_back(*piece);
        ask_for_room(*piece);
    }
    while (!is_done() && is_read_[first_unread_]) ++first_unread_;
    for (std::size_t rank = 0; rank < ranks; ++rank)
        std::erase_if(waiting_[rank], [&](std::size_t result) {
            if (obstacle_to(result)) return false;
            round.writes[rank].push_back(result);
            return true;
        });
    return round;
}

}  // namespace kiln::detail
