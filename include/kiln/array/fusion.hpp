// Between array expressions and the compiled algorithms. Only the user's functors are templates: each algorithm
// traces them as functions, and calls them from a body that it traces once.
#pragma once

#include <kiln/array/plan.hpp>
#include <kiln/runtime/span.hpp>
#include <kiln/runtime/traced_kernel.hpp>

namespace kiln::detail {

class Streams;

/// The element that an expression is asked for.
class Cursor {
public:
    /// An element other than the one that the algorithm is at.
    explicit Cursor(const Index& index) : index_(index) {}
    /// The algorithm's own element. It loads that from each buffer itself, once and in packs.
    Cursor(const Index& index, Streams& streams) : index_(index), streams_(&streams) {}

    const Index& index() const { return index_; }
    void read(const Stretch& elements, const Layout& type, std::span<Operand> out) const;

private:
    const Index& index_;
    Streams* streams_ = nullptr;
};

/// One call of an algorithm.
struct AlgorithmCall {
    TypeSignature signature;
    std::size_t size;
    const Layout& type;
    /// Yields the element.
    FunctionRef<void(const Cursor&)> element;
    const Plan& plan;
    Location where;
};

struct Destination {
    Stretch elements;
    const Layout& type;
};

void run_map(const AlgorithmCall& call, const Destination& out);

}  // namespace kiln::detail
