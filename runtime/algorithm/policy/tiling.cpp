#include "runtime/algorithm/policy/tiling.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace kiln::detail {
namespace {

// The functors are inlined for each item. Long ones hide the memory's latency themselves, and are slow to compile.
unsigned default_items(const CoreSizes& sizes, const Workload& work, unsigned pack) {
    constexpr std::size_t register_bytes = 4, most_inlined_nodes = 4096;
    const std::size_t by_registers = sizes.bytes_per_work_item / std::max(work.bytes_per_item, register_bytes);
    const std::size_t items = std::min(by_registers, most_inlined_nodes / work.nodes_per_item);
    return std::max(static_cast<unsigned>(items) / pack, 1U) * pack;
}

std::size_t most_items(const Policy::Packs& packs, const CoreSizes& sizes, const Workload& work) {
    if (sizes.group_size > 1 && work.nodes_per_item > packs.longest_map) return 1;
    return std::bit_floor(std::max(packs.most_nodes / work.nodes_per_item, std::size_t{1}));
}

unsigned emulated_width(unsigned group_size, const Workload& work) {
    // Neighbours that read one line of memory together, and that have a bank of shared memory each.
    constexpr unsigned neighbours = 32;
    if (work.meeting == Meeting::never) return group_size % neighbours == 0 ? neighbours : 1;
    // A wider value would take hundreds of barriers, and fills a line of memory by itself.
    constexpr std::size_t widest_value = 64;
    const unsigned widest = work.meeting == Meeting::ballots ? 64 : 256;
    const bool fits =
        std::has_single_bit(group_size) && group_size >= narrowest_emulated_subgroup && group_size <= widest;
    return fits && work.exchanged_bytes <= widest_value ? group_size : 1;
}

}  // namespace

std::size_t spare_shared_bytes(const Capabilities& device) {
    const std::size_t spare = device.max_shared_bytes / 12 * 11;
    return device.subgroup_size == 1 ? spare - std::min(emulated_subgroup_bytes, spare / 2) : spare;
}

Tiling choose_tiling(const CoreSizes& sizes, const Plan& plan, const Policy& policy, const Capabilities& device,
                     const Workload& work) {
    Tiling tiling;
    const std::size_t preferred = sizes.group_size == CoreSizes::one_subgroup ? device.subgroup_size : sizes.group_size;
    const std::size_t largest = std::min(device.max_group_size, device.max_group_extent[0]);
    tiling.group_size = static_cast<unsigned>(plan.group_size != 0 ? plan.group_size : std::min(preferred, largest));
    const bool has_whole_subgroups = tiling.group_size % device.subgroup_size == 0;
    tiling.width = has_whole_subgroups && policy.teams != Policy::Teams::single_work_items ? device.subgroup_size : 1;
    // A kernel that uses OpenCL's subgroups takes the choice of their width from the driver.
    if (policy.teams == Policy::Teams::subgroups_or_emulated && !device.groups_can_cooperate &&
        (device.subgroup_size == 1 || work.meeting == Meeting::never)) {
        tiling.width = emulated_width(tiling.group_size, work);
        tiling.is_emulated = tiling.width > 1;
    }

    const unsigned widest_pack = policy.packs.are_used ? work.widest_pack : 1;
    auto items = static_cast<unsigned>(
        std::min<std::size_t>(default_items(sizes, work, widest_pack), most_items(policy.packs, sizes, work)));
    if (plan.items_per_work_item != 0) items = static_cast<unsigned>(plan.items_per_work_item);
    tiling.pack = std::gcd(items, widest_pack);
    tiling.rows = items / tiling.pack;
    constexpr std::size_t most_nodes_for_short_rows = 512;
    tiling.short_rows = static_cast<unsigned>(std::clamp<std::size_t>(most_nodes_for_short_rows / work.nodes_per_item,
                                                                      1, std::min(items, policy.short_rows)));
    return tiling;
}

CoreSizes with_shared_memory_for(CoreSizes sizes, std::size_t bytes_per_work_item, const Capabilities& device) {
    if (sizes.group_size == CoreSizes::one_subgroup) sizes.group_size = device.subgroup_size;
    const std::size_t room = spare_shared_bytes(device);
    // Wide values take room in the teams' exchange too.
    while (sizes.group_size > 1 && 2 * bytes_per_work_item * sizes.group_size > room) sizes.group_size /= 2;
    sizes.bytes_per_work_item =
        static_cast<unsigned>(std::min<std::size_t>(sizes.bytes_per_work_item, room / sizes.group_size));
    return sizes;
}

CoreSizes with_room_for_totals(CoreSizes sizes, std::size_t total_bytes, const Capabilities& device) {
    constexpr std::size_t totals_for_each_team = 3;
    while (sizes.group_size > device.subgroup_size &&
           sizes.group_size / device.subgroup_size * totals_for_each_team * total_bytes > spare_shared_bytes(device))
        sizes.group_size /= 2;
    return sizes;
}

std::size_t run_in_shared_memory(const CoreSizes& sizes, const Plan& plan, const Tiling& tiling,
                                 std::size_t bytes_per_element, const Policy& policy, const Capabilities& device) {
    const auto tile = static_cast<std::size_t>(tiling.tile());
    const std::size_t room = spare_shared_bytes(device) / tiling.teams() / policy.shared_memory_per_run_byte;
    const std::size_t tiles = std::min(sizes.run_bytes, room) / bytes_per_element / tile;
    return plan.items_per_work_item != 0 ? tile : std::max(tiles, std::size_t{1}) * tile;
}

Runs divide_into_runs(std::size_t size, const Tiling& tiling, std::size_t shortest_run, std::size_t most_groups) {
    const std::size_t even_share = divide_up(divide_up(size, most_groups), tiling.teams());
    const std::size_t length =
        round_up(std::max({shortest_run, even_share, std::size_t{1}}), static_cast<std::size_t>(tiling.tile()));
    return {length, std::max(divide_up(divide_up(size, length), tiling.teams()), std::size_t{1})};
}

}  // namespace kiln::detail
