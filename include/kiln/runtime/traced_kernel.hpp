// The compiled half of launching.
#pragma once

#include <kiln/runtime/geometry.hpp>

namespace kiln::detail {

/// Names a list of types. `typeid` would not do: it can be equal for lambdas of different files.
using TypeSignature = const void*;

template <class... Types>
TypeSignature type_signature() {
    // Not const, so that no linker merges it with its like.
    static char anchor;
    return &anchor;
}

/// Whether loops are traced twice, which they are when `KILN_DEVICE` names the evaluator.
bool checks_loops();

/// Ends the trace, finds or compiles its code, and launches it.
void launch_trace(Trace& trace, TypeSignature signature, const Geometry& geometry, Options options);

struct ParallelFor {
    Range range;
    /// How many indices the body takes.
    unsigned dimensions;
    /// Traces it.
    FunctionRef<void()> body;
    TypeSignature signature;
    Options options;
    Location where;
};

void run_parallel_for(const ParallelFor& call);

}  // namespace kiln::detail
