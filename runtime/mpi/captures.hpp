// Spread arrays that a kernel indexes. A first trace finds them; in the second, each access goes to this rank's block.
#pragma once

#include "runtime/mpi/spread_memory.hpp"

namespace kiln::detail {

class Builder;

inline bool has_memory(const Argument& argument) { return argument.memory != nullptr; }

class Captures {
public:
    Captures() = default;
    /// `ranks` is as for `note_ranks`. Unless it stays null, the trace may be ended.
    Captures(Builder& first_trace, Ranks*& ranks);

    /// Deals out `count` rows of work-items, each to the rank that has its first element in the first array that is
    /// written, or else read. Without any array, evenly.
    Blocks blocks_for(std::size_t count, const Ranks& ranks, std::size_t row = 1) const;
    /// A collective, if one that is only read has a halo.
    void exchange_halos(Ranks& ranks) const;
    /// `work` traces the kernel again.
    void while_redirected(FunctionRef<void()> work) const;

    /// In a trace: a pointer to the element.
    static Ref element(const MemoryRange& array, Operand index, Location where);

    bool writes() const;

private:
    struct Capture {
        MemoryRange array;
        bool is_written;
    };

    /// A write to a halo would be lost, so an array that is written has none.
    std::size_t margin_of(const SpreadMemory& memory) const;

    std::vector<Capture> all_;
};

}  // namespace kiln::detail
