#pragma once

#include "jit/tree/matrix_instruction.hpp"

#include <array>
#include <cstddef>

namespace kiln::detail {

/// What a device can do, as its driver tells. Code that needs an ability asks here, and never for the route.
struct Capabilities {
    unsigned compute_units = 1;
    /// The work-items that can shuffle and vote together.
    unsigned subgroup_size = 1;
    std::size_t max_group_size = 1;
    std::array<std::size_t, 3> max_group_extent{1, 1, 1};
    std::size_t max_shared_bytes = 0;
    std::size_t max_buffer_bytes = 0, memory_bytes = 0;
    bool has_doubles = true, has_wide_atomics = true, has_strict_math = true;
    /// A floating `atomic_add` is one instruction, and no loop that compares and exchanges.
    bool has_floating_atomics = false;
    /// Acquires and releases work between groups. OpenCL C 1.2 has none, and only an x86 CPU gives them anyway.
    bool orders_between_groups = true;
    /// A group that has started keeps running while another waits for it, and they can order their memory accesses.
    bool groups_can_cooperate = false;
    MatrixInstructions matrix_instructions = MatrixInstructions::none;
    /// Kernels work on the process's own memory, and end before their launch returns.
    bool is_in_process = false;
    /// It takes `command::SortWords`.
    bool sorts_words = false;
    /// It has `Backend::make_graph`.
    bool runs_graphs = false;
    /// A group that takes more shared memory leaves its compute unit too few others, so the algorithms take no more.
    std::size_t roomy_shared_bytes = ~std::size_t{0};
};

}  // namespace kiln::detail
