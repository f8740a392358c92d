#include "runtime/core/command.hpp"
#include "runtime/core/counters.hpp"

#include <kiln/runtime/host_range.hpp>
#include <kiln/runtime/right_side.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

void expect_size(const char* operation, const MemoryRange& range, std::size_t count, std::size_t element_size) {
    if (range.bytes / element_size != count) throw_size_mismatch(operation, range.bytes / element_size, count);
}

}  // namespace

bool is_spread(const MemoryRange& range) { return range.memory && range.memory->backend.info.is_spread; }

bool spreads_arrays(Device device) { return backend_of(device).info.is_spread; }

Ref spread_element(const MemoryRange& array, Operand index, Location where, const Layout* type, const Reach& reach) {
    return static_cast<SpreadBackend&>(array.memory->backend).element(array, index, where, type, reach);
}

void rethrow_at(const SizeError& error, Location where) {
    if (where.file == nullptr) throw SizeError(error);
    constexpr std::string_view lead = " The call is at ";
    const std::string_view text = error.what();
    throw SizeError(fmt::format("{}{}{}.", text.substr(0, text.find(lead)), lead, describe(where)));
}

void throw_size_mismatch(const char* operation, std::size_t expected, std::size_t actual) {
    throw SizeError(fmt::format("kiln: {}: the sizes differ: {} elements against {}.", operation, expected, actual));
}

MemoryRange allocate(Device device, std::size_t count, std::size_t element_size, Placement placement) {
    if (SpreadBackend* spread = as_spread(backend_of(device)); spread != nullptr && placement == Placement::on_device)
        return spread->allocate_array(count, element_size);
    if (count > device.max_buffer_bytes() / element_size)
        throw OutOfMemory(fmt::format("kiln: a buffer of {} elements of {} bytes is too large; \"{}\" holds at most {} "
                                      "bytes in one.",
                                      count, element_size, device.name(), device.max_buffer_bytes()));
    const std::size_t bytes = count * element_size;
    MemoryRange range{backend_of(device).allocate(bytes, placement), 0, bytes};
    counters.bytes_allocated += bytes;
    return range;
}

void throw_not_contiguous(Location where) {
    throw LaunchError(
        fmt::format("kiln: {}: this range is not contiguous: its elements have gaps or another order than "
                    "in memory. Copy it into a std::vector first.",
                    describe(where)));
}

MemoryRange slice(const MemoryRange& whole, std::size_t offset, std::size_t count, std::size_t element_size) {
    const std::size_t size = whole.bytes / element_size;
    if (offset > size || count > size - offset)
        throw LaunchError(fmt::format("kiln: {} element{} from index {} would reach past the end of an array of {}.",
                                      count, count == 1 ? "" : "s", offset, size));
    return {whole.memory, whole.bits + offset * element_size, count * element_size, whole.origin};
}

Device device_of(const MemoryRange& range) { return range.memory ? Device(range.memory->backend) : default_device(); }

void read(const MemoryRange& from, void* to, std::size_t count, std::size_t element_size, Waits waits, Location where) {
    expect_size("read", from, count, element_size);
    if (count != 0) submit(command::Read{from, to, waits, where});
}

void write(const MemoryRange& to, const void* from, std::size_t count, std::size_t element_size, Waits waits,
           Location where) {
    expect_size("write", to, count, element_size);
    if (count != 0) submit(command::Write{to, from, waits, where});
}

void write_snapshot(const MemoryRange& to, const void* from, std::size_t count, std::size_t element_size) {
    expect_size("write", to, count, element_size);
    if (count != 0) submit(command::WriteSnapshot{to, from});
}

void copy(const MemoryRange& to, const MemoryRange& from, std::size_t element_size) {
    expect_size("assignment", to, from.bytes / element_size, element_size);
    if (to.bytes != 0) submit(command::Copy{to, from});
}

void fill(const MemoryRange& to, const void* element, std::size_t element_size) {
    if (to.bytes != 0) submit(command::Fill{to, element, element_size});
}

std::shared_ptr<void> map_to_host(const MemoryRange& range, bool writes, Location where) {
    std::shared_ptr<void> address;
    if (range.bytes != 0) submit(command::Map{range, writes, address, where});
    return address;
}

std::optional<std::size_t> short_period_of(const void* element, std::size_t element_size) {
    const std::string_view bytes(static_cast<const char*>(element), element_size);
    for (const std::size_t period : {1U, 2U, 4U})
        if (element_size % period == 0 && bytes.starts_with(bytes.substr(period))) return period;
    return {};
}

bool overlap(const MemoryRange& a, const MemoryRange& b) {
    if (!a.memory || !b.memory || a.bytes == 0 || b.bytes == 0) return false;
    const bool are_comparable =
        a.memory == b.memory || (a.memory->host_address() != nullptr && b.memory->host_address() != nullptr);
    return are_comparable && start_of(a) < start_of(b) + b.bytes && start_of(b) < start_of(a) + a.bytes;
}

bool coincide(const MemoryRange& a, const MemoryRange& b) {
    return overlap(a, b) && start_of(a) == start_of(b) && a.bytes == b.bytes;
}

bool is_aligned(const MemoryRange& range, std::size_t alignment) {
    if (!range.memory) return true;
    // A borrow's mirror may start with it, wherever it lies on the host.
    const bool has_mirror = range.memory->is_borrowed && !range.memory->backend.capabilities.is_in_process;
    return start_of(range) % alignment == 0 && (!has_mirror || range.bits % alignment == 0);
}

}  // namespace kiln::detail
