// What the algorithms over ranks are put together from.
#pragma once

#include "jit/lang/any_value.hpp"
#include "runtime/mpi/spread_memory.hpp"

#include <kiln/algorithm/accumulation.hpp>

namespace kiln::detail {

/// The same operator, with another start or end.
class Variant final : public Accumulation {
public:
    struct Changes {
        bool keeps_initial = false, keeps_conversion = false;
        /// A total to start from.
        const MemoryRange* carried = nullptr;
    };

    Variant(const Accumulation& original, const Changes& changes)
        : Accumulation(original.type, original.is_marked_commutative), original_(original), changes_(changes) {}

    Routine define_operator() const override { return original_.define_operator(); }
    std::optional<Routine> define_conversion() const override;
    std::optional<Routine> define_initial() const override;

private:
    const Accumulation& original_;
    Changes changes_;
};

/// The type that has the leaves of two others.
class Joined {
public:
    Joined(const Layout& first, const Layout& second);
    Joined(const Joined&) = delete;
    Joined& operator=(const Joined&) = delete;
    ~Joined() = default;

    const Layout& type() const { return type_; }
    AnyValue of(const AnyValue& first, const AnyValue& second) const;

private:
    std::vector<Leaf> leaves_;
    Layout type_{};
};

// In a trace.
AnyValue element_at(const Cursor& cursor, const Destination& array);
AnyValue converted(const Accumulation& how, const AnyValue& total, const Layout& type);
/// Defines a function that returns its first parameter, and has so many indices after that.
Routine define_unchanged(const Layout& type, std::size_t indices);

using Element = FunctionRef<AnyValue(const Cursor&)>;

/// A call of its own for a step of `origin`'s, as in `run_map(Step(origin, size, type, element), &out)`.
class Step : public AlgorithmCall {
public:
    Step(const AlgorithmCall& origin, std::size_t count, const Layout& result, Element each)
        : AlgorithmCall{origin.signature, count, result, *this, origin.plan, origin.where}, each_(each) {}
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step() = default;

    void operator()(const Cursor& cursor) const { cursor.yield(each_(cursor).leaves()); }

private:
    Element each_;
};

inline void generate(const Destination& out, const AlgorithmCall& origin, Element each) {
    run_map(Step(origin, out.size(), *out.type, each), &out);
}

/// On this rank's device: `to[k] = from[place_of(k)]`.
void gather_here(const MemoryRange& to, const MemoryRange& from, const Layout& type,
                 FunctionRef<Index(const Index&)> place_of);

Destination own_part_of(Destination array, const Ranks& ranks);
/// Scratch memory for so many elements, in the model's columns.
Destination room_here(const Ranks& ranks, Destination model, std::size_t count);
/// The same as a collective.
Destination room_on_all(Ranks& ranks, const Destination& model, std::size_t count);

/// The call's elements, in a temporary array whose blocks are even, and whole rows.
Destination stored_by_rows(Ranks& ranks, const AlgorithmCall& call, std::size_t row = 1, std::size_t halo = 0);

/// Attempts `work`, which writes this rank's one of these blocks of the results. They then go to whoever holds them.
void write_blocks(Ranks& ranks, const Destination& out, const Blocks& blocks,
                  FunctionRef<void(const Destination& own)> work);

/// The plan, on this rank's queue.
Plan plan_here(const Ranks& ranks, Plan plan);

}  // namespace kiln::detail
