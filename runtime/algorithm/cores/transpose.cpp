// A group reads a tile by rows into shared memory, and writes it out by columns, so both sides move whole lines.
#include "runtime/algorithm/cores/cores.hpp"
#include "runtime/algorithm/cores/fused_call.hpp"

namespace kiln::detail {
namespace {

/// `Policy::Transpose`, fitted to the device.
struct Tile {
    int lanes, rows, width, height;
    bool is_unrolled;

    unsigned work_items() const { return static_cast<unsigned>(lanes * rows); }
    /// One more than the width, so that a column lies in different banks.
    int pitch() const { return width + 1; }
    std::size_t slots() const { return static_cast<std::size_t>(pitch()) * static_cast<std::size_t>(height); }
};

Tile choose_tile(const Policy::Transpose& policy, const Capabilities& device, const Layout& type) {
    Tile tile{.lanes = static_cast<int>(policy.lanes == CoreSizes::one_subgroup ? device.subgroup_size : policy.lanes),
              .rows = static_cast<int>(policy.rows),
              .width = static_cast<int>(policy.width),
              .height = static_cast<int>(policy.height),
              .is_unrolled = policy.is_unrolled};
    const auto fits = [&] {
        return tile.slots() * Columns::shared_size(type) <= spare_shared_bytes(device) &&
               tile.work_items() <= std::min(device.max_group_size, device.max_group_extent[0]);
    };
    while (!fits() && tile.height > 1) {
        (tile.height > tile.width ? tile.height : tile.width) /= 2;
        tile.width = std::max(tile.width, 1);
        tile.lanes = std::min(tile.lanes, tile.width);
        tile.rows = std::min(tile.rows, tile.width);
    }
    return tile;
}

struct Transposition {
    void operator()() const {
        const Columns staged = Columns::shared(tile.slots(), out.type());
        const Index top = group_id() / tiles_across * tile.height, left = group_id() % tiles_across * tile.width;
        const Index height = min(rows - top, tile.height), width = min(columns - left, tile.width);
        const Index id = local_id(), lane = tile.rows == 1 ? id : id % tile.lanes,
                    row = tile.rows == 1 ? Index() : id / tile.lanes;

        // `visit` gets offsets from this work-item's first place, which in a whole tile are constants.
        const auto for_each_place = [&](int most_lines, int longest, const Index& lines, const Index& length,
                                        const auto& visit) {
            const auto in_loops = [&] {
                for (const Index line : range(0, lines - row, tile.rows))
                    for (const Index place : range(0, length, tile.lanes))
                        if_(lane + place < length, [&] { visit(line, place); });
            };
            if (!tile.is_unrolled) return in_loops();
            if_((lines == most_lines) & (length == longest), [&] {
                for (int line = 0; line < most_lines; line += tile.rows)
                    for (int place = 0; place < longest; place += tile.lanes) visit(Index(line), Index(place));
            }).else_(in_loops);
        };

        const Reader reader = traced.reader();
        const Index source = (top + row) * columns + left + lane, slot = row * tile.pitch() + lane;
        for_each_place(tile.height, tile.width, height, width, [&](const Index& y, const Index& x) {
            staged.store(slot + (y * tile.pitch() + x), reader(std::array{source + (y * columns + x)}, 1).front());
        });
        barrier();
        const Index target = (left + row) * rows + top + lane, transposed_slot = lane * tile.pitch() + row;
        for_each_place(tile.width, tile.height, width, height, [&](const Index& x, const Index& y) {
            out.store(target + (x * rows + y), staged.load(transposed_slot + (y * tile.pitch() + x)));
        });
    }

    const TracedCall& traced;
    Tile tile;
    Columns out;
    Index rows, columns, tiles_across;
};

}  // namespace

void core::transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out) {
    FusedCall fused("transpose", call, {Writes::anywhere, {&out}});
    const Tile tile = choose_tile(fused.policy().transpose, fused.capabilities(), call.type);
    const std::size_t across = divide_up(shape[1], static_cast<std::size_t>(tile.width));
    fused.launch(across * divide_up(shape[0], static_cast<std::size_t>(tile.height)), tile.work_items(),
                 Transposition{.traced = fused.traced(),
                               .tile = tile,
                               .out = FusedCall::columns_of(out),
                               .rows = as_index(shape[0]),
                               .columns = as_index(shape[1]),
                               .tiles_across = as_index(across)});
}

}  // namespace kiln::detail
