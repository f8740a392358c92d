// A device's context and memory.
#include "runtime/opencl/backend.hpp"

#include "jit/counters.hpp"

#include <kiln/tree/error.hpp>

namespace kiln::detail::opencl {
namespace {

class OpenClMemory final : public Memory {
public:
    OpenClMemory(OpenClBackend& owner, MemoryHandle buffer, std::span<std::byte> write_back_to = {})
        : Memory(owner), handle(std::move(buffer)), device_(owner), write_back_to_(write_back_to) {}

    OpenClMemory(const OpenClMemory&) = delete;
    OpenClMemory& operator=(const OpenClMemory&) = delete;

    // The driver keeps the buffer until the work that uses it has ended.
    ~OpenClMemory() override {
        if (!write_back_to_.empty())
            device_.note_failure_of([&] { read(0, write_back_to_.size(), write_back_to_.data(), Waits::yes); });
    }

    void read(std::size_t offset, std::size_t bytes, void* to, Waits waits) override {
        const auto start = [&](void* pinned) { read(offset, bytes, pinned, Waits::no); };
        if (waits == Waits::yes && device_.landing.read(to, bytes, start)) return;
        submit("read", "clEnqueueReadBuffer", {use(offset, bytes, false)}, waits,
               [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
                   return clEnqueueReadBuffer(queue, handle.get(), blocks, offset, bytes, to, 0, nullptr, event);
               });
        if (waits == Waits::yes) device_.report_noted_failure();
    }

    void write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) override {
        submit("write", "clEnqueueWriteBuffer", {use(offset, bytes, true)}, waits,
               [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
                   return clEnqueueWriteBuffer(queue, handle.get(), blocks, offset, bytes, from, 0, nullptr, event);
               });
    }

    // OpenCL fills only with a short power of two. NVIDIA's fill also takes its length modulo 2^32, and faults at a
    // large offset. So only the start is filled, and copies spread it.
    void fill(std::size_t bytes, const void* element, std::size_t element_size) override {
        constexpr std::size_t longest_pattern = 128, longest_fill = std::size_t{1} << 30;
        const bool is_pattern = std::has_single_bit(element_size) && element_size <= longest_pattern;
        const std::size_t start = is_pattern ? std::min(bytes, longest_fill) : element_size;
        if (is_pattern)
            submit("fill", "clEnqueueFillBuffer", {use(0, start, true)}, Waits::no,
                   [&](cl_command_queue queue, cl_bool, cl_event* event) {
                       return clEnqueueFillBuffer(queue, handle.get(), element, element_size, 0, start, 0, nullptr,
                                                  event);
                   });
        else write(0, element_size, element, Waits::yes);
        for (std::size_t done = start; done < bytes; done *= 2) copy(*this, 0, done, std::min(done, bytes - done));
    }

    void copy_from(std::size_t offset, const Stretch& source) override {
        const bool overlaps =
            source.memory.get() == this && offset < source.bits + source.bytes && source.bits < offset + source.bytes;
        if (overlaps) {
            const Stretch staged = detail::allocate(Device(backend), source.bytes, 1);
            staged.memory->copy_from(0, source);
            copy_from(offset, staged);
        } else {
            copy(static_cast<OpenClMemory&>(*source.memory), source.bits, offset, source.bytes);
        }
    }

    void* map(std::size_t offset, std::size_t bytes, bool writes) override {
        void* address = nullptr;
        const auto enqueue = [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
            cl_int status = CL_SUCCESS;
            address = clEnqueueMapBuffer(queue, handle.get(), blocks, writes ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ,
                                         offset, bytes, 0, nullptr, event, &status);
            return status;
        };
        try {
            submit("map", "clEnqueueMapBuffer", {use(offset, bytes, writes)}, Waits::yes, enqueue);
            device_.report_noted_failure();
        } catch (const Error&) {
            if (address != nullptr) unmap(offset, bytes, address);
            throw;
        }
        return address;
    }

