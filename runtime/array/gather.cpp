#include "jit/lang/hints.hpp"
#include "jit/tree/tree.hpp"

#include <kiln/array/along_axis.hpp>
#include <kiln/lang/debug.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail {

Index gathered_index(const Index& index, std::size_t size, Location where) {
    const Value<bool> is_inside = cast<std::uint64_t>(index) < as_argument(std::uint64_t{size});
    const ConstantLiterals constants;
    const Index safe = hinted<std::int64_t>(SelectHint::bounds_guard, is_inside, index, Index(0));
    check(is_inside, {"no index of a gather is out of bounds", where});
    return safe;
}

Shape concatenated(const Shape& first, const Shape& second, std::size_t axis) {
    if (first.rank() != second.rank() || with_axis_replaced(first, axis, {}) != with_axis_replaced(second, axis, {}))
        throw SizeError(fmt::format("kiln::concatenate: the shapes {} and {} differ elsewhere than along axis {}.",
                                    to_string(first), to_string(second), axis));
    return with_axis_replaced(first, axis, first[axis] + second[axis]);
}

void throw_gather_from_nothing(Location where) {
    throw LaunchError(fmt::format("kiln: gather ({}): the source has no elements.", describe(where)));
}

}  // namespace kiln::detail
