// What each route gives the runtime.
#pragma once

#include "jit/targets/target.hpp"
#include "runtime/core/device_log.hpp"
#include "runtime/core/owners.hpp"

#include <kiln/runtime/kernel_info.hpp>
#include <kiln/tree/error.hpp>

#include <list>

namespace kiln::detail {

class QueueState;

/// The kind of machine that algorithms shape themselves for.
enum class Architecture : std::uint8_t { simd_cpu, opencl_cpu, gpu };

struct DeviceInfo {
    Route route = Route::host;
    std::string name, vendor, driver;
    Architecture architecture = Architecture::simd_cpu;
    bool is_gpu = false;
    unsigned compute_units = 1, subgroup_size = 1;
    std::size_t max_group_size = 1;
    std::array<std::size_t, 3> max_group_extent{1, 1, 1};
    std::size_t max_shared_bytes = 0;
    std::size_t max_buffer_bytes = 0, memory_bytes = 0;
    bool has_doubles = true, has_wide_atomics = true, has_strict_math = true;
    /// Acquires and releases work between groups. OpenCL C 1.2 has none, and only a CPU gives them anyway.
    bool orders_between_groups = true;
    /// A group that has started keeps running while another waits for it, and they can order their memory accesses.
    bool groups_can_cooperate = false;
    /// The driver is known to give wrong results, so it is chosen only by name.
    bool is_unreliable = false;
    /// Kernels work on the process's own memory, and end before their launch returns.
    bool is_in_process = false;
    /// It stands for the devices of several processes, and runs nothing itself.
    bool is_spread = false;
};

class Memory {
public:
    explicit Memory(Backend& owner, bool is_callers = false);
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    virtual ~Memory() = default;

    // In order with the device's launches. No size is 0.
    virtual void read(std::size_t offset, std::size_t bytes, void* to, Waits waits) = 0;
    virtual void write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) = 0;
    /// Does not wait, and yet has no more use for `from` once it returns.
    virtual void write_snapshot(std::size_t offset, std::size_t bytes, const void* from) {
        write(offset, bytes, from, Waits::yes);
    }
    /// From the start.
    virtual void fill(std::size_t bytes, const void* element, std::size_t element_size) = 0;
    /// `source` is on the same device, and may overlap.
    virtual void copy_from(std::size_t offset, const MemoryRange& source) = 0;
    virtual void* map(std::size_t offset, std::size_t bytes, bool writes) = 0;
    virtual void unmap(std::size_t offset, std::size_t bytes, void* address) noexcept = 0;

    /// Null unless it is the host's own memory.
    std::byte* host_address() const { return host_address_; }
    /// For the evaluator: a flag for each byte that has been written. Null if all count as written.
    virtual std::uint8_t* written_flags() { return nullptr; }

    Backend& backend;
    const bool is_borrowed;
    /// Unlike its address, no later allocation has it.
    const std::uint64_t serial;
    Owners owners;

protected:
    std::byte* host_address_ = nullptr;
};

using LaunchSize = std::array<std::uint64_t, 3>;

/// Compiled code. Several threads may launch it at once.
class Program {
public:
    Program() = default;
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    virtual ~Program() = default;

    /// `size` counts work-items, and is not empty.
    virtual void launch(const LaunchSize& size, std::span<const Argument> arguments) = 0;
    virtual WorkGroupInfo group_info() const = 0;
    /// What is quicker to load than the code that this came from.
    virtual std::optional<Code> driver_binary() const { return {}; }
};

class Backend {
public:
    explicit Backend(DeviceInfo description) : info(std::move(description)) {}
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    virtual ~Backend() = default;

    virtual std::shared_ptr<Memory> allocate(std::size_t bytes, Placement placement) = 0;
    /// A new allocation with these bytes, as `write_snapshot` would leave them.
    virtual std::shared_ptr<Memory> allocate_copy(std::span<const std::byte> bytes);
    /// Null for the evaluator, which takes no code.
    virtual const Compiler* compiler() const = 0;
    /// Throws a `BuildError` if the code is refused.
    virtual std::unique_ptr<Program> load(KernelSource kernel, const Code& code) = 0;
    virtual std::shared_ptr<QueueState> default_queue() = 0;
    virtual std::shared_ptr<QueueState> make_queue() = 0;

    /// A destructor cannot throw, so its failure is thrown by the next wait or read.
    void note_failure_of(FunctionRef<void()> action) noexcept;
    void report_noted_failure();

    /// What algorithms shape themselves by. It is `info`, with smaller groups once the driver has refused some.
    const DeviceInfo& info_for_algorithms() const { return *for_algorithms_; }
    void limit_algorithms_to(std::size_t group_size);

    const DeviceInfo info;
    DeviceLog log{*this};

private:
    std::mutex mutex_;
    std::exception_ptr noted_failure_;
    std::list<DeviceInfo> limited_;
    std::atomic<const DeviceInfo*> for_algorithms_ = &info;
};

/// The driver cannot run a kernel in groups that the device's own limits allow. Nothing has been launched.
class GroupRefused : public LaunchError {
public:
    GroupRefused(const std::string& message, Backend& by, std::size_t most)
        : LaunchError(message), backend(&by), largest_group(most) {}

    Backend* backend;
    std::size_t largest_group;
};

inline bool is_unreliable(Device device) { return backend_of(device).info.is_unreliable; }

/// The CPU, with subgroups of 4, 8 or 16 lanes. Tests use widths other than the machine's own.
Backend& host_backend(unsigned lanes);

struct OpenClSurvey {
    /// Each device's best route comes before any second one.
    std::vector<Backend*> backends;
    /// A sentence for each driver or device that kiln cannot use.
    std::vector<std::string> obstacles;
};
/// The first call loads the drivers, which a program on `host` so never does.
OpenClSurvey survey_opencl();

/// An address, or an offset into an allocation that has none. The range must have memory.
inline std::uint64_t start_of(const MemoryRange& range) {
    return std::bit_cast<std::uintptr_t>(range.memory->host_address()) + range.bits;
}

bool overlap(const MemoryRange& a, const MemoryRange& b);
/// The same bytes, even if they were borrowed twice.
bool coincide(const MemoryRange& a, const MemoryRange& b);
bool is_aligned(const MemoryRange& range, std::size_t alignment);

}  // namespace kiln::detail
