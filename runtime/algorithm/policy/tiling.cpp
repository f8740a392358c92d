#include "runtime/algorithm/policy/tiling.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace kiln::detail {
namespace {

constexpr unsigned one_subgroup = 0;
constexpr std::size_t one_tile = 0, unlimited = ~std::size_t{0};
constexpr std::size_t kilobyte = 1024;

// By `Core`.
using Tunings = std::array<CoreSizes, 14>;

// From sweeps over 2^24 and 2^28 elements of 4 and 8 bytes on an H100 and an H200. A scan gains from large tiles, which
// look back less often: on the H100, 2^28 floats took 1.08, 0.87 and 0.81 ms with 64, 128 and 384 bytes. Its group of
// 512 holds the assembler to 128 registers. With 256 it takes 140, which leaves a multiprocessor half as many
// work-items. A light scan fits 64 registers, so that one group loads while another looks back.
constexpr Tunings gpu{{
    {1024, 16, one_tile, unlimited},
    {128, 16, one_tile, unlimited},
    {512, 64, one_tile, 8192},
    {256, 256, one_tile, 8192},
    {512, 160, one_tile, unlimited},
    {512, 384, one_tile, unlimited},
    {256, 64, one_tile, 512},
    {256, 80, 6 * kilobyte, unlimited},
    {128, 192, 6 * kilobyte, unlimited},
    {512, 64, 8 * kilobyte, 264},
    {512, 64, 64 * kilobyte, unlimited},
    {256, 16, 2 * kilobyte, unlimited},
    {256, 1, 28 * kilobyte, unlimited},
    {256, 148, one_tile, unlimited},
}};

// A scan reads its run twice, so the run must stay in the second-level cache.
constexpr Tunings simd_cpu{{
    {one_subgroup, 1, one_tile, unlimited},
    {one_subgroup, 1, one_tile, unlimited},
    {one_subgroup, 32, 128 * kilobyte, 65536},
    {one_subgroup, 32, 128 * kilobyte, 65536},
    {one_subgroup, 16, 128 * kilobyte, unlimited},
    {one_subgroup, 16, 128 * kilobyte, unlimited},
    {one_subgroup, 16, 128 * kilobyte, 256},
    {one_subgroup, 8, 128 * kilobyte, unlimited},
    {one_subgroup, 8, 128 * kilobyte, unlimited},
    {one_subgroup, 1, 256 * kilobyte, 256},
    {one_subgroup, 16, 128 * kilobyte, unlimited},
    {one_subgroup, 4, 32 * kilobyte, unlimited},
    {1, 1, 32 * kilobyte, unlimited},
    {1, 16, 256 * kilobyte, 256},
}};

// The driver vectorises a map across its work-items. The rest gets a long run for each.
constexpr Tunings opencl_cpu{{
    {256, 1, one_tile, unlimited},
    {256, 1, one_tile, unlimited},
    {1, 128, 128 * kilobyte, 65536},
    {1, 128, 128 * kilobyte, 65536},
    {1, 32, 128 * kilobyte, unlimited},
    {1, 32, 128 * kilobyte, unlimited},
    {1, 32, 128 * kilobyte, 256},
    {1, 4, 128 * kilobyte, unlimited},
    {1, 4, 128 * kilobyte, unlimited},
    {1, 4, 256 * kilobyte, 256},
    {1, 32, 128 * kilobyte, unlimited},
    {1, 4, 32 * kilobyte, unlimited},
    {1, 1, 32 * kilobyte, unlimited},
    {1, 16, 256 * kilobyte, 256},
}};

// The functors are inlined for each item. Long ones hide the memory's latency themselves, and are slow to compile.
unsigned default_items(const CoreSizes& sizes, const Workload& work, unsigned pack) {
    constexpr std::size_t register_bytes = 4, most_inlined_nodes = 4096;
    const std::size_t by_registers = sizes.bytes_per_work_item / std::max(work.bytes_per_item, register_bytes);
    const std::size_t items = std::min(by_registers, most_inlined_nodes / work.nodes_per_item);
    return std::max(static_cast<unsigned>(items) / pack, 1U) * pack;
}

// PoCL takes half a minute over 16 copies of 400 operations, so a long functor gets less than a pack. In a map one
// copy is also several times faster, since the driver then vectorises it across the work-items.
unsigned most_items_on_opencl_cpu(const CoreSizes& sizes, const Workload& work) {
    constexpr std::size_t longest_map_in_packs = 64, most_inlined_nodes = 2048;
    if (sizes.group_size > 1 && work.nodes_per_item > longest_map_in_packs) return 1;
    return std::bit_floor(std::max(static_cast<unsigned>(most_inlined_nodes / work.nodes_per_item), 1U));
}

}  // namespace

