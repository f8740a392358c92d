// Device memory without an element type: what `Buffer` and `Span` are made of.
#pragma once

#include <kiln/runtime/device.hpp>
#include <kiln/tree/record.hpp>

namespace kiln::detail {

/// Part of an allocation, which it keeps alive. Its `bits` are its offset in bytes.
using MemoryRange = Argument;

enum class Placement : std::uint8_t { on_device, pinned };
enum class Waits : std::uint8_t { no, yes };

MemoryRange allocate(Device device, std::size_t count, std::size_t element_size,
                     Placement placement = Placement::on_device);
/// From the device's pool, which lends it again once the last range of it has died.
MemoryRange allocate_scratch(Device device, std::size_t count, std::size_t element_size);
MemoryRange borrow(Device device, const void* data, std::size_t bytes);
MemoryRange slice(const MemoryRange& whole, std::size_t offset, std::size_t count, std::size_t element_size);
/// The default device, for a range without memory.
Device device_of(const MemoryRange& range);

/// The same, as taken at this line.
inline MemoryRange taken_at(MemoryRange range, Location where) {
    range.origin.where = where;
    return range;
}

/// Between the ranges of two `Buffer`s. Each remembers the memory that it last had while that was viewed.
void move_memory(MemoryRange& to, std::weak_ptr<Memory>& to_had, MemoryRange& from, std::weak_ptr<Memory>& from_had,
                 bool is_resize) noexcept;
/// Of two spans or views.
void swap_views(MemoryRange& a, MemoryRange& b) noexcept;

// Each throws a `LaunchError` unless both sides have the same size.
void read(const MemoryRange& from, void* to, std::size_t count, std::size_t element_size, Waits waits = Waits::yes,
          Location where = {});
void write(const MemoryRange& to, const void* from, std::size_t count, std::size_t element_size,
           Waits waits = Waits::yes, Location where = {});
/// Does not wait, and yet has no more use for `from` once it returns.
void write_snapshot(const MemoryRange& to, const void* from, std::size_t count, std::size_t element_size);
/// The two may overlap, or lie on different devices.
void copy(const MemoryRange& to, const MemoryRange& from, std::size_t element_size);
/// `to` starts where its allocation does.
void fill(const MemoryRange& to, const void* element, std::size_t element_size);
/// Null for an empty range. It is unmapped when the result dies.
std::shared_ptr<void> map_to_host(const MemoryRange& range, bool writes, Location where = {});

/// Whether it is part of an `mpi::Array`.
bool is_spread(const MemoryRange& range);
bool spreads_arrays(Device device);

/// What is known of the elements that an expression reads for its own.
struct Reach {
    /// Where `size` is not 0, the array is so many elements in rows of length `row`, and wraps around. The elements lie
    /// at most so many `rows` away, and `beside` further within one.
    std::size_t size = 0, row = 1, rows = 0, beside = 0;
};

/// In a trace: a pointer to an element of such an array. Only for an expression, which gives the other two arguments,
/// is it fetched from wherever it lies.
Ref spread_element(const MemoryRange& array, Operand index, Location where, const Layout* type = nullptr,
                   const Reach& reach = {});

[[noreturn]] void throw_size_mismatch(const char* operation, std::size_t expected, std::size_t actual);

}  // namespace kiln::detail