    void unmap(std::size_t offset, std::size_t bytes, void* address) noexcept override {
        device_.note_failure_of([&] {
            submit("unmap", "clEnqueueUnmapMemObject", {use(offset, bytes, true)}, Waits::no,
                   [&](cl_command_queue queue, cl_bool, cl_event* event) {
                       return clEnqueueUnmapMemObject(queue, handle.get(), address, 0, nullptr, event);
                   });
        });
    }

    Use use(std::size_t offset, std::size_t bytes, bool writes) { return {&history_, offset, offset + bytes, writes}; }

    const MemoryHandle handle;

private:
    void submit(const char* name, const char* call, std::initializer_list<Use> uses, Waits waits,
                decltype(Command::enqueue) enqueue) {
        device_.queues().submit({"copy", name, call, uses, waits, enqueue});
    }

    void copy(OpenClMemory& source, std::size_t from, std::size_t to, std::size_t bytes) {
        submit("copy", "clEnqueueCopyBuffer", {source.use(from, bytes, false), use(to, bytes, true)}, Waits::no,
               [&](cl_command_queue queue, cl_bool, cl_event* event) {
                   return clEnqueueCopyBuffer(queue, source.handle.get(), handle.get(), from, to, bytes, 0, nullptr,
                                              event);
               });
    }

    OpenClBackend& device_;
    std::span<std::byte> write_back_to_;
    History history_;
};

}  // namespace

cl_mem handle_of(const Stretch& stretch) {
    return stretch.memory ? static_cast<const OpenClMemory&>(*stretch.memory).handle.get() : nullptr;
}

Use use_of(const Stretch& stretch, bool writes) {
    return static_cast<OpenClMemory&>(*stretch.memory).use(stretch.bits, stretch.bytes, writes);
}

// Listing a device must stay cheap, so its context is made at its first use.
void OpenClBackend::connect(ContextHandle context, QueueHandle queue) {
    if (is_connected_) return;
    const std::scoped_lock lock(mutex_);
    if (is_connected_) return;
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          std::bit_cast<cl_context_properties>(driver.platform), 0};
    context_ = context ? std::move(context)
                       : create<ContextHandle>("clCreateContext", clCreateContext, properties.data(), 1U,
                                               &driver.device, nullptr, nullptr);
    queues_ = std::make_unique<Queues>(*this, context_.get(), std::move(queue));
    is_connected_ = true;
}

cl_context OpenClBackend::context() {
    connect();
    return context_.get();
}

Queues& OpenClBackend::queues() {
    connect();
    return *queues_;
}

MemoryHandle OpenClBackend::create_buffer(std::size_t bytes, const void* initial, cl_mem_flags flags) {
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
        queues().current().make_room();
    }
    return ask();
}

std::shared_ptr<Memory> OpenClBackend::allocate(std::size_t bytes, Placement placement) {
    return std::make_shared<OpenClMemory>(
        *this, create_buffer(bytes, nullptr, placement == Placement::pinned ? CL_MEM_ALLOC_HOST_PTR : 0));
}

std::shared_ptr<Memory> OpenClBackend::adopt(MemoryHandle buffer) {
    return remember(std::make_shared<OpenClMemory>(*this, std::move(buffer)));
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

std::shared_ptr<Memory> OpenClBackend::borrow(std::byte* data, std::size_t bytes, bool is_writable) {
    auto memory =
        std::make_shared<OpenClMemory>(*this, create_buffer(bytes, data), std::span(data, is_writable ? bytes : 0));
    counters.bytes_allocated += bytes;
    return memory;
}

void OpenClBackend::note_failure_of(FunctionRef<void()> action) noexcept try { action(); } catch (...) {
    const std::scoped_lock lock(mutex_);
    noted_failure_ = std::current_exception();
}

void OpenClBackend::report_noted_failure() {
    const std::scoped_lock lock(mutex_);
    if (noted_failure_) std::rethrow_exception(std::exchange(noted_failure_, nullptr));
}

}  // namespace kiln::detail::opencl
