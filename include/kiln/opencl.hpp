// kiln's objects as OpenCL's, and back. Link OpenCL::OpenCL to use it.
//
// `adopt` takes a reference of its own, so the caller releases theirs as usual. `native` gives none: retain a handle
// to keep it longer than the kiln object. On a device that is not OpenCL's, each throws `Unsupported`.
#pragma once

#include <kiln/runtime/span.hpp>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

namespace kiln {
namespace detail::opencl {

Stretch adopt_memory(cl_mem memory, Device device, std::size_t element_size, bool is_writable);

}  // namespace detail::opencl

namespace opencl {

cl_device_id native(Device device);
cl_context context(Device device);
cl_command_queue native(const Queue& queue);

/// The device within the caller's context. Like every device it lives until the process ends, and so does the context.
Device adopt(cl_context context, cl_device_id device);

/// The memory must belong to the device's context.
template <KernelElement T>
Span<T> adopt(cl_mem memory, Device device) {
    return detail::Storage::view<T>(detail::opencl::adopt_memory(memory, device, sizeof(T), !std::is_const_v<T>));
}

}  // namespace opencl
}  // namespace kiln
