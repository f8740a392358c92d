#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

namespace kiln::detail {
namespace {

// Each team has one tile. With one element for each work-item the kernel has no loop, so that `host` can tell how
// little work a small launch is.
struct MapKernel {
    /// An element is an index, and what to store there.
    struct Scattering {
        Columns out;
        Index size;
    };

    void operator()() const {
        const Team team(tiling);
        const Reader reader = traced.reader();
        const Index begin = team.global_id(group_id()) * tiling.tile();
        const auto short_row = [&](const Index& first, const Lanes& lanes) {
            if_(lanes.id < lanes.count, [&] {
                const std::array own{first + lanes.id};
                const Items items = reader(own, 1);
                if (writer) writer->write(own.front(), items.front());
                scatter(items);
            });
        };
        if_(begin + tiling.tile() <= size, [&] {
            const std::vector<Index> firsts = team.packs_of_tile(begin);
            const Items items = reader(firsts, tiling.pack);
            if (writer) writer->write_tile(team, firsts, items);
            scatter(items);
        }).else_([&] {
            if (tiling.pack * tiling.rows > 1) team.walk_rows(begin, size, short_row);
            else if (tiling.width > 1) short_row(begin, team.first_lanes(cast<int>(size - begin)));
        });
    }

    void scatter(const Items& items) const {
        if (!scattering) return;
        for (const AnyValue& item : items) {
            const Index place = item.as<std::int64_t>();
            if_(is_below(place, scattering->size),
                [&] { scattering->out.store(place, item.part(1, scattering->out.type())); });
        }
    }

    const TracedCall& traced;
    Tiling tiling;
    std::optional<Writer> writer = {};
    std::optional<Scattering> scattering = {};
    Index size;
};

void launch_map(FusedCall& fused, std::size_t size, const MapKernel& kernel) {
    const Tiling& tiling = kernel.tiling;
    fused.launch(divide_up(size, static_cast<std::size_t>(tiling.tile()) * tiling.teams()), tiling.group_size, kernel);
}

}  // namespace

void core::map(const char* kind, const AlgorithmCall& call, const Destination* out) {
    FusedCall fused(kind, call, {Writes::in_step, {out}});
    const Policy::Map& policy = fused.policy().map;
    const bool is_light = fused.is_light() && (call.size > policy.largest_recorded_in_general || !is_recording());
    // Without an output it is the functor that accesses memory, and there neighbouring lanes should be neighbours.
    const Tiling tiling =
        fused.widened(fused.tiling_for(out != nullptr && is_light ? policy.light : policy.general,
                                       {.run_alignment = out != nullptr ? 0U : 1U, .meeting = Meeting::never}));
    launch_map(fused, call.size,
               {.traced = fused.traced(),
                .tiling = tiling,
                .writer = out != nullptr ? std::optional(fused.writer(tiling)) : std::nullopt,
                .size = as_index(call.size)});
}

void core::scatter(const AlgorithmCall& call, const Destination& out) {
    FusedCall fused("scatter", call, {Writes::anywhere, {&out}});
    launch_map(fused, call.size,
               {.traced = fused.traced(),
                .tiling = fused.tiling_for(fused.policy().map.general, {.run_alignment = 1, .meeting = Meeting::never}),
                .scattering = MapKernel::Scattering{FusedCall::columns_of(out), as_index(out.size())},
                .size = as_index(call.size)});
}

}  // namespace kiln::detail
