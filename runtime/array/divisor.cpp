// Granlund and Montgomery's multiplication by a reciprocal.
#include "runtime/array/divisor.hpp"

#include <kiln/array/fusion.hpp>

namespace kiln::detail {

Divisor Divisor::of(std::size_t number) {
    const int shift = static_cast<int>(std::bit_width(number - 1));
    return {as_view_number(static_cast<std::uint32_t>(((std::uint64_t{1} << (31 + shift)) + number - 1) / number)),
            as_view_number(shift)};
}

Value<std::int32_t> Divisor::quotient_of(const Value<std::int32_t>& dividend) const {
    const auto product = cast<std::uint64_t>(cast<std::uint32_t>(dividend)) * reciprocal;
    return cast<std::uint32_t>(product >> 31) >> shift;
}

}  // namespace kiln::detail
