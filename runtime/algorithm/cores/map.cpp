#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/map_strips.hpp"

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

/// Work-items that are close read neighbours both along the output's rows and down its columns.
struct BlocksKernel {
    void operator()() const {
        const Value<int> own = cast<int>(local_id());
        const auto bits = [&](unsigned below, unsigned count) {
            return (own >> std::countr_zero(below)) & static_cast<int>(count - 1);
        };
        const unsigned packs = group_size / rows;
        const Value<int> down = rows == 1 ? Value<int>() : bits(neighbours, rows);
        const Value<int> across = rows == 1 ? own
                                            : bits(1, neighbours) + bits(neighbours * rows, packs / neighbours) *
                                                                        static_cast<int>(neighbours);

        const Index band = group_id() / blocks_across, outer = band / bands;
        const Index column = ((group_id() - band * blocks_across) * std::int64_t{packs} + across) * std::int64_t{pack};
        const Index top = (band - outer * bands) * height;
        const auto map_rows = [&](const Index& first_row, std::int64_t count) {
            std::vector<Index> firsts;
            firsts.reserve(static_cast<std::size_t>(count));
            for (std::int64_t k = 0; k < count; ++k)
                firsts.push_back((outer * length + first_row + down + k * rows) * inner + column);
            const Items items = traced.reader()(firsts, pack);
            for (std::size_t k = 0; k < firsts.size(); ++k)
                out.store_pack(firsts[k], std::span(items).subspan(k * pack, pack), false);
        };
        if_(column < inner, [&] {
            const Index end = min(top + height, length);
            const std::int64_t step = std::int64_t{rows} * batch;
            const Index rest = batch == 1 ? top : Index(top + (end - top) / step * step);
            if (batch > 1)
                for (const Index first_row : range(top, rest, step)) map_rows(first_row, batch);
            for (const Index first_row : range(rest, end, std::int64_t{rows}))
                if_(first_row + down < length, [&] { map_rows(first_row, 1); });
        });
    }

    const TracedCall& traced;
    /// All are powers of two. So many `neighbours` have consecutive packs, before the next row starts.
    unsigned group_size, rows, neighbours, pack;
    /// A work-item has so many packs on their way at once.
    unsigned batch;
    Columns out;
    Index length, inner, height, bands, blocks_across;
};

/// False where the usual order does as well. With short rows it goes down the columns anyway.
bool map_in_blocks(FusedCall& fused, const Lines& lines, const Destination& out) {
    constexpr std::size_t shortest_row = 32;
    const Policy::MapBlocks& policy = fused.policy().map_blocks;
    if (lines.inner < shortest_row || out.size() < policy.fewest_elements) return false;
    const Tiling tiling =
        fused.tiling_for({.group_size = policy.group_size, .bytes_per_work_item = 16},
                         {.bytes_per_item = 1, .run_alignment = lines.inner, .meeting = Meeting::never});
    const unsigned group_size = std::bit_floor(tiling.group_size);
    // A GPU is slow to write a part of a cache line.
    constexpr std::size_t cache_line = 128;
    constexpr unsigned most_neighbours = 16;
    const std::size_t whole_lines = out.columns.front().type->size * group_size * tiling.pack / cache_line;
    const auto rows = static_cast<unsigned>(std::bit_floor(std::min<std::size_t>(
        {policy.rows, group_size, std::bit_ceil(lines.length), std::max(whole_lines, std::size_t{1})})));
    const unsigned neighbours = std::min(most_neighbours, group_size / rows);
    const std::size_t height = policy.height, bands = divide_up(lines.length, height),
                      blocks_across = divide_up(lines.inner, std::size_t{group_size} / rows * tiling.pack);
    const auto batch = static_cast<unsigned>(fused.most_items(policy.batch_bytes, 0) / tiling.pack);
    fused.launch(lines.outer * bands * blocks_across, group_size,
                 BlocksKernel{.traced = fused.traced(),
                              .group_size = group_size,
                              .rows = rows,
                              .neighbours = neighbours,
                              .pack = tiling.pack,
                              .batch = std::max(batch, 1U),
                              .out = FusedCall::columns_of(out),
                              .length = as_index(lines.length),
                              .inner = as_index(lines.inner),
                              .height = as_index(height),
                              .bands = as_index(bands),
                              .blocks_across = as_index(blocks_across)});
    return true;
}

void launch_map(FusedCall& fused, std::size_t size, const MapKernel& kernel) {
    const Tiling& tiling = kernel.tiling;
    fused.launch(divide_up(size, static_cast<std::size_t>(tiling.tile()) * tiling.teams()), tiling.group_size, kernel);
}

}  // namespace

void core::map(const char* kind, const AlgorithmCall& call, const Destination* out) {
    const bool has_any_order = out != nullptr && call.plan.group_size == 0 && call.plan.items_per_work_item == 0;
    const bool takes_strips = has_any_order && policy_for(out->device()).map_blocks.strip_group != 0;
    FusedCall fused(kind, call, {.writes = Writes::in_step, .outputs = {out}, .offers_strips = takes_strips});
    const Streams& streams = fused.streams();
    if (streams.strips && takes_strips) return map_in_strips(fused, *streams.strips, *out);
    if (streams.crossed && has_any_order && map_in_blocks(fused, *streams.crossed, *out)) return;
    const Policy::Map& policy = fused.policy().map;
    const bool is_light = fused.is_light() && (call.size > policy.largest_recorded_in_general || !is_recording());
    // Where it is the functor that accesses memory, neighbouring lanes should have neighbouring elements.
    const bool takes_packs = out != nullptr && !streams.has_displaced_view;
    const Tiling tiling =
        fused.widened(fused.tiling_for(out != nullptr && is_light   ? policy.light
                                       : streams.has_displaced_view ? policy.displaced
                                                                    : policy.general,
                                       {.run_alignment = takes_packs ? 0U : 1U, .meeting = Meeting::never}));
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
