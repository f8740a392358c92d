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

/// A handle. Devices live until the process ends.
class Device {
public:
    explicit Device(detail::Backend& backend) : backend_(&backend) {}

    Route route() const;
    const std::string& name() const;
    /// The route and the name, as `find_device` takes them.
    std::string selector() const;
    /// Empty for `host` and the evaluator.
    const std::string& vendor() const;
    /// Its name and version.
    const std::string& driver() const;
    bool is_gpu() const;

    /// Cores, or a GPU's multiprocessors.
    std::size_t compute_units() const;
    std::size_t memory_bytes() const;

    /// In work-items.
    std::size_t max_group_size() const;
    std::array<std::size_t, 3> max_group_extent() const;
    std::size_t subgroup_size() const;
    /// For one group.
    std::size_t max_shared_bytes() const;
    std::size_t max_buffer_bytes() const;

    bool has_doubles() const;
    /// Of 64 bits.
    bool has_wide_atomics() const;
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
    friend detail::Backend& backend_of(Device device) { return *device.backend_; }

private:
    detail::Backend* backend_;
};

/// `host`, then each OpenCL device by its best route, then those again that also have the route source, then the
/// evaluator.
std::vector<Device> devices();

/// The first device that matches a route, and after a colon a part of its name: "ptx", "spirv:llvmpipe".
/// Case and outer spaces do not count. Throws `Unsupported` if there is none.
Device find_device(std::string_view selector);

/// The one that `KILN_DEVICE` selects; else the first GPU; else `host`. The first answer stands for the process.
Device default_device();

struct EvaluatorOptions {
    unsigned subgroup_size = 32;  ///< A power of two, up to 64.
    std::uint64_t seed = 0;       ///< Chooses how groups and subgroups interleave.

    friend bool operator==(const EvaluatorOptions&, const EvaluatorOptions&) = default;
};

/// An interpreter that checks each access. The same options give the same device.
Device evaluator_device(EvaluatorOptions options = {});

/// Totals for the process so far.
struct Stats {
    std::uint64_t traces = 0;
    std::uint64_t compiles = 0;
    std::uint64_t disk_hits = 0;  ///< Kernels that came from the disk cache or a bundle.
    std::uint64_t launches = 0;
    std::uint64_t bytes_allocated = 0;  ///< Of device memory, kiln's own scratch included.
};

Stats stats();

}  // namespace kiln
