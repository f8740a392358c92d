#pragma once

#include <kiln/array/views.hpp>
#include <kiln/lang/working.hpp>

#include <iosfwd>

namespace kiln {
namespace detail {

/// Of a long array, only those at both ends of each axis.
std::vector<std::int64_t> shown_indices(const Shape& shape);
void print_shown(std::ostream& out, const Shape& shape, const MemoryRange& shown, const Layout& type);

inline constexpr std::size_t longest_printed_whole = 1000;

}  // namespace detail

/// Prints it by its shape, with the stream's precision. Beyond 1,000 elements, each axis shows three at each end.
template <ArrayLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
    using namespace detail;
    using T = Working<ElementOf<X>>;
    const Shape shape = as_expression(x).shape();
    const Buffer<T> shown = shape.size() <= longest_printed_whole
                                ? Buffer<T>(as_expression(x))
                                : Buffer<T>(kiln::gather(x, Buffer(shown_indices(shape), x.device())));
    print_shown(out, shape, Storage::of(shown), layout_of<T>);
    return out;
}

}  // namespace kiln
