#include "runtime/core/launches/launch.hpp"

#include "jit/tree/builder.hpp"
#include "runtime/core/host_operations.hpp"
#include "runtime/core/queue.hpp"

#include <kiln/runtime/kernel.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail {

namespace {

constexpr const char* user_kernel = "kernel";

std::string to_text(const Range& range) { return fmt::format("{} x {} x {}", range.x, range.y, range.z); }

std::uint64_t shared_bytes_of(std::span<const Type> types, std::span<const Argument> arguments) {
    std::uint64_t bytes = 0;
    for (std::size_t index = 0; index < types.size(); ++index)
        if (types[index] == Type::shared_pointer) bytes += round_up(arguments[index].bytes, array_alignment);
    return bytes;
}

[[noreturn]] void throw_not_spread(const char* kind, Location where) {
    throw Unsupported(fmt::format("kiln: {} ({}) cannot work on an mpi::Array in this way. Give it one rank's block, "
                                  "mpi::local(x).",
                                  kind, describe(where)));
}

}  // namespace

Backend& backend_for(std::span<const Argument> arguments, Backend* requested, const char* kind, Location where) {
    QueueState* queue = QueueScope::current();
    Backend* chosen = requested != nullptr || queue == nullptr ? requested : &queue->backend;
    for (const Argument& argument : arguments) {
        if (!argument.memory) continue;
        Backend& owner = argument.memory->backend;
        if (owner.info.is_spread) throw_not_spread(kind, where);
        if (chosen != nullptr && chosen != &owner)
            throw LaunchError(fmt::format("kiln: {} ({}) mixes two devices, \"{}\" and \"{}\". Assign one buffer to "
                                          "another to move data between them.",
                                          kind, describe(where), Device(*chosen).selector(), Device(owner).selector()));
        chosen = &owner;
    }
    if (chosen != nullptr && chosen->info.is_spread) throw_not_spread(kind, where);
    return chosen != nullptr ? *chosen : backend_of(default_device());
}

void check_group(const Range& group, const Backend& device, const char* kind, Location where) {
    const auto& limit = device.capabilities.max_group_extent;
    const bool fits = group.x - 1 < limit[0] && group.y - 1 < limit[1] && group.z - 1 < limit[2];
    if (fits && group.x * group.y * group.z <= device.capabilities.max_group_size) return;
    throw LaunchError(
        fmt::format("kiln: {} ({}) asks for groups of {}; on \"{}\" a group has 1 to {} work-items, within {}.", kind,
                    describe(where), to_text(group), device.info.name, device.capabilities.max_group_size,
                    to_text({limit[0], limit[1], limit[2]})));
}

void launch_entry(CacheEntry& entry, Backend& backend, const Geometry& geometry, std::span<const Argument> arguments,
                  std::span<const std::uint64_t> literals) {
    const std::optional<LaunchSize> size = count_work_items(geometry.grid, entry.name());
    if (!size) return;

    const CacheEntry::Version& version =
        entry.version_for(backend, geometry.has_groups ? shape_of(geometry.grid.group) : GroupShape{}, literals);
    check_shared_memory(entry.name(), version.static_shared_bytes + shared_bytes_of(entry.argument_types(), arguments),
                        backend);
    BorrowedArguments longer;
    for (std::size_t k = 0; k < literals.size(); ++k) {
        if (!version.binding.is_argument[k]) continue;
        if (longer.empty()) longer.append(arguments);
        longer.push_back({nullptr, literals[k], 0});
    }
    if (!longer.empty()) arguments = {longer.data(), longer.size()};
    submit(command::Launch{*version.program, *size, arguments, geometry.where});
}

std::optional<LaunchSize> count_work_items(const Grid& grid, const std::string& name) {
    constexpr std::uint64_t most = std::uint64_t{1} << 62;
    if (grid.groups.x == 0 || grid.groups.y == 0 || grid.groups.z == 0) return std::nullopt;
    std::uint64_t total = 1;
    const auto along = [&](std::uint64_t groups, std::uint64_t group) {
        std::uint64_t size = 0;
        if (__builtin_mul_overflow(groups, group, &size) || __builtin_mul_overflow(total, size, &total) || total > most)
            throw LaunchError(
                fmt::format("kiln: {}: a launch of {} has more than 2^62 work-items.", name, to_text(grid.groups)));
        return size;
    };
    return LaunchSize{along(grid.groups.x, grid.group.x), along(grid.groups.y, grid.group.y),
                      along(grid.groups.z, grid.group.z)};
}

void expect_sound_trace(Builder& builder, CacheEntry& entry, FunctionRef<void()> user_code) {
    if (!builder.user_code.touched.empty()) expect_untouched_outputs(builder, entry.written_arguments());
    if (builder.user_code.has_control_flow) entry.checked_numbers.expect_sound(builder, user_code);
}

std::shared_ptr<CacheEntry> entry_for(Trace& trace, TypeSignature signature, FunctionRef<void()> body,
                                      Options options) {
    std::shared_ptr<CacheEntry> entry = find_entry(trace.builder(), signature, options, user_kernel, {}, [] {});
    expect_sound_trace(trace.builder(), *entry, body);
    return entry;
}

void launch_on_its_device(CacheEntry& entry, const Geometry& geometry, std::span<const Argument> arguments,
                          std::span<const std::uint64_t> literals) {
    Backend& backend = backend_for(arguments, nullptr, user_kernel, geometry.where);
    check_group(geometry.grid.group, backend, user_kernel, geometry.where);
    launch_entry(entry, backend, geometry, arguments, literals);
}

void launch_trace(Trace& trace, TypeSignature signature, FunctionRef<void()> body, const Geometry& geometry,
                  Options options) {
    const Builder& builder = trace.builder();
    launch_on_its_device(*entry_for(trace, signature, body, options), geometry, builder.arguments,
                         builder.tree.literals);
}

GroupShape shape_of(const Range& group) {
    return {{static_cast<std::uint32_t>(group.x), static_cast<std::uint32_t>(group.y),
             static_cast<std::uint32_t>(group.z)}};
}

void trace_and_launch(Trace& trace, TypeSignature signature, FunctionRef<void()> body, const Geometry& geometry,
                      Options options) {
    trace_user_code(trace, signature, body);
    launch_trace(trace, signature, body, geometry, options);
}

Argument shared_argument(std::size_t count, std::size_t element_size) {
    if (count > max_array_bytes / element_size)
        throw LaunchError(fmt::format("kiln::shared_size: no device has shared memory for {} elements.", count));
    return {nullptr, 0, count * element_size};
}

void throw_negative_size(std::int64_t size) {
    throw LaunchError(fmt::format("kiln: a size cannot be negative: {}.", size));
}

void throw_inexact_argument(std::size_t index, const std::string& value, Location where) {
    throw LaunchError(
        fmt::format("kiln::launch ({}): argument {} is {}, which its parameter's type cannot hold exactly.",
                    describe(where), index + 1, value));
}

}  // namespace kiln::detail
