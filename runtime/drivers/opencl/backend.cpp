// A device's context, and the making of its buffers.
#include "runtime/drivers/opencl/backend.hpp"

#include "runtime/core/floating_point.hpp"
#include "runtime/drivers/opencl/pocl.hpp"

namespace kiln::detail::opencl {

void OpenClBackend::connect(ContextHandle context, QueueHandle queue) {
    expect_own_driver();
    if (is_connected_) return;
    const std::scoped_lock lock(mutex_);
    if (is_connected_) return;
    const DefaultFloatingPoint mode;
    if (driver.pocl) prepare_pocl(*driver.pocl);
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          std::bit_cast<cl_context_properties>(driver.platform), 0};
    context_ = context ? std::move(context)
                       : create<ContextHandle>("clCreateContext", clCreateContext, properties.data(), 1U,
                                               &driver.device, nullptr, nullptr);
    // Keeping times can slow a driver's launches, so the default queue does it only for a profile.
    if (!queue)
        queue = create<QueueHandle>("clCreateCommandQueue", clCreateCommandQueue, context_.get(), driver.device,
                                    cl_command_queue_properties{profile::is_on() ? CL_QUEUE_PROFILING_ENABLE : 0U});
    queues_.start_with(std::make_shared<OpenClQueue>(*this, queues_, std::move(queue)));
    is_connected_ = true;
}

cl_context OpenClBackend::context() {
    connect();
    return context_.get();
}

Queues& OpenClBackend::queues() {
    connect();
    return queues_;
}

std::shared_ptr<QueueState> OpenClBackend::add_queue(QueueHandle queue) {
    if (auto usual = default_queue(); queue == static_cast<OpenClQueue&>(*usual).handle) return usual;
    if (!queue)
        queue = create<QueueHandle>("clCreateCommandQueue", clCreateCommandQueue, context_.get(), driver.device,
                                    cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
    auto added = std::make_shared<OpenClQueue>(*this, queues_, std::move(queue));
    queues_.track_with(*added);
    return added;
}

MemoryHandle OpenClBackend::create_buffer(std::size_t bytes, const void* initial, cl_mem_flags flags) {
    constexpr std::size_t released_between_checkpoints = std::size_t{8} << 20;
    if (released_bytes_.load(std::memory_order_relaxed) > released_between_checkpoints) {
        released_bytes_ = 0;
        queues().current()->pass_checkpoint();
    }
    const bool copies = initial != nullptr && bytes != 0;
    flags |= copies ? CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    const auto ask = [&] {
        // OpenCL has no empty buffer.
        return create<MemoryHandle>("clCreateBuffer", clCreateBuffer, context(), flags, std::max(bytes, std::size_t{1}),
                                    copies ? const_cast<void*>(initial) : nullptr);
    };
    try {
        return ask();
    } catch (const OutOfMemory&) {
        queues().current()->make_room();
    }
    return ask();
}

std::shared_ptr<Memory> OpenClBackend::allocate(std::size_t bytes, Placement placement) {
    return memory_for(*this, create_buffer(bytes, nullptr, placement == Placement::pinned ? CL_MEM_ALLOC_HOST_PTR : 0),
                      bytes);
}

std::shared_ptr<Memory> OpenClBackend::allocate_copy(std::span<const std::byte> bytes) {
    return memory_for(*this, create_buffer(bytes.size(), bytes.data()), bytes.size());
}

std::shared_ptr<Memory> OpenClBackend::adopt(MemoryHandle buffer) {
    const auto bytes = query<std::size_t>(clGetMemObjectInfo, buffer.get(), cl_uint{CL_MEM_SIZE});
    return remember(memory_for(*this, std::move(buffer), bytes));
}

void OpenClBackend::expose(const std::shared_ptr<Memory>& memory) {
    if (memory) remember(memory);
}

std::shared_ptr<Memory> OpenClBackend::remember(std::shared_ptr<Memory> memory) {
    const std::scoped_lock lock(mutex_);
    if (known_outside_.size() >= next_sweep_) {
        std::erase_if(known_outside_, [](const auto& each) { return each.second.expired(); });
        next_sweep_ = 2 * known_outside_.size() + 1;
    }
    std::weak_ptr<Memory>& known = known_outside_[handle_of({memory})];
    if (std::shared_ptr<Memory> first = known.lock()) return first;
    known = memory;
    return memory;
}

}  // namespace kiln::detail::opencl
