// Device memory without an element type: what `Buffer` and `Span` are made of.
#pragma once

#include <kiln/runtime/device.hpp>
#include <kiln/tree/record.hpp>

namespace kiln::detail {

/// Part of an allocation, which it keeps alive. Its `bits` are its offset in bytes.
using Stretch = Argument;

enum class Placement : std::uint8_t { on_device, pinned };
enum class Waits : std::uint8_t { no, yes };

Stretch allocate(Device device, std::size_t count, std::size_t element_size,
                 Placement placement = Placement::on_device);
/// From the device's pool, to which it returns when the last stretch of it dies.
Stretch allocate_scratch(Device device, std::size_t count, std::size_t element_size);
Stretch borrow(Device device, const void* data, std::size_t bytes);
Stretch slice(const Stretch& whole, std::size_t offset, std::size_t count, std::size_t element_size);
/// The default device, for a stretch without memory.
Device device_of(const Stretch& stretch);

/// The same, as taken at this line.
inline Stretch taken_at(Stretch stretch, Location where) {
    stretch.origin.where = where;
    return stretch;
}

/// Between the stretches of two `Buffer`s. Each remembers the memory that it last had while that was viewed.
void move_memory(Stretch& to, std::weak_ptr<Memory>& to_had, Stretch& from, std::weak_ptr<Memory>& from_had,
                 bool is_resize) noexcept;
/// Of two spans or views.
void swap_views(Stretch& a, Stretch& b) noexcept;

// Each throws a `LaunchError` unless both sides have the same size.
void read(const Stretch& from, void* to, std::size_t count, std::size_t element_size, Waits waits = Waits::yes,
          Location where = {});
void write(const Stretch& to, const void* from, std::size_t count, std::size_t element_size, Waits waits = Waits::yes,
           Location where = {});
/// Does not wait, and yet has no more use for `from` once it returns.
void write_snapshot(const Stretch& to, const void* from, std::size_t count, std::size_t element_size);
/// The two may overlap, or lie on different devices.
void copy(const Stretch& to, const Stretch& from, std::size_t element_size);
/// `to` starts where its allocation does.
void fill(const Stretch& to, const void* element, std::size_t element_size);
/// Null for an empty stretch. It is unmapped when the result dies.
std::shared_ptr<void> map_to_host(const Stretch& stretch, bool writes, Location where = {});

/// Whether it is part of an `mpi::Array`.
bool is_spread(const Stretch& stretch);
/// In a trace: a pointer to an element of such an array.
Ref spread_element(const Stretch& array, Operand index, Location where);

[[noreturn]] void throw_size_mismatch(const char* operation, std::size_t expected, std::size_t actual);

}  // namespace kiln::detail
