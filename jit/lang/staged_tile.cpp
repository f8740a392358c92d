#include "jit/lang/staged_tile.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {

TileLayout TileLayout::padded(int lines, int depth, bool runs_along_depth, int padding) {
    TileLayout layout(lines, depth, runs_along_depth);
    layout.pitch_ = layout.width() + padding;
    return layout;
}

TileLayout TileLayout::shuffled(int lines, int depth, bool runs_along_depth, unsigned element_bytes) {
    TileLayout layout(lines, depth, runs_along_depth);
    // Four lanes read neighbouring `double`s.
    const unsigned piece = (element_bytes == sizeof(double) ? 32 : 16) / element_bytes, band = 128 / element_bytes;
    const unsigned width = std::clamp(std::bit_ceil(static_cast<unsigned>(layout.width())), piece, band);
    layout.has_bands_ = true;
    layout.pitch_ = static_cast<int>(width);
    layout.shuffled_bits_ = static_cast<int>(width - piece);
    layout.shuffle_shift_ = width == piece ? 0 : std::countr_zero(4 * piece * width / band);
    return layout;
}

Index TileLayout::moved(const Value<int>& place, int line, int k) const {
    const int distance = place_of(line, k);
    // A CPU would no longer see that its lanes have neighbouring places.
    if (shuffled_bits_ == 0) return Index(place) + distance;
    return Index(place ^ (distance & shuffled_bits_)) + (distance & ~shuffled_bits_);
}

BlockLoader::BlockLoader(const AnyPointer& shared, const TileLayout& layout, const Value<int>& start,
                         const Value<int>& first_line, const Value<int>& first_k, bool are_columns)
    : shared_(shared), layout_(layout), are_columns_(are_columns) {
    const Value<int> lane = lane_id(), low = lane & 8, high = (lane >> 4) * 8;
    Value<int> line = first_line + (has_doubles() ? Value<int>(lane >> 2)
                                    : are_columns ? high
                                                  : low),
               k = first_k + (has_doubles() ? Value<int>(lane & 3)
                              : are_columns ? low
                                            : high);
    if (!has_doubles()) (layout.runs_along_depth ? line : k) += lane & 7;
    own_place_ = start + layout.place_of(line, k);
}

Block BlockLoader::load(int line, int k) const {
    if (!has_doubles()) {
        const auto flags =
            static_cast<std::uint8_t>(layout_.runs_along_depth ? 0 : MatrixInstruction::first_is_transposed);
        return record_matrix({.kind = MatrixInstruction::Kind::load_block, .flags = flags},
                             std::array{shared_.moved_by(layout_.moved(own_place_, line, k))}, 4, Type::u32);
    }
    Block words;
    for (int word = 0; word < 4; ++word) {
        const int down = are_columns_ ? word / 2 : word % 2, along = are_columns_ ? word % 2 : word / 2;
        words.push_back(shared_.load(layout_.moved(own_place_, line + 8 * down, k + 4 * along)).leaves().front());
    }
    return words;
}

void multiply_blocks(Type factors, std::span<const Block> rows, std::span<const Block> columns,
                     std::span<const Operand> totals) {
    for (const Block& left : rows)
        for (const Block& right : columns)
            for (std::size_t half = 0; half < 2; ++half, totals = totals.subspan(4))
                update_totals({MatrixInstruction::Kind::multiply_blocks, factors},
                              {left[0], left[1], left[2], left[3], right[2 * half], right[2 * half + 1]},
                              totals.first(4));
}

}  // namespace kiln::detail
