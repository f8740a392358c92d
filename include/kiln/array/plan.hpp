#pragma once

#include <kiln/runtime/queue.hpp>
#include <kiln/tree/options.hpp>

#include <optional>

namespace kiln {

/// How an algorithm is laid out on a device. A size of 0 takes kiln's choice for that device and element size.
struct Plan {
    /// The work-items in a group. Any number works, and a multiple of the subgroup's size is fast.
    std::size_t group_size = 0;
    /// The elements that a work-item holds at a time, at most 256.
    std::size_t items_per_work_item = 0;
    /// Makes a floating scan give the same bits at each run, for a second pass over the input. A reduce always does.
    bool deterministic = false;
    /// How the kernel is compiled.
    Options options = {};
    /// Where to run, instead of the default queue of the buffers' device.
    std::optional<Queue> queue = {};
    /// Makes a floating sum exact, and rounds it once. Its bits then depend on the elements alone: not on their order,
    /// the device, the rest of the plan or the number of ranks.
    bool reproducible = false;
};

}  // namespace kiln
