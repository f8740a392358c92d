#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace kiln::detail {

/// The order in which ranks read their pieces and write the results, when results go where other pieces lie.
///
/// Pieces are numbered through all ranks, which have equally many. A result waits on its rank until the pieces in its
/// way have been read. Every rank works out the same schedule.
class Schedule {
public:
    /// The pieces from `first` up to `end`.
    struct InTheWay {
        std::size_t first = 0, end = 0;
    };

    struct Round {
        /// By rank.
        std::vector<std::optional<std::size_t>> reads;
        /// By rank. They follow all of the round's reads.
        std::vector<std::vector<std::size_t>> writes;
    };

    /// If no piece has a later one in its way, a rank never has more than `most_waiting + 1` results.
    Schedule(std::vector<InTheWay> by_piece, std::size_t ranks, std::size_t most_waiting);

    bool is_done() const { return first_unread_ == is_read_.size(); }
    Round next();

private:
    /// The first other piece in its way that has not been read.
    std::optional<std::size_t> obstacle_to(std::size_t piece) const;
    std::optional<std::size_t> choose(std::size_t rank, std::optional<std::size_t> asked_for) const;

    std::vector<InTheWay> in_the_way_;
    std::size_t pieces_per_rank_, most_waiting_;
    std::vector<bool> is_read_;
    std::size_t first_unread_ = 0;
    std::vector<std::vector<std::size_t>> waiting_;
};

}  // namespace kiln::detail
