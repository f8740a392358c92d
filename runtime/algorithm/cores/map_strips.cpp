// A map with convolutions. A work-item takes a few elements below each other. Their functions are inlined with constant
// distances and no test, so the loads that they have in common are made once.
#include "runtime/algorithm/cores/map_strips.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

struct ColumnStripsKernel {
    // An element near an edge takes many times as long, so each has a work-item of its own, and they start first.
    void operator()() const {
        if_(group_id() >= groups_at_edges, [&] { map_strip(); }).else_if(global_id() < all_at_edges, [&] {
            map_edge();
        });
    }

    void map_strip() const {
        const auto block = cast<std::uint32_t>(group_id() - groups_at_edges);
        const Index band = block / cast<std::uint32_t>(blocks_across),
                    outer = cast<std::uint32_t>(band) / cast<std::uint32_t>(bands);
        const Index column = (block - band * blocks_across) * std::int64_t{group_size} + local_id(),
                    top = first_row + (band - outer * bands) * height;
        if_(is_below(column - first_column, inside_columns),
            [&] { map_rows((outer * length + top) * inner + column, height, true); });
    }

    // Whole rows come first, and then the two ends of the others.
    void map_edge() const {
        const Index inside_rows = bands * height, ends = inner - inside_columns,
                    in_whole_rows = (length - inside_rows) * inner, in_a_slab = in_whole_rows + inside_rows * ends;
        const Index outer = global_id() / in_a_slab, own = global_id() - outer * in_a_slab;
        Index place = select(own < first_row * inner, own, own + inside_rows * inner);
        if_(own >= in_whole_rows, [&] {
            const Index row = (own - in_whole_rows) / ends, end = own - in_whole_rows - row * ends;
            place = (first_row + row) * inner + select(end < first_column, end, end + inside_columns);
        });
        map_rows(outer * length * inner + place, 1, false);
    }

    void map_rows(const Index& origin, std::int64_t count, bool is_inside) const {
        std::vector<Index> places;
        places.reserve(static_cast<std::size_t>(count));
        std::vector<Operand> in_strip;
        for (std::int64_t k = 0; k < count; ++k) {
            places.emplace_back(origin + k * inner);
            std::ranges::copy(operands_of(origin, Index(is_inside ? k : -1)), std::back_inserter(in_strip));
        }
        const Items items = traced.read_with(places, streams_before, in_strip);
        for (std::size_t k = 0; k < items.size(); ++k) out.store(places[k], items[k]);
    }

    const TracedCall& traced;
    unsigned group_size;
    std::int64_t height;
    std::size_t streams_before;
    Columns out;
    Index length, inner;
    /// The strips cover so many bands of rows, and so many columns.
    Index first_row, bands, first_column, inside_columns;
    Index blocks_across, all_at_edges, groups_at_edges;
};

}  // namespace

void map_in_strips(FusedCall& fused, const Strips& strips, const Destination& out) {
    const Lines& lines = strips.lines;
    const Policy::MapBlocks& policy = fused.policy().map_blocks;
    const auto inside = [](std::size_t side, std::size_t reach) { return side - std::min(side, 2 * reach); };
    const std::size_t group_size = std::min<std::size_t>(policy.strip_group, fused.capabilities().max_group_size),
                      height = std::max(fused.most_items(policy.strip_bytes, 0), std::size_t{1}),
                      inside_columns = inside(lines.inner, strips.columns),
                      bands = inside_columns == 0 ? 0 : inside(lines.length, strips.rows) / height,
                      blocks_across = divide_up(lines.inner, group_size),
                      at_edges = out.size() - lines.outer * bands * height * inside_columns,
                      groups_at_edges = divide_up(at_edges, group_size);
    fused.launch(groups_at_edges + lines.outer * bands * blocks_across, static_cast<unsigned>(group_size),
                 ColumnStripsKernel{.traced = fused.traced(),
                                    .group_size = static_cast<unsigned>(group_size),
                                    .height = static_cast<std::int64_t>(height),
                                    .streams_before = strips.streams_before,
                                    .out = FusedCall::columns_of(out),
                                    .length = as_index(lines.length),
                                    .inner = as_index(lines.inner),
                                    .first_row = as_index(strips.rows),
                                    .bands = as_index(bands),
                                    .first_column = as_index(strips.columns),
                                    .inside_columns = as_index(inside_columns),
                                    .blocks_across = as_index(blocks_across),
                                    .all_at_edges = as_index(at_edges),
                                    .groups_at_edges = as_index(groups_at_edges)});
}

}  // namespace kiln::detail
