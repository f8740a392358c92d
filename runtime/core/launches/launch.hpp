#pragma once

#include "runtime/cache/cache.hpp"
#include "runtime/core/command.hpp"

namespace kiln::detail {

/// The device that the buffers among the arguments share. They must be on `requested`, or else on that of the current
/// queue. Without any of those, the default device.
Backend& backend_for(std::span<const Argument> arguments, Backend* requested, const char* kind, Location where);

void check_group(const Range& group, const Backend& device, const char* kind, Location where);

/// The group must have been checked.
GroupShape shape_of(const Range& group);
/// Empty if there is nothing to run.
std::optional<LaunchSize> count_work_items(const Grid& grid, const std::string& name);

/// Throws a `TraceError` if the user's code does what its trace has not caught. It may call `user_code` in other
/// traces.
void expect_sound_trace(Builder& builder, CacheEntry& entry, FunctionRef<void()> user_code);

/// Of a user's kernel, whose `body` has been traced.
std::shared_ptr<CacheEntry> entry_for(Trace& trace, TypeSignature signature, FunctionRef<void()> body, Options options);
void launch_trace(Trace& trace, TypeSignature signature, FunctionRef<void()> body, const Geometry& geometry,
                  Options options);
void launch_on_its_device(CacheEntry& entry, const Geometry& geometry, std::span<const Argument> arguments,
                          std::span<const std::uint64_t> literals);

/// Launches the version that fits these literals.
void launch_entry(CacheEntry& entry, Backend& backend, const Geometry& geometry, std::span<const Argument> arguments,
                  std::span<const std::uint64_t> literals);

}  // namespace kiln::detail
