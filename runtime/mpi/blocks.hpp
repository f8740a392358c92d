// Which rank holds which elements, and the messages that bring them from one such arrangement to another.
#pragma once

#include "runtime/mpi/ranks.hpp"

namespace kiln::detail {

/// Indices. A halo's reach below 0.
struct Interval {
    std::int64_t begin = 0, end = 0;

    std::size_t first() const { return static_cast<std::size_t>(begin); }
    std::size_t size() const { return static_cast<std::size_t>(end - begin); }
    friend bool operator==(const Interval&, const Interval&) = default;
};

inline Interval interval(std::size_t first, std::size_t size) {
    return {static_cast<std::int64_t>(first), static_cast<std::int64_t>(first + size)};
}

/// So many elements of any type keep an array's alignment.
inline constexpr std::size_t aligning_elements = 64;

/// By rank.
using Blocks = std::vector<Interval>;

/// Their sizes differ by a `grain` at most, and the larger ones come first.
Blocks even_blocks(std::size_t size, std::size_t ranks, std::size_t grain = 1);
Interval even_block(std::size_t number, std::size_t size, std::size_t blocks, std::size_t grain);
/// Each of so many parts, such as rows, as its `size` elements.
Blocks scaled(Blocks parts, std::size_t size);
/// The parts of `size` elements that start in each block.
Blocks in_parts_of(Blocks blocks, std::size_t size);
/// The blocks of a slice, in the slice's own indices.
Blocks clipped(Blocks blocks, Interval slice);

/// Blocks, and this rank's one in memory.
struct Holding {
    Blocks blocks;
    MemoryRange own;
};

/// Adds what fills `to`. The blocks of `from` must not overlap; those of `to` may.
void add_transfers(Transfers& transfers, const Ranks& ranks, const Holding& to, const Holding& from,
                   std::size_t element_size);

/// A collective.
void move_elements(Ranks& ranks, const Holding& to, const Holding& from, std::size_t element_size);

/// Where this rank can have the `wanted` elements of an array: there, or in scratch memory if it does not hold them
/// all. The blocks are what must travel; there are none if nothing must, and else this is a collective.
Holding place_for(Ranks& ranks, const Holding& array, const Blocks& wanted, std::size_t element_size);
/// That place, with the elements.
MemoryRange fetched(Ranks& ranks, const Holding& array, const Blocks& wanted, std::size_t element_size);

/// From the device's pool. It is a collective, so that no rank goes on without its memory.
MemoryRange scratch_on_all(Ranks& ranks, std::size_t count, std::size_t element_size);

}  // namespace kiln::detail
