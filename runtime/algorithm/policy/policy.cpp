// The races of docs/performance.md measure these.
#include "runtime/algorithm/policy/policy.hpp"

#include <kiln/algorithm/cores.hpp>

namespace kiln::detail {
namespace {

constexpr std::size_t kilobyte = 1024, megabyte = kilobyte * kilobyte;

// In OpenCL C on an H100, 200,000,003 keys take 7.9, 6.4, 6.0 and 6.1 ms with 64, 96, 144 and 160 bytes, since a larger
// tile writes longer pieces. Twice the groups cost 2%.
constexpr CoreSizes radix_runs{.bytes_per_work_item = 144, .run_bytes = 32 * kilobyte, .most_groups = 2048};

// From sweeps over 2^24 and 2^28 elements of 4 and 8 bytes on an H100 and an H200.
constexpr Policy nvidia_gpu{
    .teams = Policy::Teams::subgroups_or_emulated,
    .short_rows = 8,
    .passes = {.most_groups = 512},
    .map = {.light = {.group_size = 1024, .bytes_per_work_item = 16},
            .general = {.group_size = 128, .bytes_per_work_item = 16},
            .displaced = {.group_size = 256, .bytes_per_work_item = 32},
            .largest_recorded_in_general = 1 << 20},
    // x + transposed(x) with a side of 9,202 takes 290 microseconds with one pack at a time, and 278 with 32 bytes.
    .map_blocks =
        {.group_size = 256, .rows = 32, .height = 64, .batch_bytes = 32, .fewest_elements = 0, .strip_group = 128},
    // Softmax of rows of 18,556 floats takes 146 microseconds in two groups of 512 on each core, and 232 in one of
    // 1024.
    .map_lines = {.is_for_gpu = true,
                  .usual_group = 128,
                  .holding_group = 512,
                  .largest_group = 1024,
                  .usual_bytes = 128,
                  .most_bytes = 192,
                  .step_bytes = 64,
                  .most_bytes_in_two_groups = 160,
                  .most_side_by_side = 256,
                  .longest_cached_bytes = 224 * kilobyte,
                  .row_groups_for_each_core = 16,
                  .column_groups_for_each_core = 4},
    // A group takes long to end, so it should have a long share. But the last groups should be short beside the whole.
    .reduce = {.one_total = {.group_size = 512, .bytes_per_work_item = 64, .most_groups = 8192},
               .several_totals = {.group_size = 256, .bytes_per_work_item = 256, .most_groups = 8192},
               .bytes_per_group = 256 * kilobyte,
               .resident_work_items = 2048},
    // With 8 groups, floats take a sixth longer.
    .exact_sum = {.group_size = 256, .bytes_per_work_item = 64, .most_groups = 32},
    // Large tiles look back less often: on the H100, 2^28 floats took 1.08, 0.87 and 0.81 ms with 64, 128 and 384
    // bytes. A group of 512 holds the assembler to 128 registers. With 256 it takes 140, which leaves a multiprocessor
    // half as many work-items. A light scan fits 64 registers, so that one group loads while another looks back.
    .scan = {.light = {.group_size = 512, .bytes_per_work_item = 160},
             .general = {.group_size = 512, .bytes_per_work_item = 384},
             .in_passes = {.group_size = 256, .bytes_per_work_item = 64},
             .holds_tiles = true,
             .resident_light_groups = 2},
    .compaction = {.selection = {.group_size = 256, .bytes_per_work_item = 80, .run_bytes = 6 * kilobyte},
                   .by_key = {.group_size = 256, .bytes_per_work_item = 128, .run_bytes = 6 * kilobyte}},
    // Two groups for each of the 132 multiprocessors.
    .histogram =
        {.sizes = {.group_size = 512, .bytes_per_work_item = 64, .run_bytes = 8 * kilobyte, .most_groups = 264},
         .has_copy_for_each_lane = true,
         .bins_are_contended = true},
    .axis = {.sizes = {.group_size = 512, .bytes_per_work_item = 64, .run_bytes = 64 * kilobyte},
             .enough_teams = 8192,
             .short_chunk = 4096},
    // On an H200, 65,536 sparse rows of 5 take 4.1 microseconds without tiles, 8.5 with tiles that their teams find,
    // and else 11.8.
    .segments = {.sizes = {.group_size = 256, .bytes_per_work_item = 24, .run_bytes = 3 * kilobyte},
                 .short_length = 12,
                 .few_tiles = 4096,
                 .searches_together = true,
                 .even_share = 8},
    .merge = {.group_size = 256, .run_bytes = 28 * kilobyte},
    .radix = {.method = Policy::Radix::Method::sort_tiles,
              .sweep = {.group_size = 256, .bytes_per_work_item = 148},
              .runs = radix_runs},
    .transpose = {.lanes = 32, .rows = 8, .width = 32, .height = 64, .is_unrolled = true},
    .matmul = Policy::Matmul::tiles_in_shared_memory,
    .tridiagonal = Policy::Tridiagonal::cyclic_reduction,
    .fourier = Policy::Fourier::held_in_registers,
};

// From sweeps over 200,000,003 elements of 4 bytes, in OpenCL C on an H100.
constexpr Policy portable_gpu = [] {
    Policy policy = nvidia_gpu;
    // A scan takes 0.85 ms with 4,096 groups of 64 and 128 bytes, and within 2% of that with up to 256 work-items.
    policy.passes = {.most_groups = 4096};
    policy.scan.in_passes = {.group_size = 64, .bytes_per_work_item = 128};
    policy.map.light.group_size = policy.map_lines.holding_group = policy.map_lines.largest_group = 256;
    // Groups of 128, or half as many, cost 1 to 2%.
    policy.reduce.one_total =
        policy.reduce.several_totals = {.group_size = 256, .bytes_per_work_item = 64, .most_groups = 4096};
    // A selection takes 0.80, 0.75 and 0.81 ms with 32, 64 and 128 bytes. By key it is 1.54 and 1.46 with the last two.
    policy.compaction = {.selection = {.group_size = 64, .bytes_per_work_item = 64},
                         .by_key = {.group_size = 64, .bytes_per_work_item = 128}};
    // Smaller groups are within 2%, and waste fewer lanes on short lines. A ballot allows no more.
    policy.axis.sizes.group_size = 64;
    policy.segments.sizes = {.group_size = 64, .bytes_per_work_item = 16, .run_bytes = 2 * kilobyte};
    policy.segments.few_tiles = 0;
    policy.segments.even_share = 0;
    return policy;
}();

// NOT MEASURED. From AMD's published limits: groups of at most 256 in OpenCL, wavefronts of 32 or 64, and 256 registers
// for a work-item. An MI250's half has 110 compute units, and an MI300X 304.
constexpr Policy amd_gpu = [] {
    Policy policy = portable_gpu;
    policy.histogram.sizes.group_size = 256;
    policy.histogram.sizes.most_groups = 1024;
    // With 64 bytes, Clang spills more scalar registers in each for gfx90a.
    policy.compaction.by_key.bytes_per_work_item = 32;
    policy.radix.runs.bytes_per_work_item = 56;
    return policy;
}();

// NOT MEASURED. From Intel's published limits: a thread has 4 KB of registers for 16 work-items, so 64 words for each,
// and the older cards have groups of at most 256. An Arc A770 has 32 cores, and counts its 512 vector engines, of 128
// work-items each, as compute units.
constexpr Policy intel_gpu = [] {
    Policy policy = portable_gpu;
    policy.passes.most_groups = 1024;
    policy.reduce.resident_work_items = 128;
    policy.scan.in_passes.bytes_per_work_item = policy.compaction.by_key.bytes_per_work_item = 64;
    policy.histogram.sizes.group_size = 256;
    policy.radix.runs.bytes_per_work_item = 48;
    return policy;
}();

// A scan reads its run twice, so the run must stay in the second-level cache.
constexpr std::size_t cached_run = 128 * kilobyte;

// For 2^25 elements on Zen 5 and on a Xeon.
constexpr Policy simd_cpu{
    // The lanes' neighbouring elements make one access already.
    .packs = {.are_used = false},
    // A team has a row to spare.
    .shared_memory_per_run_byte = 2,
    // Blocks take a third longer to compile, and so many steps cost under 9e-6.
    .most_steps_in_a_row = 144,
    // It would not stay in the caches anyway.
    .streaming_bytes = 32 * megabyte,
    .map = {.light = {}, .general = {}, .displaced = {}, .widens_subgroups = true},
    // A long strided line would leave the cache before its next stage.
    .map_lines = {.longest_cached_bytes = 256 * kilobyte, .longest_strided = 512},
    .reduce =
        {.one_total = {.bytes_per_work_item = 32, .run_bytes = cached_run, .most_groups = 65536},
         .several_totals = {.bytes_per_work_item = 32, .run_bytes = cached_run, .most_groups = 65536},
         // Zen's prefetcher falls behind a load that strides more than two cache lines: on Zen 4 a sum takes 2.2 ms
         // with the sizes above, and 1.85 with these.
         .from_memory = CoreSizes{.bytes_per_work_item = 8, .run_bytes = 512 * kilobyte, .most_groups = 65536}},
    .exact_sum = {.bytes_per_work_item = 32, .most_groups = 256},
    .scan = {.light = {.bytes_per_work_item = 16, .run_bytes = cached_run},
             .general = {.bytes_per_work_item = 16, .run_bytes = cached_run},
             .in_passes = {.bytes_per_work_item = 16, .run_bytes = cached_run}},
    .compaction = {.selection = {.bytes_per_work_item = 8, .run_bytes = cached_run},
                   .by_key = {.bytes_per_work_item = 8, .run_bytes = cached_run},
                   .packs_in_registers = true},
    .histogram = {.sizes = {.run_bytes = 256 * kilobyte, .most_groups = 256}},
    .axis = {.sizes = {.bytes_per_work_item = 16, .run_bytes = cached_run}},
    // On Zen 5 one lane alone multiplies sparse rows of 2, 5 and 16 entries 2.1, 1.7 and 1.5 times as fast. Random
    // lengths with those means give 0.6, 0.85 and 1.1.
    .segments = {.sizes = {.bytes_per_work_item = 4, .run_bytes = 32 * kilobyte},
                 .short_length = 32,
                 .when_short = CoreSizes{.group_size = 1, .bytes_per_work_item = 4, .run_bytes = 32 * kilobyte}},
    .merge = {.group_size = 1, .run_bytes = 32 * kilobyte},
    .radix = {.runs = {.run_bytes = 256 * kilobyte, .most_groups = 256}},
};

// For 2^24 elements on PoCL. The driver vectorises a map across its work-items. The rest gets a long run for each.
constexpr Policy opencl_cpu{
    // PoCL takes half a minute over 16 copies of 400 operations. In a map one copy is also several times faster, since
    // only then does the driver vectorise it.
    .packs = {.longest_map = 64, .most_nodes = 2048},
    .teams = Policy::Teams::single_work_items,
    .shared_memory_per_run_byte = 2,
    .map = {.light = {.group_size = 256}, .general = {.group_size = 256}, .displaced = {.group_size = 256}},
    .map_blocks = {.group_size = 16},
    .map_lines = {.largest_group = 1, .longest_strided = 512},
    .reduce =
        {.one_total = {.group_size = 1, .bytes_per_work_item = 128, .run_bytes = cached_run, .most_groups = 65536},
         .several_totals =
             {.group_size = 1, .bytes_per_work_item = 128, .run_bytes = cached_run, .most_groups = 65536}},
    .exact_sum = {.group_size = 1, .bytes_per_work_item = 32, .most_groups = 256},
    .scan = {.light = {.group_size = 1, .bytes_per_work_item = 32, .run_bytes = cached_run},
             .general = {.group_size = 1, .bytes_per_work_item = 32, .run_bytes = cached_run},
             .in_passes = {.group_size = 1, .bytes_per_work_item = 32, .run_bytes = cached_run}},
    .compaction = {.selection = {.group_size = 1, .bytes_per_work_item = 4, .run_bytes = cached_run},
                   .by_key = {.group_size = 1, .bytes_per_work_item = 4, .run_bytes = cached_run}},
    .histogram =
        {.sizes = {.group_size = 1, .bytes_per_work_item = 4, .run_bytes = 256 * kilobyte, .most_groups = 256}},
    .axis = {.sizes = {.group_size = 1, .bytes_per_work_item = 32, .run_bytes = cached_run}},
    .segments = {.sizes = {.group_size = 1, .bytes_per_work_item = 4, .run_bytes = 32 * kilobyte}},
    .merge = {.group_size = 1, .run_bytes = 32 * kilobyte},
    .radix = {.runs = {.run_bytes = 256 * kilobyte, .most_groups = 256}},
};

}  // namespace

const Policy& policy_for(Family family) {
    switch (family) {
    case Family::simd_cpu: return simd_cpu;
    case Family::opencl_cpu: return opencl_cpu;
    case Family::nvidia_gpu: return nvidia_gpu;
    case Family::amd_gpu: return amd_gpu;
    case Family::intel_gpu: return intel_gpu;
    case Family::portable_gpu: break;
    }
    return portable_gpu;
}

// Not by the family, on which the ranks of a spread device may differ.
std::size_t first_search_length(Device device) { return std::size_t{1} << (device.is_gpu() ? 24 : 16); }

}  // namespace kiln::detail
