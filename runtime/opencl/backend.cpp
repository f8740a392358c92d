// A device's context, queue and memory.
#include "runtime/opencl/backend.hpp"

#include "jit/counters.hpp"

namespace kiln::detail::opencl {
namespace {

class OpenClMemory final : public Memory {
public:
    OpenClMemory(OpenClBackend& owner, MemoryHandle buffer, std::span<std::byte> write_back_to = {})
        : Memory(owner), handle(std::move(buffer)), device_(owner), queue_(owner.queue()),
          write_back_to_(write_back_to) {}

    OpenClMemory(const OpenClMemory&) = delete;
    OpenClMemory& operator=(const OpenClMemory&) = delete;

    // The driver keeps the buffer until the work that uses it has ended.
    ~OpenClMemory() override {
        if (!write_back_to_.empty()) device_.note_failure(read_status(0, write_back_to_.size(), write_back_to_.data()));
    }

    void read(std::size_t offset, std::size_t bytes, void* to) override {
        check(read_status(offset, bytes, to), "clEnqueueReadBuffer");
        device_.report_noted_failure();
    }

    void write(std::size_t offset, std::size_t bytes, const void* from) override {
        check(clEnqueueWriteBuffer(queue_, handle.get(), CL_TRUE, offset, bytes, from, 0, nullptr, nullptr),
              "clEnqueueWriteBuffer");
    }

    // OpenCL fills only with a short power of two. NVIDIA's fill also takes its length modulo 2^32, and faults at a
    // large offset. So only the start is filled, and copies spread it.
    void fill(std::size_t bytes, const void* element, std::size_t element_size) override {
        constexpr std::size_t longest_pattern = 128, longest_fill = std::size_t{1} << 30;
        const bool is_pattern = std::has_single_bit(element_size) && element_size <= longest_pattern;
        const std::size_t start = is_pattern ? std::min(bytes, longest_fill) : element_size;
        if (is_pattern)
            check(clEnqueueFillBuffer(queue_, handle.get(), element, element_size, 0, start, 0, nullptr, nullptr),
                  "clEnqueueFillBuffer");
        else write(0, element_size, element);
        for (std::size_t done = start; done < bytes; done *= 2)
            check(clEnqueueCopyBuffer(queue_, handle.get(), handle.get(), 0, done, std::min(done, bytes - done), 0,
                                      nullptr, nullptr),
                  "clEnqueueCopyBuffer");
    }

    void copy_from(std::size_t offset, const Stretch& source) override {
        const bool overlaps =
            source.memory.get() == this && offset < source.bits + source.bytes && source.bits < offset + source.bytes;
        if (overlaps) {
            const Stretch staged = detail::allocate(Device(backend), source.bytes, 1);
            staged.memory->copy_from(0, source);
            copy_from(offset, staged);
        } else {
            check(clEnqueueCopyBuffer(queue_, handle_of(source), handle.get(), source.bits, offset, source.bytes, 0,
                                      nullptr, nullptr),
                  "clEnqueueCopyBuffer");
        }
    }

    const MemoryHandle handle;

private:
    cl_int read_status(std::size_t offset, std::size_t bytes, void* to) const {
        return clEnqueueReadBuffer(queue_, handle.get(), CL_TRUE, offset, bytes, to, 0, nullptr, nullptr);
    }

    OpenClBackend& device_;
    cl_command_queue queue_;
    std::span<std::byte> write_back_to_;
};

}  // namespace

cl_mem handle_of(const Stretch& stretch) {
    return stretch.memory ? static_cast<const OpenClMemory&>(*stretch.memory).handle.get() : nullptr;
}

// Listing a device must stay cheap, so its context is made at its first use.
void OpenClBackend::connect(ContextHandle context) {
    if (is_connected_) return;
    const std::scoped_lock lock(connecting_);
    if (is_connected_) return;
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          std::bit_cast<cl_context_properties>(driver.platform), 0};
    context_ = context ? std::move(context)
                       : create<ContextHandle>("clCreateContext", clCreateContext, properties.data(), 1U,
                                               &driver.device, nullptr, nullptr);
    queue_ = create<QueueHandle>("clCreateCommandQueue", clCreateCommandQueue, context_.get(), driver.device, 0U);
    is_connected_ = true;
}

cl_context OpenClBackend::context() {
    connect();
    return context_.get();
}

cl_command_queue OpenClBackend::queue() {
    connect();
    return queue_.get();
}

MemoryHandle OpenClBackend::create_buffer(std::size_t bytes, const void* initial) {
    const bool copies = initial != nullptr && bytes != 0;
    const cl_mem_flags flags = copies ? CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    // OpenCL has no empty buffer.
    return create<MemoryHandle>("clCreateBuffer", clCreateBuffer, context(), flags, std::max(bytes, std::size_t{1}),
                                copies ? const_cast<void*>(initial) : nullptr);
}

std::shared_ptr<Memory> OpenClBackend::allocate(std::size_t bytes) { return adopt(create_buffer(bytes, nullptr)); }

std::shared_ptr<Memory> OpenClBackend::adopt(MemoryHandle buffer) {
    return std::make_shared<OpenClMemory>(*this, std::move(buffer));
}

std::shared_ptr<Memory> OpenClBackend::borrow(std::byte* data, std::size_t bytes, bool is_writable) {
    auto memory =
        std::make_shared<OpenClMemory>(*this, create_buffer(bytes, data), std::span(data, is_writable ? bytes : 0));
    counters.bytes_allocated += bytes;
    return memory;
}

void OpenClBackend::wait() {
    check(finish(), "clFinish");
    report_noted_failure();
}

void OpenClBackend::note_failure(cl_int status) noexcept {
    if (status != CL_SUCCESS) noted_failure_ = status;
}

void OpenClBackend::report_noted_failure() { check(noted_failure_.exchange(CL_SUCCESS), "earlier work on the queue"); }

}  // namespace kiln::detail::opencl
