// The caller's own containers.
#pragma once

#include <kiln/lang/pointer.hpp>

#include <iterator>
#include <memory>

namespace kiln {
namespace detail {

/// The type of a container's elements.
template <class Range>
using RangeElement = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

[[noreturn]] void throw_not_contiguous(Location where);

}  // namespace detail

/// Contiguous memory of the host: a std::vector, a std::span, an array.
template <class T>
concept HostRange = requires(T& range) {
    std::size(range);
    requires KernelElement<detail::RangeElement<T>>;
};

namespace detail {

/// `data()` and `size()` do not promise that the elements are neighbours: a row of Eigen's has both.
template <HostRange Range>
bool is_contiguous(Range& range) {
    const auto size = static_cast<std::size_t>(std::size(range));
    if constexpr (requires { range.innerStride() * range.innerSize() * range.outerStride() * range.outerSize(); }) {
        return size == 0 || ((range.innerSize() == 1 || range.innerStride() == 1) &&
                             (range.outerSize() == 1 || range.outerStride() == range.innerSize()));
    } else if constexpr (std::ranges::contiguous_range<Range>) {
        return true;
    } else if constexpr (requires { std::addressof(*std::begin(range)) == std::data(range); }) {
        auto* next = std::data(range);
        for (const auto& element : range)
            if (std::addressof(element) != next++) return false;
        return true;
    } else if constexpr (requires { std::addressof(range[0]) == std::data(range); }) {
        for (auto k = decltype(std::size(range)){0}; k < std::size(range); ++k)
            if (std::addressof(range[k]) != std::data(range) + k) return false;
        return true;
    } else {
        static_assert(never<Range>, "kiln: nothing shows that this range is contiguous; if it is, pass "
                                    "std::span(range.data(), range.size())");
        return false;
    }
}

/// Throws a `LaunchError` unless the range is contiguous.
template <HostRange Range>
std::span<RangeElement<Range>> elements_of(Range& range, Location where) {
    if (!detail::is_contiguous(range)) throw_not_contiguous(where);
    return {std::data(range), static_cast<std::size_t>(std::size(range))};
}

}  // namespace detail
}  // namespace kiln
