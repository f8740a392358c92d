// The compiled half of kiln/mpi.hpp, but for devices and files.
#include "runtime/mpi/spread_memory.hpp"

#include <kiln/mpi.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {
namespace {

/// An array that one rank has all of.
Holding on_root(int root, const Ranks& ranks, const void* data, const MemoryRange& like) {
    if (root < 0 || std::cmp_greater_equal(root, ranks.count()))
        throw LaunchError(fmt::format("kiln::mpi: there is no rank {} among {}.", root, ranks.count()));
    Holding holding{Blocks(ranks.count()), on_host(data, std::cmp_equal(root, ranks.own()) ? like.bytes : 0)};
    holding.blocks[static_cast<std::size_t>(root)] = interval(0, like.bytes / SpreadMemory::of(like).element_size);
    return holding;
}

Holding holding_of(const MemoryRange& array) { return SpreadMemory::of(array).holding(array.bits, array.bytes); }

}  // namespace

MemoryRange allocate_spread(std::size_t count, std::size_t element_size, const mpi::Spread& spread) {
    Backend& device = backend_of(mpi::device(spread.communicator));
    return {std::make_shared<SpreadMemory>(device, count, element_size, spread.halo, spread.grain), 0,
            count * element_size};
}

mpi::Spread spread_of(const MemoryRange& array) {
    if (!array.memory) return {};
    const SpreadMemory& memory = SpreadMemory::of(array);
    return {memory.ranks.users_communicator(), memory.halo, memory.grain};
}

MemoryRange block_of(const MemoryRange& array) { return holding_of(array).own; }

std::size_t offset_of_block(const MemoryRange& array) {
    return holding_of(array).blocks[SpreadMemory::of(array).ranks.own()].first();
}

MemoryRange block_with_halo(const MemoryRange& array) {
    const SpreadMemory& memory = SpreadMemory::of(array);
    Transfers transfers;
    memory.add_halo_transfers(transfers);
    memory.ranks.exchange(transfers);
    return memory.with_margin(memory.halo);
}

void visit_blocks(const MemoryRange& array, FunctionRef<void(const MemoryRange&, std::size_t)> visit) {
    const SpreadMemory& memory = SpreadMemory::of(array);
    Ranks& ranks = memory.ranks;
    const Holding home = holding_of(array);
    const std::size_t largest = std::ranges::max(home.blocks, {}, &Interval::size).size();
    const MemoryRange room = ranks.count() > 1 ? scratch_on_all(ranks, largest, memory.element_size) : MemoryRange();
    Holding visiting = home;
    for (std::size_t step = 0; step < ranks.count(); ++step) {
        if (step > 0) {
            std::ranges::rotate(visiting.blocks, visiting.blocks.begin() + 1);
            visiting.own = slice(room, 0, visiting.blocks[ranks.own()].size(), memory.element_size);
            move_elements(ranks, visiting, home, memory.element_size);
        }
        try {
            visit(visiting.own, visiting.blocks[ranks.own()].first());
        } catch (...) {
            ranks.note_failure();
        }
    }
    ranks.agree();
}

void scatter_from_rank(int root, const void* from, std::size_t count, const MemoryRange& array) {
    const SpreadMemory& memory = SpreadMemory::of(array);
    Ranks& ranks = memory.ranks;
    ranks.attempt([&] {
        if (std::cmp_equal(root, ranks.own()) && count != array.bytes / memory.element_size)
            throw_size_mismatch("scatter_from", array.bytes / memory.element_size, count);
    });
    ranks.agree();
    move_elements(ranks, holding_of(array), on_root(root, ranks, from, array), memory.element_size);
}

void gather_to_rank(int root, const MemoryRange& array, FunctionRef<void*()> make_room) {
    const SpreadMemory& memory = SpreadMemory::of(array);
    Ranks& ranks = memory.ranks;
    void* to = nullptr;
    if (std::cmp_equal(root, ranks.own())) ranks.attempt([&] { to = make_room(); });
    ranks.agree();
    move_elements(ranks, on_root(root, ranks, to, array), holding_of(array), memory.element_size);
}

}  // namespace kiln::detail
