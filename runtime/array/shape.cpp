#include <kiln/array/shape.hpp>
#include <kiln/runtime/right_side.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace kiln {

void Shape::throw_no_axis(std::size_t axis) const {
    throw detail::SizeError(fmt::format("kiln: an array of shape {} has no axis {}.", to_string(*this), axis));
}

// Empty axes count as 1, so that no stride overflows either.
void Shape::append(std::size_t length) {
    constexpr std::size_t most = std::size_t{1} << 62;
    std::size_t product = std::max(length, std::size_t{1});
    bool overflows = false;
    for (std::size_t axis = 0; axis < rank_; ++axis)
        overflows |= __builtin_mul_overflow(product, std::max(lengths_[axis], std::size_t{1}), &product);
    if (rank_ == max_rank || overflows || product > most)
        throw detail::SizeError(
            fmt::format("kiln: a shape has at most {} axes and 2^62 elements; {} cannot take an axis of {}.", max_rank,
                        to_string(*this), length));
    lengths_[rank_++] = length;
    size_ *= length;
}

std::size_t Axis::in(const Shape& shape) const {
    const auto rank = static_cast<std::int64_t>(shape.rank());
    if (number >= rank || number < -rank)
        detail::rethrow_at(
            detail::SizeError(fmt::format("kiln: an array of shape {} has no axis {}.", to_string(shape), number)),
            where);
    return static_cast<std::size_t>(number < 0 ? number + rank : number);
}

std::string to_string(const Shape& shape) {
    std::vector<std::size_t> lengths;
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) lengths.push_back(shape[axis]);
    return fmt::format("{{{}}}", fmt::join(lengths, ", "));
}

namespace detail {
namespace {

std::size_t distance_of(std::int64_t step) {
    return step < 0 ? 0 - static_cast<std::size_t>(step) : static_cast<std::size_t>(step);
}

std::size_t place_of(std::int64_t index, std::size_t axis, const Shape& shape) {
    if (index >= 0) return static_cast<std::size_t>(index);
    if (distance_of(index) > shape[axis])
        throw SizeError(fmt::format("kiln::sliced: the index {} would leave axis {} of the shape {}.", index, axis,
                                    to_string(shape)));
    return shape[axis] - distance_of(index);
}

/// How many elements lie from the offset to the axis's end, in the direction of the step.
std::size_t room_for(std::size_t offset, std::ptrdiff_t step, std::size_t length) {
    if (offset >= length) return 0;
    const auto stride = static_cast<std::size_t>(step);
    return 1 + (step > 0 ? (length - 1 - offset) / stride : offset / (0 - stride));
}

}  // namespace

Shape broadcast(const Shape& a, const Shape& b) {
    if (a.rank() < b.rank()) return broadcast(b, a);
    if (b.rank() == 0 || a == b) return a;
    const std::size_t missing = a.rank() - b.rank();
    Shape common;
    for (std::size_t axis = 0; axis < a.rank(); ++axis) {
        const std::size_t other = axis < missing ? 1 : b[axis - missing];
        if (a[axis] != other && a[axis] != 1 && other != 1)
            throw SizeError(
                fmt::format("kiln: the shapes {} and {} do not broadcast together.", to_string(a), to_string(b)));
        common.append(other == 1 ? a[axis] : other);
    }
    return common;
}

Shape with_axis_replaced(const Shape& shape, std::size_t axis, const Shape& others) {
    Shape result;
    for (std::size_t own = 0; own < shape.rank(); ++own) {
        if (own != axis) result.append(shape[own]);
        for (std::size_t other = 0; own == axis && other < others.rank(); ++other) result.append(others[other]);
    }
    return result;
}

Lines Lines::of(const Shape& shape, std::size_t axis) {
    Lines lines{.length = shape[axis]};
    for (std::size_t other = 0; other < shape.rank(); ++other)
        if (other != axis) (other < axis ? lines.outer : lines.inner) *= shape[other];
    return lines;
}

void NewShape::append(std::int64_t length) {
    if (length == -1 && open_axis_) throw SizeError("kiln::reshape: only one length may be -1.");
    if (length == -1) open_axis_ = known_.rank();
    known_.append(length == -1 ? 1 : to_size(length));
}

Shape NewShape::with_size(std::size_t size) const {
    if (!open_axis_) return known_;
    if (known_.size() == 0 || size % known_.size() != 0)
        throw SizeError(
            fmt::format("kiln::reshape: no one length in the place of -1 gives {} elements, since the others give {}.",
                        size, known_.size()));
    return with_axis_replaced(known_, *open_axis_, size / known_.size());
}

Strides Strides::contiguous(const Shape& shape, std::size_t size) {
    if (shape.size() != size)
        throw SizeError(fmt::format("kiln: an array of {} elements cannot take the shape {}.", size, to_string(shape)));
    Strides strides{shape, size};
    std::int64_t step = 1;
    for (std::size_t axis = shape.rank(); axis-- > 0;)
        strides.steps[axis] = std::exchange(step, step * static_cast<std::int64_t>(shape[axis]));
    return strides;
}

Strides Strides::spanning(const Shape& shape, std::span<const std::int64_t> steps) {
    if (steps.size() != shape.rank())
        throw SizeError(
            fmt::format("kiln: the shape {} needs a stride for each axis, not {}.", to_string(shape), steps.size()));
    if (shape.size() == 0) return contiguous(shape, 0);
    Strides strides{shape, 1};
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == 1) continue;
        constexpr std::size_t farthest = std::size_t{1} << 48;
        const std::int64_t step = strides.steps[axis] = steps[axis];
        if (distance_of(step) > farthest / shape[axis])
            throw SizeError(fmt::format("kiln: the strides {{{}}} of the shape {} reach beyond any memory.",
                                        fmt::join(steps, ", "), to_string(shape)));
        strides.source_size += distance_of(step) * (shape[axis] - 1);
        if (step < 0) strides.offset -= step * static_cast<std::int64_t>(shape[axis] - 1);
    }
    return strides;
}

