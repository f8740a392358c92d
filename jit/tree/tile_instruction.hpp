// What `Op::tile` does. Its node stands for a whole tile, and has the type of an element. Its operands are the `pass`es
// before it, and `a` is a function or 0.
#pragma once

#include "jit/tree/tree.hpp"

#include <algorithm>
#include <bit>

namespace kiln::detail {

struct TileInstruction {
    enum class Kind : std::uint8_t {
        /// The function of each element of its operands, of which some may be numbers. Without one, a copy.
        map,
        /// Writes its second operand to the first.
        assign,
        /// Each element's place along `axis`.
        numbers,
        transposed,
        /// The factors are converted to its own type.
        product,
        /// Along `axis`, with the function.
        reduce,
        /// From a `Window`. The function, if there is one, gives the element with an index.
        load,
        /// Its last operand, to a `Window`. The function, if there is one, gives the place for an index.
        store,
    };
    enum Flag : std::uint8_t {
        no_flags = 0,
        /// Of a map.
        is_sum = 1,
        /// Of a reduction.
        commutes = 2,
        /// A window's step along `axis` is 1.
        is_dense = 4,
        /// And its lines along that axis are whole packs, which start at multiples of their size.
        takes_packs = 8,
        /// And the tensor copy engine can read them.
        takes_boxes = 16,
    };
    /// The first operands of a load or a store. The tile starts at `(row, column)` of a matrix, whose element `(y, x)`
    /// has the index `start + y * row_step + x * column_step`. A load with a function has no pointer. `rows` is
    /// `all_rows`, or 0 for a matrix beyond its batch.
    enum Window : std::uint8_t { row, column, rows, columns, row_step, column_step, start, all_rows, pointer };
    static constexpr unsigned pack_bytes = 16;

    static TileInstruction of(const Node& node) { return std::bit_cast<TileInstruction>(node.data); }
    bool has(Flag flag) const { return (flags & flag) != 0; }

    Kind kind;
    std::uint8_t axis = 0, flags = 0, operands = 0;
    std::array<std::uint16_t, 2> sides{};
};

inline bool has_tiles(const Tree& tree) {
    return std::ranges::any_of(tree.nodes, [](const Node& node) { return node.op == Op::tile; });
}

}  // namespace kiln::detail
