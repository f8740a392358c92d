#pragma once

#include <atomic>
#include <cstdint>

namespace kiln::detail {

/// What `stats()` reports. `traces` also gives each trace its serial number.
struct Counters {
    std::atomic<std::uint64_t> traces, compiles, disk_hits, launches, bytes_allocated;
};

inline constinit Counters counters{};

}  // namespace kiln::detail
