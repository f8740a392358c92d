#include "runtime/algorithm/cores/fused_call.hpp"
#include "runtime/algorithm/spreader.hpp"

namespace kiln::detail {
namespace {

/// Takes the items of whole packs that start at `firsts`, or else one item.
using Consumer = FunctionRef<void(const Team&, std::span<const Index> firsts, const Items&, bool are_packs)>;

// Each team has one tile. With one element for each work-item the kernel has no loop, so that `host` can tell how
// little work a small launch is.
void map_kernel(const FusedCall& fused, const Tiling& tiling, const Index& size, Consumer consume) {
    const Team team(tiling);
    const Reader reader = fused.reader();
    const Index begin = team.global_id(group_id()) * tiling.tile();
    const auto short_row = [&](const Index& first, const Lanes& lanes) {
        if_(lanes.id < lanes.count, [&] {
            const std::array own{first + lanes.id};
            consume(team, own, reader(own, 1), false);
        });
    };
    if_(begin + tiling.tile() <= size, [&] {
        const std::vector<Index> firsts = team.packs_of_tile(begin);
        consume(team, firsts, reader(firsts, tiling.pack), true);
    }).else_([&] {
        if (tiling.pack * tiling.rows > 1) team.walk_rows(begin, size, short_row);
        else if (tiling.width > 1) short_row(begin, team.first_lanes(cast<int>(size - begin)));
    });
}

void launch_map(FusedCall& fused, const Tiling& tiling, std::size_t count, Consumer consume) {
    const FusedCall::Parameter size = fused.parameter(count);
    const std::size_t groups = divide_up(count, static_cast<std::size_t>(tiling.tile()) * tiling.teams());
    fused.launch(groups, tiling, [&] { map_kernel(fused, tiling, size.value, consume); });
}

void trace_map(const char* kind, const AlgorithmCall& call, const Destination* out, const Replay& replay) {
    FusedCall fused(kind, call, {Writes::in_step, {out}});
    const bool is_light = out != nullptr && fused.is_light();
    // Without an output it is the functor that accesses memory, and there neighbouring lanes should be neighbours.
    const Tiling tiling =
        fused.widened(fused.tiling_for(tuning_for(is_light ? Core::light_map : Core::map, fused.device()),
                                       {.run_alignment = out != nullptr ? 0U : 1U}));
    const auto writer = out != nullptr ? std::optional(fused.writer(tiling)) : std::nullopt;
    launch_map(fused, tiling, call.size, [&](const Team& team, auto firsts, const Items& items, bool are_packs) {
        if (!writer) return;
        if (are_packs) writer->write_tile(team, firsts, items);
        else writer->write(firsts.front(), items.front());
    });
    replay.remember(fused.launched());
}

void trace_scatter(const AlgorithmCall& call, const Destination& out) {
    FusedCall fused("scatter", call, {Writes::anywhere, {&out}});
    const Tiling tiling = fused.tiling_for(tuning_for(Core::map, fused.device()), {.run_alignment = 1});
    const Columns array = fused.columns_of(out);
    const FusedCall::Parameter size = fused.parameter(out.size());
    launch_map(fused, tiling, call.size, [&](const Team&, auto, const Items& items, bool) {
        for (const AnyValue& item : items) {
            const Index place = item.as<std::int64_t>();
            if_(is_below(place, size.value), [&] { array.store(place, item.part(1, array.type())); });
        }
    });
}

}  // namespace

void run_map(const AlgorithmCall& call, const Destination* out) {
    const char* const kind = out != nullptr ? "array assignment" : "for_each";
    if (out != nullptr) out->expect_size(kind, call.size);
    if (call.size == 0) return;
    const Replay replay(kind, call, out);
    if (replay.known_device() != nullptr) {
        replay.launch();
        return;
    }
    if (Spreader* mpi = spreader; mpi != nullptr && mpi->map(call, out)) return;
    with_groups_that_fit(call.plan, [&] { trace_map(kind, call, out, replay); });
}

void run_scatter(const AlgorithmCall& call, const Destination& out) {
    if (call.size != 0) with_groups_that_fit(call.plan, [&] { trace_scatter(call, out); });
}

}  // namespace kiln::detail
