#include "runtime/core/counters.hpp"
#include "runtime/core/devices.hpp"
#include "runtime/drivers/opencl/building.hpp"
#include "runtime/drivers/opencl/foreign_kernel.hpp"

#include <kiln/opencl.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln {

using namespace detail::opencl;

OpenClBackend& detail::opencl::opencl_backend_of(Device device) {
    expect_own_driver();
    if (auto* backend = dynamic_cast<OpenClBackend*>(&backend_of(device))) return *backend;
    throw Unsupported(
        fmt::format("kiln::opencl: \"{}\" is not an OpenCL device.{}", device.selector(),
                    device.route() == Route::cuda ? " The same GPU is one as find_device(\"ptx\")." : ""));
}

detail::MemoryRange detail::opencl::adopt_memory(cl_mem memory, Device device, std::size_t element_size,
                                                 bool is_writable) {
    OpenClBackend& backend = opencl_backend_of(device);
    const auto reference = [](cl_mem buffer) {
        return retained<MemoryHandle>("clRetainMemObject", clRetainMemObject, buffer);
    };
    const MemoryHandle checked = reference(memory);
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
    const auto flags = query<cl_mem_flags>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_FLAGS});
    if (is_writable && (flags & CL_MEM_READ_ONLY) != 0) refuse("is read-only. Adopt it as const elements");
    if ((flags & CL_MEM_WRITE_ONLY) != 0) refuse("is write-only, and kiln's kernels may read their outputs");
    if (query<std::uintptr_t>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_HOST_PTR}) % array_alignment != 0)
        refuse(fmt::format("lies at an address of the host's that is no multiple of {}", array_alignment));
    // A sub-buffer becomes a slice of its parent, so that kiln sees what it overlaps.
    auto* parent = query<cl_mem>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_ASSOCIATED_MEMOBJECT});
    return {backend.adopt(reference(parent != nullptr ? parent : memory)),
            query<std::size_t>(clGetMemObjectInfo, memory, cl_uint{CL_MEM_OFFSET}), bytes};
}

opencl::Region detail::opencl::region_of(const MemoryRange& range) {
    OpenClBackend& backend = opencl_backend_of(device_of(range));
    if (range.memory && range.memory->is_borrowed)
        throw LaunchError("kiln::opencl::native: a borrowed span has no cl_mem of its own. Copy it into a Buffer.");
    expect_current(range, Purpose::reads);
    backend.expose(range.memory);
    return {handle_of(range), range.bits, range.bytes};
}

