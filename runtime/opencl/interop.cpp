#include "runtime/opencl/backend.hpp"

#include <kiln/opencl.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <map>

namespace kiln {

using namespace detail::opencl;

OpenClBackend& detail::opencl::opencl_backend_of(Device device) {
    if (auto* backend = dynamic_cast<OpenClBackend*>(&backend_of(device))) return *backend;
    throw Unsupported(fmt::format("kiln::opencl: \"{}\" is not an OpenCL device.", device.selector()));
}

detail::Stretch detail::opencl::adopt_memory(cl_mem memory, Device device, std::size_t element_size, bool is_writable) {
    OpenClBackend& backend = opencl_backend_of(device);
    auto handle = retained<MemoryHandle>("clRetainMemObject", clRetainMemObject, memory);
    const auto refuse = [](std::string_view why) {
        throw LaunchError(fmt::format("kiln::opencl::adopt: this cl_mem {}.", why));
    };
    const auto bytes = query<std::size_t>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_SIZE});
    if (query<cl_mem_object_type>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_TYPE}) != CL_MEM_OBJECT_BUFFER)
        refuse("is no buffer");
    if (query<cl_context>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_CONTEXT}) != backend.context())
        refuse("belongs to another context than the device's. Adopt that context first");
    if (bytes % element_size != 0)
        refuse(fmt::format("has {} bytes, which is no whole number of elements of {}", bytes, element_size));
    if (is_writable && (query<cl_mem_flags>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_FLAGS}) & CL_MEM_READ_ONLY) != 0)
        refuse("is read-only. Adopt it as const elements");
    return {backend.adopt(std::move(handle)), 0, bytes};
}

namespace opencl {

cl_device_id native(Device device) { return opencl_backend_of(device).driver.device; }
cl_context context(Device device) { return opencl_backend_of(device).context(); }
cl_command_queue native(const Queue& queue) { return opencl_backend_of(queue.device()).queue(); }

Device adopt(cl_context context, cl_device_id device) {
    static std::mutex mutex;
    static auto& adopted = *new std::map<std::pair<cl_context, cl_device_id>, OpenClBackend*>;
    for (detail::Backend* listed : detail::opencl_backends())
        if (static_cast<OpenClBackend*>(listed)->is(context, device)) return Device(*listed);
    const std::scoped_lock lock(mutex);
    OpenClBackend*& backend = adopted[{context, device}];
    if (backend == nullptr) {
        auto handle = retained<ContextHandle>("clRetainContext", clRetainContext, context);
        std::unique_ptr<OpenClBackend> made = make_backend(device);
        if (!made) throw Unsupported("kiln::opencl::adopt: kiln has no route to this device.");
        made->connect(std::move(handle));
        backend = made.release();
    }
    return Device(*backend);
}

}  // namespace opencl
}  // namespace kiln