CoreSizes tuning_for(Core core, const DeviceInfo& device) {
    const Architecture architecture = device.architecture;
    const auto index = static_cast<std::size_t>(core);
    if (architecture == Architecture::gpu) return gpu[index];
    return architecture == Architecture::simd_cpu ? simd_cpu[index] : opencl_cpu[index];
}

Tiling choose_tiling(const CoreSizes& sizes, const Plan& plan, const DeviceInfo& device, const Workload& work) {
    Tiling tiling;
    const std::size_t preferred = sizes.group_size == one_subgroup ? device.subgroup_size : sizes.group_size;
    const std::size_t largest = std::min(device.max_group_size, device.max_group_extent[0]);
    tiling.group_size = static_cast<unsigned>(plan.group_size != 0 ? plan.group_size : std::min(preferred, largest));
    tiling.width = tiling.group_size % device.subgroup_size == 0 ? device.subgroup_size : 1;

    // On a CPU the lanes' neighbouring elements make one access already.
    const unsigned widest_pack = device.architecture == Architecture::simd_cpu ? 1 : work.widest_pack;
    unsigned items = default_items(sizes, work, widest_pack);
    if (device.architecture == Architecture::opencl_cpu) items = std::min(items, most_items_on_opencl_cpu(sizes, work));
    if (plan.items_per_work_item != 0) items = static_cast<unsigned>(plan.items_per_work_item);
    tiling.pack = std::gcd(items, widest_pack);
    tiling.rows = items / tiling.pack;
    return tiling;
}

CoreSizes with_shared_memory_for(CoreSizes sizes, std::size_t bytes_per_work_item, const DeviceInfo& device) {
    if (sizes.group_size == one_subgroup) sizes.group_size = device.subgroup_size;
    const std::size_t room = spare_shared_bytes(device);
    // Wide values take room in the teams' exchange too.
    while (sizes.group_size > 1 && 2 * bytes_per_work_item * sizes.group_size > room) sizes.group_size /= 2;
    sizes.bytes_per_work_item =
        static_cast<unsigned>(std::min<std::size_t>(sizes.bytes_per_work_item, room / sizes.group_size));
    return sizes;
}

CoreSizes with_room_for_totals(CoreSizes sizes, std::size_t total_bytes, const DeviceInfo& device) {
    constexpr std::size_t totals_for_each_team = 3;
    while (sizes.group_size > device.subgroup_size &&
           sizes.group_size / device.subgroup_size * totals_for_each_team * total_bytes > spare_shared_bytes(device))
        sizes.group_size /= 2;
    return sizes;
}

std::size_t run_in_shared_memory(const CoreSizes& sizes, const Plan& plan, const Tiling& tiling,
                                 std::size_t bytes_per_element, const DeviceInfo& device) {
    const auto tile = static_cast<std::size_t>(tiling.tile());
    // Half, since a CPU's teams have a row to spare.
    const std::size_t room =
        spare_shared_bytes(device) / tiling.teams() / (device.architecture == Architecture::gpu ? 1 : 2);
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
