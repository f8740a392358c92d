#include "jit/lang/hints.hpp"
#include "jit/tree/tree.hpp"

#include <kiln/array/views.hpp>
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

void throw_gather_from_nothing(Location where) {
    throw LaunchError(fmt::format("kiln: gather ({}): the source has no elements.", describe(where)));
}

}  // namespace kiln::detail
