#pragma once

#include "runtime/algorithm/cores/traced_call.hpp"
#include "runtime/algorithm/policy/fourier.hpp"

namespace kiln::detail {

/// What happens to the points as a pass reads or writes them.
struct PassEnd {
    /// Of a line. Points beyond it are read as zero, and are not written.
    std::int64_t length;
    /// The array has only the line's first half, of which the second is the conjugate mirror image.
    bool is_half = false;
    /// The real and the imaginary parts change places, which on both ends makes a transform its inverse.
    bool swaps = false;

    std::int64_t stored_length() const { return is_half ? length / 2 + 1 : length; }
};

template <std::floating_point T>
struct PassKernel {
    void operator()() const;

    const TracedCall& traced;
    PassShape shape;
    const PassPlan& plan;
    PassEnd from, to;
    /// The first pass's length, in a transform of real numbers that has several. Half that pass's results are the
    /// others' conjugates, so nothing is made of them, and the last pass mirrors what it has. Otherwise 0.
    std::int64_t symmetric_length;
    /// One for each point of a line. An input is multiplied after its swap, and a result by the conjugate before its
    /// own.
    std::optional<AnyPointer> input_factors, result_factors;
    AnyPointer stage_roots, pass_roots;
    std::optional<Value<T>> scale;
    /// Whether the results go through the call's helper.
    bool finishes;
    Columns out;
    Index slabs;
};

}  // namespace kiln::detail
