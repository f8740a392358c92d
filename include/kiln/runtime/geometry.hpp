#pragma once

#include <kiln/tree/record.hpp>

namespace kiln {
namespace detail {

[[noreturn]] void throw_negative_size(std::int64_t size);

template <std::integral T>
constexpr std::size_t to_size(T value) {
    if constexpr (std::is_signed_v<T>)
        if (value < 0) throw_negative_size(value);
    return static_cast<std::size_t>(value);
}

}  // namespace detail

/// A size in up to three dimensions. As a launch: exactly so many work-items, without groups.
struct Range {
    template <std::integral X, std::integral Y = int, std::integral Z = int>
    constexpr Range(X nx, Y ny = 1, Z nz = 1)
        : x(detail::to_size(nx)), y(detail::to_size(ny)), z(detail::to_size(nz)) {}

    /// The size along each dimension.
    std::size_t x, y, z;
};

/// A launch of `groups` groups, each of `group` work-items.
struct Grid {
    /// How many groups there are along each dimension.
    Range groups = 1;
    /// How many work-items each has along each dimension.
    Range group = 1;
};

namespace detail {

/// A `Range` or a `Grid`, with the line of the launch.
struct Geometry {
    Geometry(Range range, Location line = here()) : grid{.groups = range}, where(line) {}
    Geometry(Grid groups, Location line = here()) : grid(groups), has_groups(true), where(line) {}

    Grid grid;
    bool has_groups = false;
    Location where;
};

}  // namespace detail
}  // namespace kiln
