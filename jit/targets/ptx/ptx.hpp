#pragma once

#include "jit/targets/opencl_abi.hpp"
#include "jit/tree/needs.hpp"

namespace kiln::detail {

inline constexpr unsigned warp_size = 32;
/// Volta, the first with scoped atomics and independent progress of threads.
inline constexpr unsigned oldest_compute_capability = 70;

/// Of 8 bytes each.
inline constexpr std::size_t ptx_max_parameters = 512;

/// PTX for NVIDIA's OpenCL. `compute_capability` is 90 for 9.0.
std::string compile_to_ptx(KernelSource kernel, const OpenClAbi& abi, unsigned compute_capability);

}  // namespace kiln::detail
