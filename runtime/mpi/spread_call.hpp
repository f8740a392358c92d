#pragma once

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
    };

    SpreadCall(const AlgorithmCall& call, const Outputs& outputs, const Accumulation* accumulation = nullptr);

    /// If it is not, nothing else may be called.
    bool is_spread() const { return ranks_ != nullptr; }
    Ranks& ranks() const { return *ranks_; }
    const AlgorithmCall& whole() const { return call_; }
    const Blocks& blocks() const { return blocks_; }
    /// The call's plan, on this rank's queue.
    const Plan& plan() const { return plan_; }
    bool operator_reads_buffers() const { return operator_reads_buffers_; }
    /// For work that reads its elements twice. Throws `Unsupported` if their functor writes to an array.
    void expect_no_effects() const;
    /// Whether the elements read any of this array.
    bool reads(const Destination& out) const;
    /// Whether an element may read any of it but that with its own index.
    bool reads_elsewhere(const Column& out) const;

    /// Fetches the halos, and cuts all blocks into as many pieces. What waits for a message then takes little memory:
    /// operands and outputs whose blocks are not the call's, and the caller's `waiting_bytes` for each element.
    void prepare(std::size_t waiting_bytes = 0);
    std::size_t pieces() const { return pieces_; }
    /// That piece of each rank's block.
    Blocks piece(std::size_t number) const;
    /// Makes these the ranks' current pieces. A collective only if some rank lacks a part of its operands.
    void fetch(const Blocks& parts);
    void fetch(std::size_t number) { fetch(piece(number)); }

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
    bool piece_could_spoil_later_ones() const;
    /// Where this rank has its current piece of an array. The blocks are the pieces that are in scratch memory, because
    /// their ranks do not hold all of them; there are none if all ranks do.
    Holding place_of_piece(const Holding& array, std::size_t element_size) const;
    MemoryRange own_part(const Column& stream) const;

    const AlgorithmCall& call_;
    const Destination* in_step_;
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

}  // namespace kiln::detail
