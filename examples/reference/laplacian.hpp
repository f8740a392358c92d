#pragma once

#include <vector>

namespace reference {

/// Poisson's equation on a square grid, in compressed rows.
struct Laplacian {
    explicit Laplacian(std::size_t side) {
        const auto add = [&](bool exists, std::size_t column, float entry) {
            if (!exists) return;
            columns.push_back(static_cast<int>(column));
            entries.push_back(entry);
        };
        for (std::size_t i = 0; i < side * side; ++i) {
            add(i >= side, i - side, -1);
            add(i % side > 0, i - 1, -1);
            add(true, i, 4);
            add(i % side < side - 1, i + 1, -1);
            add(i + side < side * side, i + side, -1);
            offsets.push_back(static_cast<int>(columns.size()));
        }
    }

    std::vector<int> offsets{0}, columns;
    std::vector<float> entries;
};

}  // namespace reference
