#include "runtime/mpi/blocks.hpp"

#include "jit/tree/needs.hpp"

#include <algorithm>

namespace kiln::detail {

Interval even_block(std::size_t number, std::size_t size, std::size_t blocks, std::size_t grain) {
    const std::size_t grains = divide_up(size, grain);
    const auto start = [&](std::size_t block) {
        const std::size_t before = grains / blocks * block + std::min(block, grains % blocks);
        return before == grains ? size : before * grain;
    };
    return interval(start(number), start(number + 1) - start(number));
}

Blocks even_blocks(std::size_t size, std::size_t ranks, std::size_t grain) {
    Blocks blocks;
    for (std::size_t rank = 0; rank < ranks; ++rank) blocks.push_back(even_block(rank, size, ranks, grain));
    return blocks;
}

Blocks scaled(Blocks parts, std::size_t size) {
    for (Interval& each : parts) each = interval(each.first() * size, each.size() * size);
    return parts;
}

Blocks in_parts_of(Blocks blocks, std::size_t size) {
    for (Interval& each : blocks) {
        const std::size_t first = divide_up(each.first(), size);
        each = interval(first, divide_up(each.first() + each.size(), size) - first);
    }
    return blocks;
}

Blocks clipped(Blocks blocks, Interval slice) {
    const auto inside = [&](std::int64_t index) { return std::clamp(index, slice.begin, slice.end) - slice.begin; };
    for (Interval& block : blocks) block = {inside(block.begin), inside(block.end)};
    return blocks;
}

void add_transfers(Transfers& transfers, const Ranks& ranks, const Holding& to, const Holding& from,
                   std::size_t element_size) {
    const auto add = [&](std::vector<Transfer>& list, const Holding& here, const Blocks& there) {
        const Blocks common = clipped(there, here.blocks[ranks.own()]);
        for (std::size_t peer = 0; peer < common.size(); ++peer)
            if (common[peer].size() != 0)
                list.push_back({peer, slice(here.own, common[peer].first(), common[peer].size(), element_size)});
    };
    add(transfers.sends, from, to.blocks);
    add(transfers.receives, to, from.blocks);
}

void move_elements(Ranks& ranks, const Holding& to, const Holding& from, std::size_t element_size) {
    Transfers transfers;
    add_transfers(transfers, ranks, to, from, element_size);
    ranks.exchange(transfers);
}

Holding place_for(Ranks& ranks, const Holding& array, const Blocks& wanted, std::size_t element_size) {
    Holding place{wanted, {}};
    for (std::size_t rank = 0; rank < wanted.size(); ++rank)
        if (clipped({wanted[rank]}, array.blocks[rank]).front().size() == wanted[rank].size()) place.blocks[rank] = {};
    const std::size_t own = ranks.own(), travelling = place.blocks[own].size();
    if (std::ranges::all_of(place.blocks, [](Interval part) { return part.size() == 0; })) place.blocks.clear();
    else place.own = scratch_on_all(ranks, travelling, element_size);
    if (travelling == 0) {
        const Interval within = clipped({wanted[own]}, array.blocks[own]).front();
        place.own = slice(array.own, within.first(), within.size(), element_size);
    }
    return place;
}

MemoryRange fetched(Ranks& ranks, const Holding& array, const Blocks& wanted, std::size_t element_size) {
    const Holding place = place_for(ranks, array, wanted, element_size);
    if (!place.blocks.empty()) move_elements(ranks, place, array, element_size);
    return place.own;
}

MemoryRange scratch_on_all(Ranks& ranks, std::size_t count, std::size_t element_size) {
    MemoryRange scratch;
    ranks.attempt([&] { scratch = allocate_scratch(ranks.device(), count, element_size); });
    ranks.agree();
    return scratch;
}

}  // namespace kiln::detail
