// Spread arrays that a kernel indexes. A first trace finds them; in the second, each access goes to this rank's block.
#pragma once

#include "runtime/mpi/far_reads.hpp"

namespace kiln::detail {

class Builder;

inline bool has_memory(const Argument& argument) { return argument.memory != nullptr; }

class Captures {
public:
    /// While it lives, it notes how this thread's first trace reads the arrays.
    class Survey {
    public:
        Survey();
        Survey(const Survey&) = delete;
        Survey& operator=(const Survey&) = delete;
        ~Survey();

    private:
        friend Captures;

        /// `type` is null for an index of the user's.
        struct Read {
            MemoryRange array;
            const Layout* type;
            Reach reach;
        };

        mutable std::vector<Read> reads_;
        const Survey* outer_;
    };

    Captures() = default;
    /// `ranks` is as for `note_ranks`. Unless it stays null, the trace may be ended.
    Captures(Builder& first_trace, Ranks*& ranks);

    /// Deals out `count` rows of work-items, each to the rank that has its first element in the first array that is
    /// written, or else read. Without any array, evenly.
    Blocks blocks_for(std::size_t count, const Ranks& ranks, std::size_t row = 1) const;
    /// Decides which reads of a call with these blocks go beyond the halos.
    void find_far_reads(const Survey& survey, const Blocks& blocks, Ranks& ranks);
    FarReads& far_reads() const { return *far_; }
    /// How far from its own an element reads, if there are halos to wait for and all reads are known to be near.
    std::optional<std::size_t> reach() const { return reach_; }

    /// Of the arrays that are only read.
    Transfers halo_transfers() const;
    /// 0 unless the array is read through its halo.
    std::size_t margin_of(const MemoryRange& array) const;
    /// `work` traces the kernel again.
    void while_redirected(FarReads::Use use, FunctionRef<void()> work) const;

    /// For work whose indices are all known to lie in this rank's blocks, and so need no check.
    void while_inside_blocks(FunctionRef<void()> work) const;

    /// In a trace: a pointer to the element.
    static Ref element(const MemoryRange& array, Operand index, Location where, const Layout* type, const Reach& reach);

    bool writes() const;

private:
    struct Capture {
        MemoryRange array;
        bool is_written;
        bool is_only_read_far = false;
    };

    /// How far the read goes from a call's own element, unless that could be beyond a halo.
    std::optional<std::size_t> distance_within_halo(const Survey::Read& read, const Blocks& blocks) const;

    std::vector<Capture> all_;
    std::unique_ptr<FarReads> far_ = std::make_unique<FarReads>();
    std::optional<std::size_t> reach_;
    mutable bool is_inside_blocks_ = false;
};

}  // namespace kiln::detail
