#pragma once

#include <atomic>
#include <cstdint>

namespace kiln::detail {

/// What `stats()` reports, beside the traces.
struct Counters {
    std::atomic<std::uint64_t> compiles, disk_hits, launches, bytes_allocated;
};

inline constinit Counters counters{};

}  // namespace kiln::detail
