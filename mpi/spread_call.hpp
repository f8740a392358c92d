#pragma once

#include "mpi/captures.hpp"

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
    Interval own() const { return blocks_[ranks_->own()]; }
    /// The call's plan, on this rank's queue.
    const Plan& plan() const { return plan_; }
    bool operator_reads_buffers() const { return operator_reads_buffers_; }
    /// Whether the elements may read this array, or write any.
    bool could_disturb(const Destination& out) const;

    /// Fetches the halos, and the operands whose blocks are not the call's. A collective only if there are any.
    void bring_inputs();

    /// Attempts `work` on the call for these of this rank's elements.
    void attempt(Interval part, Cursor::Stores stores, FunctionRef<void(const AlgorithmCall&)> work) const;
    void attempt(FunctionRef<void(const AlgorithmCall&)> work) const { attempt(own(), Cursor::Stores::made, work); }

    /// `work` writes this rank's part of the results. They then go to whoever holds them in `out`.
    void attempt_into(const Destination& out, FunctionRef<void(const AlgorithmCall&, const Destination&)> work) const;

private:
    /// An array that is read or stored element by element, and this rank's part of it.
    struct Streamed {
        Stretch whole, own;
    };

    void choose_blocks(const Destination* in_step);
    Stretch own_part(const Column& stream, Interval part) const;

    const AlgorithmCall& call_;
    QueueScope queue_;
    Ranks* ranks_ = nullptr;
    Streams streams_;
    Captures captures_;
    std::vector<Stretch> captured_;
    bool operator_reads_buffers_ = false;
    Blocks blocks_;
    Plan plan_;
    std::vector<Streamed> streamed_;
};

}  // namespace kiln::detail
