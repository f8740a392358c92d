// A group reads a tile by rows into shared memory, and writes it out by columns, so both sides move whole lines.
#include "runtime/algorithm/cores/fused_call.hpp"

#include <kiln/algorithm/matrix.hpp>

namespace kiln::detail {
namespace {

struct Tile {
    /// The group is `lanes` wide and `rows` high. Each divides both sides of the tile.
    int lanes, rows;
    int width, height;
    /// A GPU wants all its loads in flight together.
    bool is_unrolled;

    unsigned work_items() const { return static_cast<unsigned>(lanes * rows); }
    /// One more than the width, so that a column lies in different banks.
    int pitch() const { return width + 1; }
    std::size_t slots() const { return static_cast<std::size_t>(pitch()) * static_cast<std::size_t>(height); }
};

Tile choose_tile(const DeviceInfo& device, const Layout& type) {
    const int lanes = static_cast<int>(device.subgroup_size);
    Tile tile = device.architecture == Architecture::gpu ? Tile{32, 8, 32, 64, true} : Tile{lanes, 1, 64, 64, false};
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
        const Index top = group_id() / tiles_across.value * tile.height,
                    left = group_id() % tiles_across.value * tile.width;
        const Index height = min(rows.value - top, tile.height), width = min(columns.value - left, tile.width);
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

        const Reader reader = fused.reader();
        const Index source = (top + row) * columns.value + left + lane, slot = row * tile.pitch() + lane;
        for_each_place(tile.height, tile.width, height, width, [&](const Index& y, const Index& x) {
            staged.store(slot + (y * tile.pitch() + x),
                         reader(std::array{source + (y * columns.value + x)}, 1).front());
        });
        barrier();
        const Index target = (left + row) * rows.value + top + lane, transposed_slot = lane * tile.pitch() + row;
        for_each_place(tile.width, tile.height, width, height, [&](const Index& x, const Index& y) {
            out.store(target + (x * rows.value + y), staged.load(transposed_slot + (y * tile.pitch() + x)));
        });
    }

    const FusedCall& fused;
    Tile tile;
    Columns out;
    FusedCall::Parameter rows, columns, tiles_across;
};

void launch_transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out) {
    FusedCall fused("transpose", call, {Writes::anywhere, {&out}});
    const Tile tile = choose_tile(fused.device(), call.type);
    fused.specialise_on(tile.lanes, tile.rows, tile.width, tile.height, tile.is_unrolled);
    const std::size_t across = divide_up(shape[1], static_cast<std::size_t>(tile.width));
    const Transposition kernel{fused,
                               tile,
                               fused.columns_of(out),
                               fused.parameter(shape[0]),
                               fused.parameter(shape[1]),
                               fused.parameter(across)};
    fused.launch(across * divide_up(shape[0], static_cast<std::size_t>(tile.height)), {.group_size = tile.work_items()},
                 kernel);
}

}  // namespace

void run_transpose(const AlgorithmCall& call, const Shape& shape, const Destination& out) {
    with_groups_that_fit({}, [&] { launch_transpose(call, shape, out); });
}

}  // namespace kiln::detail
