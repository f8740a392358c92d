#pragma once

#include "runtime/algorithm/policy/tiling.hpp"

#include <kiln/lang/pointer.hpp>

namespace kiln::detail {

/// How a product is cut up. A group computes one block of the result.
struct ProductTiles {
    unsigned group_size;
    int rows, columns;  ///< Of a block.
    /// The width of the panels that each factor is packed in.
    int a_panel, b_panel;
    /// The first factor's rows and the second's are padded to multiples of these.
    int a_row_step, b_row_step;
};

/// A factor, cut into upright panels, each of which lies row by row. The padding is zero.
template <std::floating_point T>
struct Panels {
    GlobalPointer<T> elements;
    Index padded_rows;
};

/// One group's part of the product.
template <std::floating_point T>
struct Block {
    Panels<T> a, b;
    Index top, left;
    /// Of the whole result, and the length of its sums.
    Index rows, columns, depth;
    /// Whether the sums are so long that their rounding errors must be carried along.
    bool is_long;
    /// Passes over a place outside the result.
    FunctionRef<void(const Value<T>& total, const Index& row, const Index& column)> write;
};

/// Two tiles in shared memory, and a rectangle of totals in each work-item's registers.
template <std::floating_point T>
struct GpuProduct {
    static ProductTiles tiles();
    static void multiply(const Block<T>& block);
};

/// Tiles that stay in the caches, and a few rows of totals in the SIMD registers.
template <std::floating_point T>
struct CpuProduct {
    static ProductTiles tiles(unsigned lanes);
    static void multiply(const Block<T>& block, unsigned lanes);
};

}  // namespace kiln::detail
