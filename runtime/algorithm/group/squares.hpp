#pragma once

#include <kiln/lang/group.hpp>
#include <kiln/lang/math.hpp>

#include <vector>

namespace kiln::detail {

/// Lane j of vector k becomes lane k of vector j. There is a vector for each of the subgroup's lanes.
template <class T>
void transpose_square(std::vector<Value<T>>& vectors) {
    for (std::size_t distance = 1; distance < vectors.size(); distance *= 2) {
        const Value<bool> is_upper = (lane_id() & static_cast<int>(distance)) != 0;
        const Value<int> other = lane_id() ^ static_cast<int>(distance);
        for (std::size_t k = 0; k < vectors.size(); ++k) {
            if ((k & distance) != 0) continue;
            const Value<T> low = vectors[k], high = vectors[k + distance];
            vectors[k] = select(is_upper, subgroup_shuffle(high, other), low);
            vectors[k + distance] = select(is_upper, high, subgroup_shuffle(low, other));
        }
    }
}

}  // namespace kiln::detail
