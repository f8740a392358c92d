// What each driver gives the runtime.
#pragma once

#include "jit/targets/target.hpp"
#include "runtime/core/capabilities.hpp"
#include "runtime/core/device_log.hpp"
#include "runtime/core/owners.hpp"

#include <kiln/runtime/kernel_info.hpp>
#include <kiln/tree/error.hpp>

#include <list>

namespace kiln::detail {

class Loan;
class QueueState;

/// Devices on which the same sizes of groups and tiles are best. Only the algorithms' policy reads it.
enum class Family : std::uint8_t { simd_cpu, opencl_cpu, nvidia_gpu, amd_gpu, intel_gpu, portable_gpu };

/// Which device it is.
struct DeviceInfo {
    Route route = Route::host;
    std::string name, vendor, driver;
    Family family = Family::simd_cpu;
    bool is_gpu = false;
    /// The driver is known to give wrong results, so it is chosen only by name.
    bool is_unreliable = false;
    /// It is a `SpreadBackend`.
    bool is_spread = false;
};

/// Numbers the launches on an allocation of tagged words.
struct Epochs {
    /// Twice this, and one more, still fits a tag of 32 bits.
    static constexpr std::uint32_t last = (std::uint32_t{1} << 31) - 1;

    std::size_t bytes = 0;
    /// From `last` it starts again, with the words cleared.
    std::uint32_t current = last;
};

/// An allocation. Its work comes through `submit`.
class Memory : public std::enable_shared_from_this<Memory> {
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

    /// Another library is about to have these bytes back, and must not meet work on them that is still queued.
    virtual void finish_with(std::size_t /*offset*/, std::size_t /*bytes*/) {}

    /// Null unless it is the host's own memory.
    std::byte* host_address() const { return host_address_; }
    /// For the evaluator: a flag for each byte that has been written. Null if all count as written.
    virtual std::uint8_t* written_flags() { return nullptr; }

    Backend& backend;
    const bool is_borrowed;
    /// Unlike its address, no later allocation has it.
    const std::uint64_t serial;
    Owners owners;
    std::vector<std::weak_ptr<Loan>> loans;
    /// It is the pool's.
    bool is_scratch = false;
    /// Of scratch memory for tagged words.
    Epochs epochs;

protected:
    std::byte* host_address_ = nullptr;
};

using LaunchSize = std::array<std::uint64_t, 3>;

/// What a launch does with its arguments.
struct ArgumentUses {
    static ArgumentUses of(const Tree& tree);

    std::vector<bool> is_written;
    /// Where those are that have an `ArgumentRole`.
    std::optional<std::size_t> log = {}, tagged_words = {}, epoch = {};
    bool prints = false;
};

/// Compiled code. Several threads may launch it at once, through `submit`.
class Program : public std::enable_shared_from_this<Program> {
public:
    Program(Backend& owner, ArgumentUses argument_uses) : backend(owner), uses(std::move(argument_uses)) {}
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    virtual ~Program() = default;

    /// `size` counts work-items, and is not empty.
    virtual void launch(const LaunchSize& size, std::span<const Argument> arguments) = 0;
    virtual WorkGroupInfo group_info() const = 0;
    /// What is quicker to load than the code that this came from.
    virtual std::optional<Code> driver_binary() const { return {}; }

    Backend& backend;
    const ArgumentUses uses;
};

/// Commands that a driver runs as one.
class Graph {
public:
    struct Access {
        MemoryRange range;
        bool writes;
    };

    Graph() = default;
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;
    virtual ~Graph() = default;

    /// On one thread at a time. `accesses` covers all that its commands touch.
    virtual void launch(std::span<const Access> accesses) = 0;
};

struct GraphKind {
    /// Its launches and copies are so short that their starting matters.
    bool is_brief = false;
    /// A `std::int64_t`. With it, the graph runs again and again while that is positive.
    const MemoryRange* trips_left = nullptr;
    /// Only of a brief loop: each launch and copy is left out unless that is positive.
    bool stops_halfway = false;
};

class Backend {
public:
    Backend(DeviceInfo description, const Capabilities& abilities);
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    virtual ~Backend() = default;

    virtual std::shared_ptr<Memory> allocate(std::size_t bytes, Placement placement) = 0;
    /// A new allocation with these bytes, as `write_snapshot` would leave them.
    virtual std::shared_ptr<Memory> allocate_copy(std::span<const std::byte> bytes);
    /// Null for the evaluator, which takes no code.
    virtual const Target* target() const = 0;
    /// Throws a `BuildError` if the code is refused.
    virtual std::unique_ptr<Program> load(KernelSource kernel, const Code& code) = 0;
    virtual std::shared_ptr<QueueState> default_queue() = 0;
    virtual std::shared_ptr<QueueState> make_queue() = 0;
    /// Only with `Capabilities::sorts_words`.
    virtual void sort_words(std::span<std::byte> words, std::size_t word_size);
    /// Only with `Capabilities::runs_graphs`: of what `work` asks of its programs and memory. `loop` may be null. The
    /// result is null if the driver has no loops.
    virtual std::unique_ptr<Graph> make_graph(FunctionRef<void()> work, const GraphKind& kind);
    /// Whether the thread's commands go into a graph instead of running.
    virtual bool is_being_captured() { return false; }

    /// A destructor cannot throw, so its failure is thrown by the next wait or read.
    void note_failure_of(FunctionRef<void()> action) noexcept;
    void report_noted_failure();

    /// What algorithms shape themselves by. It has only the roomy shared memory, and smaller groups once the driver has
    /// refused some.
    const Capabilities& capabilities_for_algorithms() const { return *for_algorithms_; }
    void limit_algorithms_to(std::size_t group_size);

    const DeviceInfo info;
    const Capabilities capabilities;
    DeviceLog log{*this};

private:
    std::mutex mutex_;
    std::exception_ptr noted_failure_;
    std::list<Capabilities> limited_;
    std::atomic<const Capabilities*> for_algorithms_;
};

/// Stands for the devices of several processes, and runs no kernel itself.
class SpreadBackend : public Backend {
public:
    using Backend::Backend;

    virtual MemoryRange allocate_array(std::size_t count, std::size_t element_size) = 0;
    /// At least one of the two is on this device.
    virtual void copy(const MemoryRange& to, const MemoryRange& from) = 0;
    /// In a trace: a pointer to the element.
    virtual Ref element(const MemoryRange& array, Operand index, Location where, const Layout* type,
                        const Reach& reach) = 0;
};

/// Null for any other device.
inline SpreadBackend* as_spread(Backend& backend) {
    return backend.info.is_spread ? static_cast<SpreadBackend*>(&backend) : nullptr;
}

/// The driver cannot run a kernel in groups that the device's own limits allow. Nothing has been launched.
class GroupRefused : public LaunchError {
public:
    GroupRefused(const std::string& message, Backend& by, std::size_t most)
        : LaunchError(message), backend(&by), largest_group(most) {}

    Backend* backend;
    std::size_t largest_group;
};

/// An address, or an offset into an allocation that has none. The range must have memory.
inline std::uint64_t start_of(const MemoryRange& range) {
    return std::bit_cast<std::uintptr_t>(range.memory->host_address()) + range.bits;
}

/// 1, 2 or 4, if the element is so many bytes over and over.
std::optional<std::size_t> short_period_of(const void* element, std::size_t element_size);

bool overlap(const MemoryRange& a, const MemoryRange& b);
/// The same bytes, even if they were borrowed twice.
bool coincide(const MemoryRange& a, const MemoryRange& b);
bool is_aligned(const MemoryRange& range, std::size_t alignment);

}  // namespace kiln::detail
