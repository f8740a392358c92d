#pragma once

#include "runtime/cache.hpp"

namespace kiln::detail {

/// The device that the buffers among the arguments share. Without any, `requested`, or else the default device.
Backend& backend_for(std::span<const Argument> arguments, Backend* requested, const char* kind, Location where);

void check_group(const Range& group, const DeviceInfo& device, const char* kind, Location where);

/// Launches the version that fits these literals. `arguments` is as it was when this returns.
void launch_entry(CacheEntry& entry, Backend& backend, const Geometry& geometry, std::vector<Argument>& arguments,
                  std::span<const std::uint64_t> literals);

}  // namespace kiln::detail
