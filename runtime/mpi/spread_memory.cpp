#include "runtime/mpi/spread_memory.hpp"

#include <kiln/array/fusion.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {

SpreadMemory::SpreadMemory(Backend& device, std::size_t count, std::size_t bytes_each, std::size_t halo_size,
                           std::size_t grain_size)
    : Memory(device), ranks(ranks_of(device)), size(count), element_size(bytes_each), halo(halo_size),
      grain(grain_size) {
    constexpr std::size_t most_bytes = std::size_t{1} << 60;
    lead_ = round_up(halo, aligning_elements);
    ranks.attempt([&] {
        if (grain == 0) throw LaunchError("kiln::mpi: the grain is 0. It must be 1 or more.");
        if (std::max(size, halo) > most_bytes / element_size)
            throw OutOfMemory(fmt::format("kiln::mpi: an array of {} elements of {} bytes, with a halo of {}, is too "
                                          "large; the limit is 2^60 bytes.",
                                          size, element_size, halo));
        blocks_ = even_blocks(size, ranks.count(), grain);
        allocation_ = allocate(ranks.device(), lead_ + std::max(own().size() + halo, std::size_t{1}), element_size);
    });
    const auto all = ranks.gather(std::array{size, element_size, halo, grain});
    const auto other = std::ranges::find_if(all, [&](const auto& asked) { return asked != all.front(); });
    if (other == all.end()) return;
    const auto describe = [](const auto& asked) {
        return fmt::format("{} elements of {} bytes, halo {} and grain {}", asked[0], asked[1], asked[2], asked[3]);
    };
    throw LaunchError(
        fmt::format("kiln::mpi: rank 0 asks for an array of {}, but rank {} for {}. Each gives the size of "
                    "the whole.",
                    describe(all.front()), other - all.begin(), describe(*other)));
}

SpreadMemory::SpreadMemory(Ranks& all, Blocks blocks, std::size_t bytes_each, std::size_t halo_size)
    : Memory(*all.spread_device), ranks(all), size(blocks.back().first() + blocks.back().size()),
      element_size(bytes_each), halo(halo_size), grain(1), blocks_(std::move(blocks)),
      lead_(round_up(halo, aligning_elements)),
      allocation_(scratch_on_all(ranks, lead_ + std::max(own().size() + halo, std::size_t{1}), element_size)) {}

MemoryRange spread_scratch(Ranks& ranks, Blocks blocks, std::size_t element_size, std::size_t halo) {
    const auto memory = std::make_shared<SpreadMemory>(ranks, std::move(blocks), element_size, halo);
    return {memory, 0, memory->size * element_size};
}

SpreadMemory& SpreadMemory::of(const MemoryRange& array) {
    if (!is_spread(array)) throw LaunchError("kiln::mpi: this takes an mpi::Array that has memory, or a slice of one.");
    return static_cast<SpreadMemory&>(*array.memory);
}

Holding SpreadMemory::holding(std::size_t offset, std::size_t bytes) const {
    const Interval wanted = interval(offset / element_size, bytes / element_size);
    const Interval here = clipped({wanted}, own()).front();
    return {clipped(blocks_, wanted), slice(with_margin(0), here.first(), here.size(), element_size)};
}

MemoryRange SpreadMemory::with_margin(std::size_t margin) const {
    return slice(allocation_, lead_ - margin, own().size() + 2 * margin, element_size);
}

void SpreadMemory::add_halo_transfers(Transfers& transfers) const {
    if (size == 0 || halo == 0) return;
    const auto length = static_cast<std::int64_t>(size), width = static_cast<std::int64_t>(halo);
    const MemoryRange all = with_margin(halo);
    Holding before{{}, slice(all, 0, halo, element_size)},
        after{{}, slice(all, halo + own().size(), halo, element_size)};
    for (const Interval block : blocks_) {
        before.blocks.push_back({block.begin - width, block.begin});
        after.blocks.push_back({block.end, block.end + width});
    }
    // The ends meet, as if copies of the array lay on both sides.
    const auto copies = static_cast<std::int64_t>(divide_up(halo, size));
    for (std::int64_t copy = -copies; copy <= copies; ++copy) {
        Holding source{blocks_, with_margin(0)};
        for (Interval& block : source.blocks) block = {block.begin + copy * length, block.end + copy * length};
        add_transfers(transfers, ranks, before, source, element_size);
        add_transfers(transfers, ranks, after, source, element_size);
    }
}

