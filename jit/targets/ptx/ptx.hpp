#pragma once

#include "jit/targets/target.hpp"
#include "jit/tree/matrix_instruction.hpp"

namespace kiln::detail {

inline constexpr unsigned warp_size = 32;
/// Volta, the first with scoped atomics and independent progress of threads.
inline constexpr unsigned oldest_compute_capability = 70;

/// More takes CUDA's driver, and the dynamic array.
inline constexpr std::size_t max_static_shared_bytes = std::size_t{48} << 10;

/// Of 8 bytes each.
inline constexpr std::size_t ptx_max_parameters = 512;

/// By default one whose code runs on every card that kiln takes.
constexpr Target ptx_target(unsigned compute_capability = oldest_compute_capability) {
    return {.format = CodeFormat::ptx,
            .subgroup_size = warp_size,
            .architecture = compute_capability,
            .convention = {ptx_max_parameters, WordPassing::in_one_array}};
}

std::string compile_to_ptx(KernelSource kernel, const Target& target);

MatrixInstructions matrix_instructions_of(unsigned compute_capability);

}  // namespace kiln::detail
