#pragma once

#include <kiln/runtime/geometry.hpp>

#include <array>
#include <optional>
#include <string>

namespace kiln {

/// The length of each axis of an array. Elements lie in row-major order: the last axis is the fastest.
class Shape {
public:
    static constexpr std::size_t max_rank = 6;

    /// No axes, and one element.
    Shape() = default;

    template <std::integral... Lengths>
        requires(sizeof...(Lengths) >= 1 && sizeof...(Lengths) <= max_rank)
    Shape(Lengths... lengths) {
        (append(detail::to_size(lengths)), ...);
    }

    std::size_t rank() const { return rank_; }
    /// The number of elements.
    std::size_t size() const { return size_; }
    /// Throws a `LaunchError` for an axis that it lacks.
    std::size_t operator[](std::size_t axis) const;
    /// Adds a last axis.
    void append(std::size_t length);

    friend bool operator==(const Shape&, const Shape&) = default;

private:
    std::array<std::size_t, max_rank> lengths_{};
    std::size_t rank_ = 0, size_ = 1;
};

/// "{3, 4}".
std::string to_string(const Shape& shape);

/// `count` elements of an axis, from `offset` on and `step` apart. Without a count, all that there are. Without an
/// offset, from the first, or for a negative step from the last.
struct Slice {
    std::optional<std::size_t> offset = {};
    std::optional<std::size_t> count = {};
    std::ptrdiff_t step = 1;
};

/// The axis that an algorithm works along.
struct Axis {
    template <std::integral T>
    explicit Axis(T number) : index(detail::to_size(number)) {}

    std::size_t index;
};

/// What lies beyond the edge of `a b c`.
enum class Boundary : std::uint8_t {
    clamp,   ///< a a | a b c | c c
    wrap,    ///< b c | a b c | a b
    mirror,  ///< b a | a b c | c b
};

namespace detail {

/// As in NumPy: axes are matched from the last, and one of length 1 stretches.
Shape broadcast(const Shape& a, const Shape& b);
Shape without_axis(const Shape& shape, Axis axis);
[[noreturn]] void throw_scattered_output(const Shape& shape);

/// What `sliced` does to one axis. An index takes the axis away.
struct Cut {
    Cut(const Slice& part, Location line = here()) : slice(part), where(line) {}

    template <std::integral T>
    Cut(T index, Location line = here()) : slice{to_size(index), 1}, drops_axis(true), where(line) {}

    Slice slice;
    bool drops_axis = false;
    Location where;
};

/// Where each element of a view lies in its source.
struct Strides {
    /// Throws a `LaunchError` unless the shape has `size` elements.
    static Strides contiguous(const Shape& shape, std::size_t size);
    /// Over just the elements from the lowest to the highest that these steps reach.
    static Strides spanning(const Shape& shape, std::span<const std::int64_t> steps);

    bool is_contiguous() const;
    /// Throws a `LaunchError` if two indices may lead to one element.
    void expect_distinct_elements() const;
    /// The axes in this order, or reversed if it is empty.
    Strides permuted(std::span<const std::size_t> axes) const;
    Strides sliced(std::span<const Cut> cuts) const;
    Strides broadcast_to(const Shape& larger) const;

    Shape shape;
    std::size_t source_size = 0;
    std::int64_t offset = 0;
    std::array<std::int64_t, Shape::max_rank> steps{};
};

/// A number for each axis.
struct PerAxis {
    template <std::integral... Distances>
        requires(sizeof...(Distances) <= Shape::max_rank)
    PerAxis(Distances... all) : distances{static_cast<std::int64_t>(all)...}, rank(sizeof...(Distances)) {}

    std::span<const std::int64_t> each() const { return {distances.data(), rank}; }

    std::array<std::int64_t, Shape::max_rank> distances;
    std::size_t rank;
};

/// A distance along each axis.
struct Shift : PerAxis {
    using PerAxis::PerAxis;

    /// Throws a `LaunchError` unless it has a distance for each axis.
    void expect_fit(const Shape& shape) const;
};

}  // namespace detail
}  // namespace kiln
