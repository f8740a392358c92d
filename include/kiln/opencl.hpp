// kiln's objects as OpenCL's, and back. To call OpenCL yourself, link OpenCL::OpenCL.
//
// `adopt` takes a reference of its own, so the caller releases theirs as usual. `native` gives none: retain a handle
// to keep it longer than the kiln object. On a device that is not OpenCL's, each throws `Unsupported`.
#pragma once

#include <kiln/runtime/kernel.hpp>
#include <kiln/runtime/queue.hpp>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

namespace kiln {
namespace opencl {

/// Where the elements of a buffer or a span lie, in bytes.
struct Region {
    /// The buffer that holds them.
    cl_mem memory;
    /// In bytes, within that buffer.
    std::size_t offset, bytes;
};

/// OpenCL's objects behind a `Kernel`.
struct KernelHandles {
    /// The kernel itself.
    cl_kernel kernel;
    /// The program that it is part of.
    cl_program program;
    /// The context that it was built in.
    cl_context context;
    /// OpenCL's count of references to the kernel.
    unsigned reference_count;
};

}  // namespace opencl

namespace detail::opencl {

MemoryRange adopt_memory(cl_mem memory, Device device, std::size_t element_size, bool is_writable);
kiln::opencl::Region region_of(const MemoryRange& range);

}  // namespace detail::opencl

namespace opencl {

/// OpenCL's handle for kiln's object.
cl_device_id native(Device device);
/// The context in which kiln uses the device.
cl_context context(Device device);
cl_command_queue native(const Queue& queue);
/// That of its last command.
cl_event native(const Event& event);
/// The arguments are those of `Kernel::info`. A traced kernel's parameters are kiln's own, and not those of its lambda.
KernelHandles native(const Kernel<void>& kernel, std::optional<Device> device = {}, std::optional<Range> group = {});

template <BufferOrSpan Array>
Region native(const Array& array) {
    return detail::opencl::region_of(detail::Storage::of(array));
}

/// The device within the caller's context. Like every device it lives until the process ends, and so does the context.
Device adopt(cl_context context, cl_device_id device);
/// The queue must run in order. If its context is new to kiln, it becomes its device's default queue, and lives as
/// long.
Queue adopt(cl_command_queue queue);
Event adopt(cl_event event);
/// It must belong to the device's context.
Kernel<void> adopt(cl_kernel kernel, Device device);

/// It must belong to the device's context.
template <KernelElement T>
Span<T> adopt(cl_mem memory, Device device) {
    return detail::Storage::view<T>(detail::opencl::adopt_memory(memory, device, sizeof(T), !std::is_const_v<T>));
}

/// The kernel of this name in `code`, which is OpenCL C or a SPIR-V module. A `BuildError` has the driver's log.
Kernel<void> build(const std::string& code, const std::string& name, Device device, const std::string& options = {});
/// As `build`, with the code in a file.
Kernel<void> build_file(const std::string& path, const std::string& name, Device device,
                        const std::string& options = {});

}  // namespace opencl
}  // namespace kiln
