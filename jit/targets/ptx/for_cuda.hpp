// What PTX needs beyond LLVM's output in order to use all that CUDA's driver offers.
#pragma once

#include "jit/tree/needs.hpp"

namespace kiln::detail {

/// The array that holds what a launch asks for: a large kernel's own shared arrays, and then those of its arguments.
inline constexpr const char* dynamic_shared_name = "kiln_dynamic_shared";

/// Of the kernel's own arrays.
std::size_t dynamic_shared_bytes(const Needs& needs);

/// OpenCL's driver gives an argument its shared memory, and CUDA's does not. So that one PTX serves both, this makes
/// each such parameter an offset into the dynamic array.
std::string with_dynamic_shared_arguments(std::string ptx, std::span<const Type> arguments);

/// With the newest target that is known and that a card of this compute capability runs. LLVM may know none so new.
std::string with_target(std::string ptx, unsigned compute_capability);

/// With the target that has the instructions of squads, which no later card runs.
std::string for_hopper_alone(std::string ptx);

inline constexpr const char* tensor_maps_name = "kiln_tensor_maps";
inline constexpr std::size_t tensor_map_bytes = 128;
/// Adds a parameter, with the driver's description of each of the kernel's `boxed_matrices`.
std::string with_tensor_maps(std::string ptx, std::size_t count);

/// The kernel as a link of a chain. With `overlaps`, for compute capability 9.0 or later, it may be started before the
/// kernel before it has ended. It gets a last parameter: 0, or the address of a `std::int64_t`, and it does nothing
/// unless that is positive. 1 is added to the address if the kernel before it writes there.
std::string as_link_of_chain(std::string ptx, bool overlaps);

}  // namespace kiln::detail
