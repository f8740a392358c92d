#pragma once

#include "runtime/array/streams.hpp"
#include "runtime/mpi/captures.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// A call of an algorithm, cut into a call for each rank. It traces the elements once more, to find their arrays.
class SpreadCall {
public:
    struct Outputs {
        /// Its element i comes from the call's element i, so its blocks are the call's.
        const Destination* in_step = nullptr;
        std::array<const Destination*, 2> others{};
        /// Blocks and pieces are made of whole rows of so many elements. `in_step` has a row of its own for each.
        std::size_t row = 1;
    };

    SpreadCall(const AlgorithmCall& call, const Outputs& outputs, const Accumulation* accumulation = nullptr);

    /// If it is not, nothing else may be called.
    bool is_spread() const { return ranks_ != nullptr; }
    Ranks& ranks() const { return *ranks_; }
    const AlgorithmCall& whole() const { return call_; }
    const Blocks& blocks() const { return blocks_; }
    /// The call's plan, on this rank's queue.
    const Plan& plan() const { return plan_; }
    bool has_stores() const { return !streams_.stored.empty(); }
    bool operator_reads_buffers() const { return operator_reads_buffers_; }
    /// For work that reads its elements twice. Throws `Unsupported` if their functor writes to an array.
    void expect_no_effects() const;
    /// Whether the elements read any of this array.
    bool reads(const Destination& out) const;
    /// Whether an element may read any of it but that with its own index.
    bool reads_elsewhere(const Column& out) const;

    bool piece_could_spoil_later_ones() const;
    /// How far from its own an element reads, if that is known and the ranks need nothing but their halos.
    std::optional<std::size_t> reach_within_halos() const;
    const Captures& captures() const { return captures_; }

    /// Fetches the halos, and cuts all blocks into as many pieces. What waits for a message then takes little memory:
    /// operands and outputs whose blocks are not the call's, and the caller's `waiting_bytes` for each element.
    void prepare(std::size_t waiting_bytes = 0);
    std::size_t pieces() const { return pieces_; }
    /// That piece of each rank's block.
    Blocks piece(std::size_t number) const;
    /// Makes these the ranks' current pieces. A collective only if some rank lacks a part of its operands.
    void fetch(const Blocks& parts);
    void fetch(std::size_t number) { fetch(piece(number)); }
    Interval own_piece() const { return current_[ranks_->own()]; }

    /// Attempts `work` on the call for this rank's current piece.
    void attempt(Cursor::Stores stores, FunctionRef<void(const AlgorithmCall&)> work) const;
    void attempt(FunctionRef<void(const AlgorithmCall&)> work) const { attempt(Cursor::Stores::made, work); }

    /// `work` writes the current piece's results. They then go to whoever holds them in `out`.
    void attempt_into(const Destination& out, FunctionRef<void(const AlgorithmCall&, const Destination&)> work) const;

private:
    /// An array that is read or stored element by element, and the current piece of it.
    struct Streamed {
        MemoryRange whole, own;
    };

    void choose_blocks();
    Blocks in_output(const Blocks& parts, const Column& out) const;
    /// For each element, of the operands and outputs whose blocks are not the call's.
    std::size_t travelling_bytes() const;
    void attempt(Cursor::Stores stores, FarReads::Use use, FunctionRef<void(const AlgorithmCall&)> work) const;
    MemoryRange own_part(const Column& stream) const;

    const AlgorithmCall& call_;
    const Destination* in_step_;
    std::size_t row_;
    QueueScope queue_;
    Ranks* ranks_ = nullptr;
    Streams streams_;
    Captures captures_;
    std::vector<MemoryRange> captured_;
    bool operator_reads_buffers_ = false;
    Blocks blocks_;
    Plan plan_;
    std::size_t pieces_ = 1;
    Blocks current_;
    std::vector<Streamed> streamed_;
};

/// Of the spread arrays that a function uses, or null.
Ranks* ranks_used_by(FunctionRef<Routine()> define, Location where);

}  // namespace kiln::detail
