#pragma once

#include "algorithm/team.hpp"
#include "runtime/cache.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// The buffers whose own element an expression reads. Each is a parameter of the expression's function.
class Streams {
public:
    struct Stream {
        Stretch elements;
        const Layout* type;
        std::vector<Operand> parameters;
    };

    std::span<const Operand> parameters_for(const Stretch& elements, const Layout& type);

    std::vector<Stream> all;
};

/// Stores a tile's or a row's results.
struct Writer {
    void write_tile(const Team& team, std::span<const Index> firsts, std::span<const AnyValue> items) const;
    void write_row(const Index& first, const Lanes& lanes, const AnyValue& item) const;

    AnyValue converted(const AnyValue& item) const;

    AnyPointer array;
    bool is_streaming = false;
    std::optional<Routine> conversion;
};

/// One call of an algorithm, from the trace of its functors to its launch.
///
/// What is recorded before `launch` is the call's shape, by which its code is found. So whatever the kernel's body
/// depends on must first go through `specialise_on`.
class FusedCall {
public:
    /// `accumulation` is null for a map. `out` is null for a reduction, whose single `result` may have a place yet.
    FusedCall(const char* kind, const AlgorithmCall& call, const Accumulation* accumulation, const Destination* out,
              const Stretch& result = {});

    /// Whether writing the output could change an input element that is yet to be read.
    bool output_overlaps_input() const;
    Backend& backend() const { return *backend_; }
    /// The bytes of input for each element, taking an element that is only computed as one.
    std::size_t input_size() const;
    std::size_t widest_element() const;

    /// Keeps scratch within 1% of the input and half a megabyte, whatever the plan and the types.
    std::size_t most_groups_within_budget(std::size_t bytes_per_group) const;

    Tiling tiling_for(const Tuning& tuning);
    Writer writer(const Tiling& tiling);
    void specialise_on(std::uint64_t choice);

    /// A number that is set anew for each launch.
    struct Parameter {
        std::size_t index;
        Index value;
    };
    Parameter parameter(std::size_t value);
    void set(const Parameter& parameter, std::size_t value);
    AnyPointer pointer_to(const Stretch& elements, const Layout& type);
    /// For a reduction's result.
    Writer writer_of_one(const Destination& result);

    template <ScalarType T>
    GlobalPointer<T> pointer_to(const Stretch& elements) {
        return Access::adopt<GlobalPointer<T>>(record::hidden_argument(Type::global_pointer, elements));
    }

    // For the kernel's body.
    Reader reader() const;
    const Combiner& op() const { return op_; }
    bool has_initial() const { return initial_.has_value(); }
    /// `init`, or nothing.
    Total initial() const;

    /// `body` is traced only if this shape is new.
    void launch(std::size_t groups, const Tiling& tiling, FunctionRef<void()> body);

private:
    const char* kind_;
    const AlgorithmCall& call_;
    const Destination* out_;
    Trace trace_;
    Streams streams_;
    Routine element_;
    std::optional<Routine> initial_, conversion_;
    Combiner op_;
    std::size_t functor_arguments_ = 0;
    std::vector<AnyPointer> stream_pointers_;
    Backend* backend_ = nullptr;
    CacheEntry* entry_ = nullptr;
};

/// Runs `attempt` on `out`. If that declines, because `out` overlaps its input, runs it on a new buffer and copies.
void write_through_copy_if_needed(const char* kind, const AlgorithmCall& call, const Destination& out,
                                  FunctionRef<bool(const Destination&)> attempt);

}  // namespace kiln::detail