namespace opencl {
namespace {

OpenClBackend& backend_in(cl_context context, cl_device_id device, QueueHandle queue) {
    detail::expect_own_driver();
    static std::mutex mutex;
    static auto& adopted = *new std::vector<detail::Backend*>;
    const std::scoped_lock lock(mutex);
    std::vector<detail::Backend*> known = detail::survey_opencl().backends;
    known.insert(known.end(), adopted.begin(), adopted.end());
    for (detail::Backend* each : known)
        if (auto& backend = static_cast<OpenClBackend&>(*each);
            backend.is_in(context) && backend.driver.device == device)
            return backend;

    auto handle = retained<ContextHandle>("clRetainContext", clRetainContext, context);
    auto made = make_backends(device);
    made.front()->connect(std::move(handle), std::move(queue));
    return static_cast<OpenClBackend&>(*adopted.emplace_back(made.front().release()));
}

}  // namespace

cl_device_id native(Device device) { return opencl_backend_of(device).driver.device; }

cl_context context(Device device) { return opencl_backend_of(device).context(); }

cl_command_queue native(const Queue& queue) {
    opencl_backend_of(queue.device());
    return static_cast<OpenClQueue&>(state_of(queue)).handle.get();
}

cl_event native(const Event& event) {
    if (const auto* queued = dynamic_cast<const detail::QueuedEvent*>(&state_of(event)))
        if (const auto* own = dynamic_cast<const OpenClMarker*>(queued->last.get())) return own->handle.get();
    throw Unsupported("kiln::opencl: this event is not from an OpenCL device.");
}

KernelHandles native(const Kernel<void>& kernel, std::optional<Device> device, std::optional<Range> group) {
    cl_kernel handle = nullptr;
    if (const auto* traced = dynamic_cast<const detail::TracedKernel*>(&kept_by(kernel)))
        handle = kernel_of(
            *traced->version_for(opencl_backend_of(Device(traced->backend_or_default(device))), group).program);
    else handle = static_cast<const ForeignKernel&>(kept_by(kernel)).handle();
    return {handle, query<cl_program>(clGetKernelInfo, handle, cl_uint{CL_KERNEL_PROGRAM}),
            query<cl_context>(clGetKernelInfo, handle, cl_uint{CL_KERNEL_CONTEXT}),
            query<cl_uint>(clGetKernelInfo, handle, cl_uint{CL_KERNEL_REFERENCE_COUNT})};
}

Device adopt(cl_context context, cl_device_id device) { return Device(backend_in(context, device, nullptr)); }

Queue adopt(cl_command_queue queue) {
    const auto reference = [&] { return retained<QueueHandle>("clRetainCommandQueue", clRetainCommandQueue, queue); };
    QueueHandle handle = reference();
    if ((query<cl_bitfield>(clGetCommandQueueInfo, queue, cl_uint{CL_QUEUE_PROPERTIES}) &
         CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
        throw Unsupported("kiln::opencl::adopt: this queue runs out of order, and kiln needs one that runs in order.");
    OpenClBackend& backend =
        backend_in(query<cl_context>(clGetCommandQueueInfo, queue, cl_uint{CL_QUEUE_CONTEXT}),
                   query<cl_device_id>(clGetCommandQueueInfo, queue, cl_uint{CL_QUEUE_DEVICE}), reference());
    return Queue(backend.add_queue(std::move(handle)));
}

Event adopt(cl_event event) {
    const auto shared = std::make_shared<OpenClMarker>(retained<EventHandle>("clRetainEvent", clRetainEvent, event));
    // A user event has no queue. Any other must have been flushed before another queue waits for it.
    if (auto* queue = query<cl_command_queue>(clGetEventInfo, event, cl_uint{CL_EVENT_COMMAND_QUEUE}))
        check(clFlush(queue), "clFlush");
    return Event(std::make_shared<detail::QueuedEvent>(nullptr, shared, shared));
}

Kernel<void> adopt(cl_kernel kernel, Device device) {
    OpenClBackend& backend = opencl_backend_of(device);
    auto handle = retained<KernelHandle>("clRetainKernel", clRetainKernel, kernel);
    if (query<cl_context>(clGetKernelInfo, kernel, cl_uint{CL_KERNEL_CONTEXT}) != backend.context())
        throw LaunchError("kiln::opencl::adopt: this cl_kernel belongs to another context than the device's. Adopt "
                          "that context first.");
    return Kernel<void>(std::make_shared<ForeignKernel>(backend, std::move(handle)));
}

Kernel<void> build(const std::string& code, const std::string& name, Device device, const std::string& options) try {
    constexpr std::string_view spirv_magic = "\x03\x02\x23\x07";
    OpenClBackend& backend = opencl_backend_of(device);
    const detail::profile::Interval interval("compile", name);
    KernelHandle kernel = build_kernel(backend, code.starts_with(spirv_magic) ? Form::spirv : Form::source, code, name,
                                       "-cl-kernel-arg-info " + options);
    ++detail::counters.compiles;
    return Kernel<void>(std::make_shared<ForeignKernel>(backend, std::move(kernel)));
} catch (const BuildError& error) {
    throw BuildError(fmt::format("kiln: cannot build {} for \"{}\": {}", name, device.name(), error.what()));
}

Kernel<void> build_file(const std::string& path, const std::string& name, Device device, const std::string& options) {
    std::string code;
    try {
        code = detail::read_file(path);
    } catch (const Error& error) {
        throw Error(fmt::format("kiln::opencl::build_file: cannot read \"{}\": {}.", path, error.what()));
    }
    return build(code, name, device, options);
}

}  // namespace opencl
}  // namespace kiln