void Strides::expect_distinct_elements() const {
    if (inner) inner->expect_distinct_elements();
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
        std::size_t reach_of_finer_axes = 0;
        for (std::size_t other = 0; other < shape.rank(); ++other)
            if (other != axis && distance_of(steps[other]) <= distance_of(steps[axis]))
                reach_of_finer_axes += distance_of(steps[other]) * (shape[other] - 1);
        if (shape[axis] > 1 && distance_of(steps[axis]) <= reach_of_finer_axes)
            throw SizeError(fmt::format("kiln: a view of shape {} with the strides {{{}}} may have one element in "
                                        "several places, so it cannot be assigned to.",
                                        to_string(shape), fmt::join(std::span(steps).first(shape.rank()), ", ")));
    }
}

bool Strides::is_contiguous() const {
    std::size_t dense = 1;
    for (std::size_t axis = shape.rank(); axis-- > 0; dense *= shape[axis])
        if (shape[axis] > 1 && steps[axis] != static_cast<std::int64_t>(dense)) return shape.size() == 0;
    return !inner;
}

Strides Strides::reshaped(const Shape& other) const {
    Strides result = contiguous(other, shape.size());
    if (other == shape) return *this;
    if (is_contiguous()) result.source_size = source_size, result.offset = offset;
    else result.inner = std::make_shared<Strides>(*this);
    return result;
}

Strides Strides::permuted(std::span<const std::size_t> axes) const {
    std::vector<std::size_t> backwards(shape.rank());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    if (axes.empty()) axes = backwards;
    if (!std::ranges::is_permutation(axes, backwards))
        throw SizeError(fmt::format("kiln::transposed: {{{}}} does not name each axis of the shape {} once.",
                                    fmt::join(axes, ", "), to_string(shape)));
    Strides result{{}, source_size, offset, {}, inner};
    for (const std::size_t axis : axes) {
        result.steps[result.shape.rank()] = steps[axis];
        result.shape.append(shape[axis]);
    }
    return result;
}

Strides Strides::sliced(std::span<const Cut> cuts) const {
    static const Cut whole_axis{Slice{}};
    Strides result{{}, source_size, offset, {}, inner};
    for (std::size_t axis = 0; axis < std::max(shape.rank(), cuts.size()); ++axis) {
        const Cut& cut = axis < cuts.size() ? cuts[axis] : whole_axis;
        const Slice slice = cut.index ? Slice{place_of(*cut.index, axis, shape), 1} : cut.slice;
        if (slice.step == 0) throw SizeError("kiln::sliced: a step cannot be 0.");
        const std::size_t first = slice.offset.value_or(slice.step < 0 && shape[axis] != 0 ? shape[axis] - 1 : 0);
        const std::size_t room = room_for(first, slice.step, shape[axis]), count = slice.count.value_or(room);
        if (count > room || first > shape[axis])
            throw SizeError(fmt::format("kiln::sliced: {} elements from index {} in steps of {} would leave axis {} of "
                                        "the shape {}.",
                                        count, first, slice.step, axis, to_string(shape)));
        result.offset += static_cast<std::int64_t>(first) * steps[axis];
        if (cut.index) continue;
        result.steps[result.shape.rank()] = steps[axis] * (count > 1 ? slice.step : 1);
        result.shape.append(count);
    }
    if (result.shape.size() == 0) result.offset = 0, result.inner = nullptr;
    return result;
}

Strides Strides::broadcast_to(const Shape& larger) const {
    if (larger == shape) return *this;
    if (broadcast(shape, larger) != larger)
        throw SizeError(
            fmt::format("kiln: the shape {} does not broadcast to {}.", to_string(shape), to_string(larger)));
    Strides result{larger, source_size, offset, {}, inner};
    for (std::size_t axis = 0; axis < shape.rank(); ++axis)
        result.steps[axis + larger.rank() - shape.rank()] = shape[axis] == 1 ? 0 : steps[axis];
    return result;
}

void throw_without_strides(const Shape& shape) {
    throw SizeError(fmt::format("kiln: this view of shape {} was reshaped from one with gaps, and has no strides. "
                                "Copy it with eval_shaped first.",
                                to_string(shape)));
}

void Shift::expect_fit(const Shape& shape) const {
    if (rank != shape.rank())
        throw SizeError(
            fmt::format("kiln::shifted: the shape {} needs a distance for each axis, not {}.", to_string(shape), rank));
}

}  // namespace detail
}  // namespace kiln
