// From code to a driver's kernel, and what the driver says of one.
#pragma once

#include "runtime/drivers/opencl/backend.hpp"

namespace kiln::detail::opencl {

enum class Form : std::uint8_t { source, spirv, binary };

/// Throws a `BuildError` with the driver's log.
KernelHandle build_kernel(OpenClBackend& backend, Form form, const std::string& code, const std::string& name,
                          const std::string& options);

WorkGroupInfo group_info_of(cl_kernel kernel, cl_device_id device, bool may_be_built_in = false);

/// Of a program from `OpenClBackend::load`.
cl_kernel kernel_of(const Program& program);

}  // namespace kiln::detail::opencl
