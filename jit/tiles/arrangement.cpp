#include "jit/tiles/arrangement.hpp"

#include "jit/tree/needs.hpp"

namespace kiln::detail {

Arrangement Arrangement::for_matrices(int subgroups_down, int subgroups_across) {
    return {true, {Sharers{8, 4, subgroups_down}, Sharers{4, 1, subgroups_across}}, 2};
}

Arrangement Arrangement::plain(int down, int across, int lanes, int longest_run) {
    const int lanes_across = std::min(across, lanes), lanes_down = lanes / lanes_across;
    return {false,
            {Sharers{lanes_down, lanes_across, down / lanes_down}, Sharers{lanes_across, 1, across / lanes_across}},
            longest_run};
}

Share Arrangement::share(unsigned axis, int length) const {
    const Sharers& sharers = axes[axis];
    Share own{.length = length, .run = 2, .stride = 1};
    if (!is_for_matrices) {
        own.run = axis == 1 && length % (longest_run * sharers.count()) == 0 ? longest_run : 1;
        own.period = own.run * sharers.count();
        own.count = divide_up(length, own.period) * own.run;
        own.lane_distance = own.run;
        own.subgroup_distance = own.run * sharers.lanes;
    } else if (axis == 0) {
        own.stride = 8;
        own.period = 16 * sharers.subgroups;
        own.count = divide_up(length, own.period) * 2;
        own.lane_distance = 1;
        own.subgroup_distance = 16;
    } else {
        own.period = 8;
        own.count = divide_up(length, 8 * sharers.subgroups) * 2;
        own.lane_distance = 2;
        own.subgroup_distance = 4 * own.count;
    }
    if (length == 1) own.count = own.run = 1;
    own.is_padded = own.count * sharers.count() != length;
    return own;
}

bool Arrangement::lanes_can_meet(unsigned axis, int length) const {
    const Share own = share(axis, length);
    return (axes[axis].subgroups - 1) * own.subgroup_distance + (axes[axis].lanes - 1) * own.lane_distance < length;
}

}  // namespace kiln::detail