void SpreadMemory::read(std::size_t offset, std::size_t bytes, void* to, Waits /*waits*/) {
    move_elements(ranks, holding_of(on_host(to, bytes), ranks, element_size), holding(offset, bytes), element_size);
}

void SpreadMemory::write(std::size_t offset, std::size_t bytes, const void* from, Waits /*waits*/) {
    const Holding to = holding(offset, bytes);
    const std::byte* own_part = static_cast<const std::byte*>(from) + to.blocks[ranks.own()].first() * element_size;
    ranks.attempt([&] { detail::write(to.own, own_part, to.own.bytes, 1); });
}

void SpreadMemory::fill(std::size_t /*bytes*/, const void* element, std::size_t bytes_each) {
    ranks.attempt([&] { detail::fill(allocation_, element, bytes_each); });
}

void SpreadMemory::copy_from(std::size_t offset, const MemoryRange& source) {
    const std::shared_ptr<Memory> unowned(std::shared_ptr<Memory>(), this);
    copy_spread({unowned, offset, source.bytes}, source);
}

void* SpreadMemory::map(std::size_t /*offset*/, std::size_t /*bytes*/, bool /*writes*/) {
    throw Unsupported("kiln::map_to_host: no rank has all of a spread array. Map mpi::local(x).");
}

Holding holding_of(const MemoryRange& array, const Ranks& ranks, std::size_t element_size) {
    if (!is_spread(array)) return {Blocks(ranks.count(), interval(0, array.bytes / element_size)), array};
    const SpreadMemory& memory = SpreadMemory::of(array);
    Holding held = memory.holding(array.bits, array.bytes);
    // A product reads complex numbers as their parts.
    held.blocks = scaled(std::move(held.blocks), memory.element_size / element_size);
    return held;
}

void note_ranks(Ranks*& ranks, const MemoryRange& array, Purpose purpose) {
    if (!is_spread(array)) return;
    expect_current(array, purpose);
    Ranks* theirs = &SpreadMemory::of(array).ranks;
    if (ranks != nullptr && ranks != theirs) throw LaunchError("kiln::mpi: one call has arrays of two communicators.");
    ranks = theirs;
    // Its other steps know only the blocks, and would not notice if the array were swapped.
    if (is_recording()) now_or_at_launch({array}, [](std::span<const MemoryRange> /*kept*/) {});
}

void copy_spread(const MemoryRange& to, const MemoryRange& from) {
    const SpreadMemory& memory = SpreadMemory::of(is_spread(to) ? to : from);
    Ranks* ranks = &memory.ranks;
    note_ranks(ranks, from, Purpose::reads);
    const std::size_t element_size =
        std::min(memory.element_size, SpreadMemory::of(is_spread(from) ? from : to).element_size);
    const Holding target = holding_of(to, *ranks, element_size);
    Holding source = holding_of(from, *ranks, element_size);
    const Interval own = target.blocks[ranks->own()];
    if (!is_spread(from)) source = {target.blocks, slice(from, own.first(), own.size(), element_size)};
    if (source.blocks == target.blocks) {
        ranks->attempt([&] { copy(target.own, source.own, element_size); });
        return;
    }
    if (overlap(to, from)) {
        const MemoryRange spared = scratch_on_all(*ranks, source.own.bytes, 1);
        ranks->attempt([&] { copy(spared, source.own, 1); });
        source.own = spared;
    }
    move_elements(*ranks, target, source, element_size);
}

MemoryRange on_host(const void* data, std::size_t bytes) { return borrow(find_device("host"), data, bytes); }

}  // namespace kiln::detail
