// To the core, a communicator is one device and a spread array is one allocation on it. So spans, slices and
// expressions need not know of ranks.
#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/mpi/blocks.hpp"

namespace kiln::detail {

/// Of a spread device.
Ranks& ranks_of(Backend& device);

class SpreadMemory final : public Memory {
public:
    /// A collective.
    SpreadMemory(Backend& device, std::size_t count, std::size_t bytes_each, std::size_t halo_size,
                 std::size_t grain_size);
    /// The same for a temporary one, from the devices' pools.
    SpreadMemory(Ranks& all, Blocks blocks, std::size_t bytes_each, std::size_t halo_size);

    /// Throws a `LaunchError` unless the array is spread.
    static SpreadMemory& of(const MemoryRange& array);

    void read(std::size_t offset, std::size_t bytes, void* to, Waits waits) override;
    void write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) override;
    void fill(std::size_t bytes, const void* element, std::size_t bytes_each) override;
    void copy_from(std::size_t offset, const MemoryRange& source) override;
    void* map(std::size_t offset, std::size_t bytes, bool writes) override;
    void unmap(std::size_t /*offset*/, std::size_t /*bytes*/, void* /*address*/) noexcept override {}

    /// Of a slice, in its own indices.
    Holding holding(std::size_t offset, std::size_t bytes) const;
    Interval own() const { return blocks_[ranks.own()]; }
    /// This rank's block and `margin` elements of the halo on each side.
    MemoryRange with_margin(std::size_t margin) const;
    /// What a kernel may use in place of an element that is not here.
    MemoryRange spare() const { return slice(allocation_, lead_, 1, element_size); }
    void add_halo_transfers(Transfers& transfers) const;

    Ranks& ranks;
    const std::size_t size, element_size, halo, grain;

private:
    Blocks blocks_;
    /// The elements before the block: a halo, and what keeps the block aligned.
    std::size_t lead_;
    MemoryRange allocation_;
};

/// A collective. The blocks follow each other from 0.
MemoryRange spread_scratch(Ranks& ranks, Blocks blocks, std::size_t element_size, std::size_t halo = 0);

/// An array that is not spread counts as one of which each rank has all.
Holding holding_of(const MemoryRange& array, const Ranks& ranks, std::size_t element_size);

/// `ranks` becomes those of the array, if it is spread. Throws a `LaunchError` if it has others already.
void note_ranks(Ranks*& ranks, const MemoryRange& array, Purpose purpose);

/// At least one is spread. They may overlap.
void copy_spread(const MemoryRange& to, const MemoryRange& from);

/// In a trace.
inline Ref pointer_into(const MemoryRange& array, Operand index, std::size_t element_size, Location where = {}) {
    return record::offset({record::capture(array, where), Type::global_pointer}, index, element_size, where);
}

/// Memory of the caller's, as a range on `host`.
MemoryRange on_host(const void* data, std::size_t bytes);

}  // namespace kiln::detail
