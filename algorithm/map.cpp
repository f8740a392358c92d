#include "algorithm/fused_call.hpp"

namespace kiln::detail {
namespace {

constexpr const char* kind = "array assignment";

// Each team has one tile. With one element for each work-item the kernel has no loop, so that `host` can tell how
// little work a small launch is.
void map_kernel(const FusedCall& fused, const Tiling& tiling, const Index& size, const Writer& writer) {
    const Team team(tiling);
    const Reader reader = fused.reader();
    const Index begin = team.global_id(group_id()) * tiling.tile();
    const auto short_row = [&](const Index& first, const Lanes& lanes) {
        if_(lanes.id < lanes.count,
            [&] { writer.array[first + lanes.id] = reader(std::array{first + lanes.id}, 1).front(); });
    };
    if_(begin + tiling.tile() <= size, [&] {
        const std::vector<Index> firsts = team.packs_of_tile(begin);
        writer.write_tile(team, firsts, reader(firsts, tiling.pack));
    }).else_([&] {
        if (tiling.pack * tiling.rows > 1) team.walk_rows(begin, size, short_row);
        else if (tiling.width > 1) short_row(begin, team.first_lanes(cast<int>(size - begin)));
    });
}

}  // namespace

void run_map(const AlgorithmCall& call, const Destination& out) {
    write_through_copy_if_needed(kind, call, out, [&](const Destination& target) {
        FusedCall fused(kind, call, nullptr, &target);
        if (fused.output_overlaps_input()) return false;
        const Tuning tuning = tuning_for(Core::map, fused.backend().info.architecture);
        const Tiling tiling = fused.tiling_for(tuning);
        const Writer writer = fused.writer(tiling);
        const FusedCall::Parameter size = fused.parameter(call.size);
        const std::size_t groups = divide_up(call.size, static_cast<std::size_t>(tiling.tile()) * tiling.teams());
        fused.launch(groups, tiling, [&] { map_kernel(fused, tiling, size.value, writer); });
        return true;
    });
}

}  // namespace kiln::detail
