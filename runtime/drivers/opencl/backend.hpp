#pragma once

#include "runtime/drivers/opencl/memory.hpp"

#include <atomic>
#include <map>
#include <mutex>

namespace kiln::detail::opencl {

/// What only the OpenCL routes need to know of a device.
struct Driver {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    Target target;
    /// A short read takes 3 µs less if it goes through pinned memory.
    bool reads_sooner_when_pinned = false;
    /// It may compile a kernel on a thread of its own, once that is launched.
    bool compiles_at_launch = true;
    /// It keeps what it has built on disk itself.
    bool has_own_cache = false;
    /// Its version, if it is PoCL.
    std::optional<unsigned> pocl;
    decltype(&clCreateProgramWithIL) create_program_with_il = nullptr;
};

class OpenClBackend final : public QueuedBackend {
public:
    OpenClBackend(DeviceInfo description, const Capabilities& abilities, Driver found)
        : QueuedBackend(std::move(description), abilities, found.reads_sooner_when_pinned), driver(found) {}

    std::shared_ptr<Memory> allocate(std::size_t bytes, Placement placement) override;
    std::shared_ptr<Memory> allocate_copy(std::span<const std::byte> bytes) override;
    const Target* target() const override { return &driver.target; }
    std::unique_ptr<Program> load(KernelSource kernel, const Code& code) override;
    std::shared_ptr<QueueState> make_queue() override { return add_queue(nullptr); }
    Queues& queues() override;

    /// Makes what it is not given. Only the first call counts.
    void connect(ContextHandle context = {}, QueueHandle queue = {});
    bool is_in(cl_context context) const { return is_connected_ && context_.get() == context; }
    cl_context context();
    /// Without a queue of the caller's, it makes its own.
    std::shared_ptr<QueueState> add_queue(QueueHandle queue);
    /// `initial` may be null.
    MemoryHandle create_buffer(std::size_t bytes, const void* initial, cl_mem_flags flags = 0);
    /// A buffer that was adopted or exposed before gives the same `Memory`, so that overlaps are seen.
    std::shared_ptr<Memory> adopt(MemoryHandle buffer);
    void expose(const std::shared_ptr<Memory>& memory);
    /// The driver frees a buffer only when the work on it has ended.
    void note_release(std::size_t bytes) { released_bytes_.fetch_add(bytes, std::memory_order_relaxed); }

    const Driver driver;

private:
    /// Returns the first that is known with its handle.
    std::shared_ptr<Memory> remember(std::shared_ptr<Memory> memory);

    std::mutex mutex_;
    std::atomic<bool> is_connected_;
    std::atomic<std::size_t> released_bytes_;
    ContextHandle context_;
    Queues queues_{*this, driver.compiles_at_launch};
    std::map<cl_mem, std::weak_ptr<Memory>> known_outside_;
    std::size_t next_sweep_ = 0;
};

/// One for each route to the device, the best first. Throws `Unsupported` if there is none.
std::vector<std::unique_ptr<OpenClBackend>> make_backends(cl_device_id device);
/// Throws `Unsupported` for another kind of device.
OpenClBackend& opencl_backend_of(Device device);

}  // namespace kiln::detail::opencl
