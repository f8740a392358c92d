// The groups in which a driver runs a launch.
#pragma once

#include "runtime/core/backend.hpp"

#include <algorithm>

namespace kiln::detail {

using Extent = std::array<std::size_t, 3>;

/// The group that a `Range` runs in. There are few of them, since PoCL compiles again for each. For one row it is a
/// power of two.
inline Extent group_for_range(const LaunchSize& size, std::size_t most_work_items, const Extent& limit) {
    constexpr std::size_t preferred = 256, row_of_a_tile = 32;
    const std::size_t total = std::bit_floor(std::clamp<std::size_t>(most_work_items, 1, preferred));
    if (size[1] == 1 && size[2] == 1) return {std::min(total, std::bit_floor(limit[0])), 1, 1};
    const std::size_t x = std::min({total, limit[0], row_of_a_tile, std::bit_ceil(size[0])});
    const std::size_t y = std::min({total / x, limit[1], std::bit_ceil(size[1])});
    return {x, y, size[2] == 1 ? 1 : std::min(total / x / y, limit[2])};
}

/// NVIDIA's hardware counts at most 65,535 groups along y and z, and other drivers count work-items in 32 bits.
/// `launch` gets each part's first group, and its number of groups.
template <std::invocable<const Extent&, const Extent&> Launch>
void for_each_part(const LaunchSize& size, const Extent& group, const Launch& launch) {
    constexpr std::size_t most_work_items = (std::size_t{1} << 32) - 1, most_rows = 65'535;
    if (size[1] == 1 && size[2] == 1 && size[0] <= most_work_items / 4) {
        launch({}, {divide_up(static_cast<std::uint32_t>(size[0]), static_cast<std::uint32_t>(group[0])), 1, 1});
        return;
    }
    Extent groups{}, part{};
    std::size_t room = std::min(most_work_items / (group[0] * group[1] * group[2]), most_work_items / 2);
    for (std::size_t d = 0; d < 3; ++d) {
        groups[d] = divide_up(size[d], group[d]);
        part[d] = std::min({groups[d], room, d == 0 ? room : most_rows});
        room /= part[d];
    }
    for (std::size_t z = 0; z < groups[2]; z += part[2])
        for (std::size_t y = 0; y < groups[1]; y += part[1])
            for (std::size_t x = 0; x < groups[0]; x += part[0])
                launch({x, y, z}, {std::min(part[0], groups[0] - x), std::min(part[1], groups[1] - y),
                                   std::min(part[2], groups[2] - z)});
}

}  // namespace kiln::detail
