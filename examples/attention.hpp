// Causal attention in one kernel. The scores never leave the group's tiles.
#pragma once

#include <kiln/kiln.hpp>

#include <numbers>

namespace attention {

using namespace kiln;

/// A group takes `Rows` queries of one head, and goes through the keys up to its own, `Keys` at a time. It keeps each
/// row's largest score so far, and its sums relative to that. A head that is shorter than `Depth` ends in zeros.
template <std::size_t Depth, std::size_t Rows, std::size_t Keys, WritableArray Array>
void in_tiles(const Array& queries, const Array& keys, const Array& values, const Array& out) {
    using T = typename Array::value_type;
    const Shape shape = queries.shape();
    const float scale = std::numbers::log2e_v<float> / std::sqrt(static_cast<float>(shape[3]));
    const auto attend = [&] {
        // The last rows have the most keys, so they start first.
        const Index text = group_id(2), head = group_id(1), top = (group_count(0) - 1 - group_id(0)) * Rows;
        const auto own = load_tile<Rows, Depth>(queries, text, head, top, 0);
        Tile<float, Rows, Depth> sums;
        Tile<float, Rows, 1> largest = std::numeric_limits<float>::lowest(), total;
        for (const Index left : range(0, top + Rows, Keys)) {
            auto scores = matmul(own, transposed(load_tile<Keys, Depth>(keys, text, head, left, 0)));
            if_(left + Keys > top, [&] {
                scores =
                    select(column_numbers(scores) <= row_numbers(scores) + cast<int>(top - left), scores, -INFINITY);
            });
            const auto next = max(largest, max(scores, KeepAxis{1}) * scale), kept = exp2(largest - next);
            const auto shares = exp2(scores * scale - next);
            total = total * kept + sum(shares, KeepAxis{1});
            sums = sums * kept + matmul(cast<T>(shares), load_tile<Keys, Depth>(values, text, head, left, 0));
            largest = next;
        }
        store_tile(out, text, head, top, 0, sums * (1 / total));
    };
    launch(Grid{.groups = {(shape[2] + Rows - 1) / Rows, shape[1], shape[0]}, .group = 2 * Rows},
           Kernel{attend, {.math = Math::fast}});
}

/// `softmax(queries x keys^T / sqrt(depth)) x values`, where a position sees only itself and those before it. Each has
/// the shape {texts, heads, positions, depth}.
template <WritableArray Array>
void causal(const Array& queries, const Array& keys, const Array& values, const Array& out) {
    const std::size_t depth = queries.shape()[3];
    constexpr bool is_small = sizeof(typename Array::value_type) == 2;
    if (depth <= 64) in_tiles<64, 64, is_small ? 128 : 32>(queries, keys, values, out);
    else if (depth <= 128) in_tiles<128, is_small ? 128 : 64, is_small ? 128 : 32>(queries, keys, values, out);
    else throw std::invalid_argument("A head of this attention has at most 128 numbers.");
}

}  // namespace attention
