#include "runtime/algorithm/spreader.hpp"
#include "runtime/core/borrowing.hpp"
#include "runtime/core/counters.hpp"
#include "runtime/core/host_operations.hpp"
#include "runtime/core/queue.hpp"

#include <kiln/runtime/host_range.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {
namespace {

void expect_size(const char* operation, const MemoryRange& range, std::size_t count, std::size_t element_size) {
    if (range.bytes / element_size != count) throw_size_mismatch(operation, range.bytes / element_size, count);
}

void begin_access(const MemoryRange& range, bool writes, Location where = {}) {
    expect_current(range, writes ? Purpose::writes : Purpose::reads, where);
    note_host_operation(range, writes, where);
}

void note_copy_without_wait(const MemoryRange& range, const void* data, bool writes_host) {
    QueueState* queue = QueueScope::current();
    Backend& device = range.memory->backend;
    if (range.memory->is_borrowed || device.info.is_spread) return;
    note_pending_copy(queue != nullptr && &queue->backend == &device ? *queue : *device.default_queue(), data,
                      range.bytes, writes_host);
}

void move_between_devices(const MemoryRange& to, const MemoryRange& from) {
    if (from.memory->host_address() != nullptr) {
        to.memory->write(to.bits, to.bytes, from.memory->map(from.bits, from.bytes, false), Waits::yes);
        return;
    }
    constexpr std::size_t longest_step = std::size_t{32} << 20;
    std::vector<std::byte> staged(std::min<std::size_t>(from.bytes, longest_step));
    for (std::size_t done = 0; done < from.bytes; done += longest_step) {
        const std::size_t bytes = std::min<std::size_t>(from.bytes - done, longest_step);
        from.memory->read(from.bits + done, bytes, staged.data(), Waits::yes);
        to.memory->write(to.bits + done, bytes, staged.data(), Waits::yes);
    }
}

}  // namespace

std::atomic<Spreader*> spreader;

bool is_spread(const MemoryRange& range) { return range.memory && range.memory->backend.info.is_spread; }

Ref spread_element(const MemoryRange& array, Operand index, Location where) {
    return spreader.load()->element(array, index, where);
}

void throw_size_mismatch(const char* operation, std::size_t expected, std::size_t actual) {
    throw LaunchError(fmt::format("kiln: {}: the sizes differ: {} elements against {}.", operation, expected, actual));
}

MemoryRange allocate(Device device, std::size_t count, std::size_t element_size, Placement placement) {
    if (backend_of(device).info.is_spread && placement == Placement::on_device)
        return spreader.load()->allocate(backend_of(device), count, element_size);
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
    if (count == 0) return;
    begin_access(from, false, where);
    if (waits == Waits::yes) finish_wait(from.memory->backend);
    prepare_host_access(to, from.bytes, true);
    from.memory->read(from.bits, from.bytes, to, waits);
    if (waits == Waits::no) note_copy_without_wait(from, to, true);
}

void write(const MemoryRange& to, const void* from, std::size_t count, std::size_t element_size, Waits waits,
           Location where) {
    expect_size("write", to, count, element_size);
    if (count == 0) return;
    begin_access(to, true, where);
    if (waits == Waits::yes) return_borrowed(&to.memory->backend);
    prepare_host_access(from, to.bytes, false);
    to.memory->write(to.bits, to.bytes, from, waits);
    if (waits == Waits::no) note_copy_without_wait(to, from, false);
}

void write_snapshot(const MemoryRange& to, const void* from, std::size_t count, std::size_t element_size) {
    expect_size("write", to, count, element_size);
    if (count == 0) return;
    begin_access(to, true);
    prepare_host_access(from, to.bytes, false);
    to.memory->write_snapshot(to.bits, to.bytes, from);
}

void copy(const MemoryRange& to, const MemoryRange& from, std::size_t element_size) {
    expect_size("assignment", to, from.bytes / element_size, element_size);
    if (to.bytes == 0) return;
    begin_access(from, false);
    begin_access(to, true);
    if (coincide(to, from)) return;
    if (is_spread(to) || is_spread(from)) {
        spreader.load()->copy(to, from);
    } else if (&to.memory->backend != &from.memory->backend) {
        finish_wait(from.memory->backend);
        move_between_devices(to, from);
    } else if (from.memory->is_borrowed && !to.memory->is_borrowed) {
        to.memory->write_snapshot(to.bits, to.bytes, from.memory->map(from.bits, from.bytes, false));
    } else {
        if (to.memory->is_borrowed) finish_wait(to.memory->backend);
        to.memory->copy_from(to.bits, from);
    }
}

void fill(const MemoryRange& to, const void* element, std::size_t element_size) {
    if (to.bytes == 0) return;
    begin_access(to, true);
    to.memory->fill(to.bytes, element, element_size);
}

std::shared_ptr<void> map_to_host(const MemoryRange& range, bool writes, Location where) {
    if (range.bytes == 0) return nullptr;
    begin_access(range, writes, where);
    finish_wait(range.memory->backend);
    return {range.memory->map(range.bits, range.bytes, writes),
            [range](void* address) { range.memory->unmap(range.bits, range.bytes, address); }};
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
    const bool has_mirror = range.memory->is_borrowed && !range.memory->backend.info.is_in_process;
    return start_of(range) % alignment == 0 && (!has_mirror || range.bits % alignment == 0);
}

}  // namespace kiln::detail
