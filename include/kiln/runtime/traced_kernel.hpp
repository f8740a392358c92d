// The compiled half of launching.
#pragma once

#include <kiln/runtime/geometry.hpp>

#include <atomic>

namespace kiln::detail {

struct TypeAnchor {
    /// Whether the user's code of these types has passed the check for plain state, and need not before each trace.
    std::atomic<bool> has_been_checked;
    /// Its last trace had no branch or loop.
    std::atomic<bool> was_straight;
    /// 0 until it is needed. Unlike the anchor's address, no library that is loaded later can have it again.
    std::atomic<std::uint32_t> serial;
};

/// Names a list of types. `typeid` would not do: it can be equal for lambdas of different files.
using TypeSignature = TypeAnchor*;

template <class... Types>
TypeSignature type_signature() {
    static constinit TypeAnchor anchor;
    return &anchor;
}

/// Records the user's part of a kernel, after its declared arguments. `user_code` may be called several times, each in
/// an empty trace; the last call counts.
void trace_user_code(Trace& trace, TypeSignature signature, FunctionRef<void()> user_code);

/// Traces `body`, finds or compiles its code, and launches it.
void trace_and_launch(Trace& trace, TypeSignature signature, FunctionRef<void()> body, const Geometry& geometry,
                      Options options);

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
