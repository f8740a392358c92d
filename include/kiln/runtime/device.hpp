#pragma once

#include <kiln/tree/route.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

namespace detail {
class Backend;
}

class Queue;

/// What runs kernels: the CPU, a GPU or the evaluator. This is a handle, and devices live until the process ends.
class Device {
public:
    /// @internal
    explicit Device(detail::Backend& backend) : backend_(&backend) {}

    /// The way that kernels take to it.
    Route route() const;
    /// As its driver gives it.
    const std::string& name() const;
    /// The route and the name, as `find_device` takes them.
    std::string selector() const;
    /// Its maker. It is empty for `host` and the evaluator.
    const std::string& vendor() const;
    /// The driver's name and version.
    const std::string& driver() const;
    /// Whether its driver calls it a GPU.
    bool is_gpu() const;

    /// Cores, or a GPU's multiprocessors.
    std::size_t compute_units() const;
    /// All its memory, whether that is in use or not.
    std::size_t memory_bytes() const;

    /// The most work-items that a group can have.
    std::size_t max_group_size() const;
    /// The most work-items that a group can have along each dimension.
    std::array<std::size_t, 3> max_group_extent() const;
    /// How many work-items run in step.
    std::size_t subgroup_size() const;
    /// The most shared memory that a group can have.
    std::size_t max_shared_bytes() const;
    /// The size of the largest buffer that it allows.
    std::size_t max_buffer_bytes() const;

    /// Whether its kernels can compute with `double`.
    bool has_doubles() const;
    /// Whether it has atomic operations on 64 bits.
    bool has_wide_atomics() const;
    /// Whether it can round as `Math::strict` demands.
    bool has_strict_math() const;
    /// Whether a group may wait for one that has started before it.
    bool groups_can_cooperate() const;

    /// The device's default queue.
    Queue queue() const;
    /// Waits for the default queue.
    void wait() const;
    /// Frees the memory that algorithms keep for their next call.
    void release_scratch() const;

    friend bool operator==(const Device&, const Device&) = default;
    /// @internal
    friend detail::Backend& backend_of(Device device) { return *device.backend_; }

private:
    detail::Backend* backend_;
};

/// All that are there: `host`, then each GPU through CUDA, then each OpenCL device by its best route, then those again
/// that also have the route source, then the evaluator.
std::vector<Device> devices();

/// The first device that matches a route, and after a colon a part of its name: "ptx", "spirv:llvmpipe".
/// Case and outer spaces do not count. Throws `Unsupported` if there is none.
Device find_device(std::string_view selector);

/// The one that `KILN_DEVICE` selects; else the first GPU; else `host`. The first answer stands for the process.
Device default_device();

/// What kind of device `evaluator_device` imitates.
struct EvaluatorOptions {
    unsigned subgroup_size = 32;  ///< A power of two, up to 64.
    std::uint64_t seed = 0;       ///< Chooses how groups and subgroups interleave.

    friend bool operator==(const EvaluatorOptions&, const EvaluatorOptions&) = default;
};

/// An interpreter that checks each access. The same options give the same device.
Device evaluator_device(EvaluatorOptions options = {});

/// Totals for the process so far.
struct Stats {
    /// How often a kernel's C++ has been traced.
    std::uint64_t traces = 0;
    /// Kernels that have been compiled.
    std::uint64_t compiles = 0;
    std::uint64_t disk_hits = 0;  ///< Kernels that came from the disk cache or a bundle.
    /// Kernels that have been started on a device.
    std::uint64_t launches = 0;
    std::uint64_t bytes_allocated = 0;  ///< Of device memory, kiln's own scratch included.
};

/// The totals at this moment. The difference of two tells what the calls between them cost.
Stats stats();

}  // namespace kiln
