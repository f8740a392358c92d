#pragma once

namespace kiln::detail::opencl {

/// Before the first use of one of PoCL's devices.
void prepare_pocl(unsigned major_version);

}  // namespace kiln::detail::opencl
