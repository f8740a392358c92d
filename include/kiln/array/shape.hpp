#pragma once

#include <kiln/runtime/geometry.hpp>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace kiln {
namespace detail {

/// What is too large must not pass for negative.
template <std::integral T>
constexpr std::int64_t saturated(T number) {
    if constexpr (std::is_signed_v<T>) return number;
    else return std::in_range<std::int64_t>(+number) ? static_cast<std::int64_t>(number) : INT64_MAX;
}

}  // namespace detail

/// The length of each axis of an array. Elements lie in row-major order: the last axis is the fastest.
class Shape {
public:
    /// The most axes that an array can have.
    static constexpr std::size_t max_rank = 6;

    /// No axes, and one element.
    Shape() = default;

    template <std::integral... Lengths>
        requires(sizeof...(Lengths) >= 1 && sizeof...(Lengths) <= max_rank)
    Shape(Lengths... lengths) {
        (append(detail::to_size(lengths)), ...);
    }

    /// The number of axes.
    std::size_t rank() const { return rank_; }
    /// The number of elements.
    std::size_t size() const { return size_; }
    /// The length of an axis. Throws a `LaunchError` for one that it lacks.
    std::size_t operator[](std::size_t axis) const {
        if (axis >= rank_) throw_no_axis(axis);
        return lengths_[axis];
    }
    /// Adds a last axis.
    void append(std::size_t length);

    /// Whether the two have the same axes.
    friend bool operator==(const Shape& a, const Shape& b) {
        std::size_t differences = a.rank_ ^ b.rank_;
        for (std::size_t axis = 0; axis < max_rank; ++axis) differences |= a.lengths_[axis] ^ b.lengths_[axis];
        return differences == 0;
    }

private:
    [[noreturn]] void throw_no_axis(std::size_t axis) const;

    std::array<std::size_t, max_rank> lengths_{};
    std::size_t rank_ = 0, size_ = 1;
};

/// Text such as "{3, 4}".
std::string to_string(const Shape& shape);

/// `count` elements of an axis, from `offset` on and `step` apart. Without a count, all that there are. Without an
/// offset, from the first, or for a negative step from the last.
struct Slice {
    /// The index of the first element that is taken.
    std::optional<std::size_t> offset = {};
    /// How many are taken.
    std::optional<std::size_t> count = {};
    /// The distance from each to the next.
    std::ptrdiff_t step = 1;
};

/// The axis that an algorithm works along. A negative one counts from the end.
struct Axis {
    template <std::integral T>
    explicit Axis(T which, detail::Location line = detail::here()) : number(detail::saturated(which)), where(line) {}

    /// Its number from 0 on. Throws a `LaunchError` if the shape lacks it.
    std::size_t in(const Shape& shape) const;

    /// @internal
    std::int64_t number;
    /// @internal
    detail::Location where;
};

/// The axis of a reduction that is lazy, and keeps it with length 1.
struct KeepAxis {
    template <std::integral T>
    explicit KeepAxis(T which, detail::Location line = detail::here()) : axis(which, line) {}

    /// The axis that is reduced.
    Axis axis;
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
/// With the axes of `others` in the place of this one.
Shape with_axis_replaced(const Shape& shape, std::size_t axis, const Shape& others);
inline Shape without_axis(const Shape& shape, Axis axis) { return with_axis_replaced(shape, axis.in(shape), {}); }

[[noreturn]] void throw_without_strides(const Shape& shape);

/// Element j of line (o, i) has the index `(o * length + j) * inner + i`.
struct Lines {
    static Lines of(const Shape& shape, std::size_t axis);

    std::size_t count() const { return outer * inner; }
    friend bool operator==(const Lines&, const Lines&) = default;

    std::size_t outer = 1, length = 1, inner = 1;
};

/// What `sliced` does to one axis. An index takes the axis away, and counts from the end if it is negative.
struct Cut {
    Cut(const Slice& part, Location line = here()) : slice(part), where(line) {}

    template <std::integral T>
    Cut(T place, Location line = here()) : index(saturated(place)), where(line) {}

    Slice slice;
    std::optional<std::int64_t> index;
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
    Strides reshaped(const Shape& other) const;
    friend bool operator==(const Strides&, const Strides&) = default;

    Shape shape;
    std::size_t source_size = 0;
    std::int64_t offset = 0;
    std::array<std::int64_t, Shape::max_rank> steps{};
    /// Where no steps could lead into the source, they lead into this view of it.
    std::shared_ptr<const Strides> inner = {};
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

/// A shape, or lengths of which one may be -1.
class NewShape {
public:
    NewShape(const Shape& whole) : known_(whole) {}

    template <std::integral... Lengths>
        requires(sizeof...(Lengths) <= Shape::max_rank)
    NewShape(Lengths... lengths) {
        (append(saturated(lengths)), ...);
    }

    // The open length is the one that gives this size.
    Shape with_size(std::size_t size) const;

private:
    void append(std::int64_t length);

    Shape known_;
    std::optional<std::size_t> open_axis_;
};

/// A distance along each axis.
struct Shift : PerAxis {
    using PerAxis::PerAxis;

    // Throws a `LaunchError` unless it has a distance for each axis.
    void expect_fit(const Shape& shape) const;
};

}  // namespace detail
}  // namespace kiln
