#pragma once

#include "jit/lower/target_lowering.hpp"

namespace kiln::detail {

/// The parameters of the function that runs one subgroup. It returns 0, or where to resume after a barrier.
enum SubgroupParameter : std::uint8_t {
    words,
    shared_memory,
    frame,
    group_x,
    group_y,
    group_z,
    subgroup,
    live_lanes,
    resume_at
};

/// A call of this function marks a barrier, until `make_resumable` replaces it.
inline constexpr const char* barrier_marker = "kiln.barrier";

enum class Occupancy : std::uint8_t { all_lanes, live_lanes };

/// Adds a function that runs one subgroup of the kernel, a work-item in each lane.
llvm::Function& lower_subgroup(llvm::Module& module, const KernelSource& kernel, const Divergence& divergence,
                               unsigned lanes, Occupancy occupancy);

}  // namespace kiln::detail
