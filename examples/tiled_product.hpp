#pragma once

#include <kiln/kiln.hpp>

namespace example {

/// A group computes one block of `c`, and kiln deals its elements out to the work-items.
template <kiln::WritableArray Matrix>
void tiled_product(const Matrix& a, const Matrix& b, const Matrix& c) {
    using namespace kiln;
    const std::size_t rows = a.shape()[0], depth = a.shape()[1], columns = b.shape()[1];
    launch(Grid{.groups = {(columns + 127) / 128, (rows + 127) / 128}, .group = 256}, [&] {
        const Index top = group_id(1) * 128, left = group_id(0) * 128;
        Tile<float, 128, 128> total;
        for (const Index k : range(0, depth, 64))
            total += matmul(load_tile<128, 64>(a, top, k), load_tile<64, 128>(b, k, left));
        store_tile(c, top, left, total);
    });
}

}  // namespace example
