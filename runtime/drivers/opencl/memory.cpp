#include "runtime/drivers/opencl/memory.hpp"

#include "runtime/drivers/opencl/backend.hpp"

namespace kiln::detail::opencl {
namespace {

class OpenClMemory final : public QueuedMemory {
public:
    OpenClMemory(OpenClBackend& owner, MemoryHandle buffer, std::size_t bytes)
        : QueuedMemory(owner, bytes), handle(std::move(buffer)), device_(owner) {}

    OpenClMemory(const OpenClMemory&) = delete;
    OpenClMemory& operator=(const OpenClMemory&) = delete;
    ~OpenClMemory() override { device_.note_release(size); }

    void transfer_to_host(std::size_t offset, std::size_t bytes, void* to, Waits waits) override {
        issue("read", "clEnqueueReadBuffer", {use(offset, bytes, false)}, waits,
              [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
                  return clEnqueueReadBuffer(queue, handle.get(), blocks, offset, bytes, to, 0, nullptr, event);
              });
    }

    void write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) override {
        issue("write", "clEnqueueWriteBuffer", {use(offset, bytes, true)}, waits,
              [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
                  return clEnqueueWriteBuffer(queue, handle.get(), blocks, offset, bytes, from, 0, nullptr, event);
              });
    }

    void write_snapshot(std::size_t offset, std::size_t bytes, const void* from) override {
        copy_from(offset, {device_.allocate_copy({static_cast<const std::byte*>(from), bytes}), 0, bytes});
    }

    // OpenCL fills only with a short power of two. NVIDIA's fill also takes its length modulo 2^32, and faults at a
    // large offset.
    std::size_t fill_start(std::size_t bytes, const void* element, std::size_t element_size) override {
        constexpr std::size_t longest_pattern = 128, longest_fill = std::size_t{1} << 30;
        const bool is_pattern = std::has_single_bit(element_size) && element_size <= longest_pattern;
        const std::size_t start = is_pattern ? std::min(bytes, longest_fill) : element_size;
        if (is_pattern)
            issue("fill", "clEnqueueFillBuffer", {use(0, start, true)}, Waits::no,
                  [&](cl_command_queue queue, cl_bool, cl_event* event) {
                      return clEnqueueFillBuffer(queue, handle.get(), element, element_size, 0, start, 0, nullptr,
                                                 event);
                  });
        else write(0, element_size, element, Waits::yes);
        return start;
    }

    const MemoryHandle handle;

private:
    std::byte* map_whole(bool writes) override {
        void* address = nullptr;
        const auto enqueue = [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
            cl_int status = CL_SUCCESS;
            address = clEnqueueMapBuffer(queue, handle.get(), blocks, writes ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ,
                                         0, size, 0, nullptr, event, &status);
            return status;
        };
        try {
            issue("map", "clEnqueueMapBuffer", {use(0, size, writes)}, Waits::yes, enqueue);
            device_.report_noted_failure();
        } catch (const Error&) {
            if (address != nullptr) unmap_whole(address, writes);
            throw;
        }
        return static_cast<std::byte*>(address);
    }

    void unmap_whole(void* address, bool writes) noexcept override {
        device_.note_failure_of([&] {
            issue("unmap", "clEnqueueUnmapMemObject", {use(0, size, writes)}, Waits::no,
                  [&](cl_command_queue queue, cl_bool, cl_event* event) {
                      return clEnqueueUnmapMemObject(queue, handle.get(), address, 0, nullptr, event);
                  });
        });
    }

    void issue(const char* name, const char* call, std::initializer_list<Use> uses, Waits waits,
               decltype(OpenClCall::enqueue) enqueue) {
        opencl::issue(device_.queues(), {"copy", name, call, uses, waits, enqueue});
    }

    void transfer_from(QueuedMemory& source, std::size_t from, std::size_t to, std::size_t bytes) override {
        issue("copy", "clEnqueueCopyBuffer", {source.use(from, bytes, false), use(to, bytes, true)}, Waits::no,
              [&](cl_command_queue queue, cl_bool, cl_event* event) {
                  return clEnqueueCopyBuffer(queue, static_cast<OpenClMemory&>(source).handle.get(), handle.get(), from,
                                             to, bytes, 0, nullptr, event);
              });
    }

    OpenClBackend& device_;
};

}  // namespace

std::shared_ptr<Memory> memory_for(OpenClBackend& device, MemoryHandle buffer, std::size_t bytes) {
    return std::make_shared<OpenClMemory>(device, std::move(buffer), bytes);
}

cl_mem handle_of(const MemoryRange& range) {
    return range.memory ? static_cast<const OpenClMemory&>(*range.memory).handle.get() : nullptr;
}

}  // namespace kiln::detail::opencl
