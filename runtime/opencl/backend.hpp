#pragma once

#include "runtime/backend.hpp"
#include "runtime/opencl/api.hpp"

#include <atomic>
#include <mutex>

namespace kiln::detail::opencl {

/// What only the OpenCL routes need to know of a device.
struct Driver {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    std::size_t max_parameters = 0;
    unsigned compute_capability = 0;  ///< NVIDIA's: 90 for 9.0.
    bool rounds_division_exactly = false;
    decltype(&clCreateProgramWithIL) create_program_with_il = nullptr;
};

class OpenClBackend final : public Backend {
public:
    OpenClBackend(DeviceInfo description, Driver found) : Backend(std::move(description)), driver(found) {}

    std::shared_ptr<Memory> allocate(std::size_t bytes) override;
    std::shared_ptr<Memory> borrow(std::byte* data, std::size_t bytes, bool is_writable) override;
    std::unique_ptr<Program> build(KernelSource kernel) override;
    void wait() override;

    /// As `wait`, but it returns its status.
    cl_int finish() noexcept { return is_connected_ ? clFinish(queue_.get()) : CL_SUCCESS; }
    /// Makes the queue, and without a context one of its own. Only the first call counts.
    void connect(ContextHandle context = {});
    bool is(cl_context context, cl_device_id device) const {
        return is_connected_ && context_.get() == context && driver.device == device;
    }
    cl_context context();
    cl_command_queue queue();
    /// `initial` may be null.
    MemoryHandle create_buffer(std::size_t bytes, const void* initial);
    std::shared_ptr<Memory> adopt(MemoryHandle buffer);
    /// A destructor cannot throw, so its failure is thrown by the next wait or read.
    void note_failure(cl_int status) noexcept;
    void report_noted_failure();

    const Driver driver;

private:
    std::mutex connecting_;
    std::atomic<bool> is_connected_;
    std::atomic<cl_int> noted_failure_;
    ContextHandle context_;
    QueueHandle queue_;
};

/// Null if kiln has no route to the device.
std::unique_ptr<OpenClBackend> make_backend(cl_device_id device);
/// Throws `Unsupported` for another kind of device.
OpenClBackend& opencl_backend_of(Device device);

/// Null for a `Buffer` that has no memory.
cl_mem handle_of(const Stretch& stretch);

}  // namespace kiln::detail::opencl
