#pragma once

namespace kiln::detail::opencl {

/// PoCL runs `ld` on each kernel for a CPU. Without it, version 7 skips the launch in silence, and version 3 aborts.
bool can_pocl_link();
bool is_pocl_unreliable(unsigned major_version);

/// Before the first use of one of PoCL's devices.
void prepare_pocl(unsigned major_version);

}  // namespace kiln::detail::opencl
