#pragma once

#include <kiln/lang/value.hpp>

namespace kiln::detail {

/// A number that a kernel divides by, as arguments that follow from its call's lengths alone.
struct Divisor {
    /// Of dividends below 2^31.
    static Divisor of(std::size_t number);

    Value<std::int32_t> quotient_of(const Value<std::int32_t>& dividend) const;

    Value<std::uint32_t> reciprocal;
    Value<int> shift;
};

}  // namespace kiln::detail
