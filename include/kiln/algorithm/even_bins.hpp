// From a value to its bin in a histogram, or to -1.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln::detail {

__extension__ using AnyInteger = __int128;

/// Throws a `LaunchError` unless the bins can be found.
void expect_bins(bool are_bounds_sound, std::size_t bins, Location where);

/// `distance * bins / width`, where the product has more than 64 bits.
Value<std::uint64_t> wide_bin(const Value<std::uint64_t>& distance, std::uint64_t bins, std::uint64_t width);

template <std::integral Element>
auto integer_bins(AnyInteger low, AnyInteger high, std::size_t bins, Location where) {
    using Wide = std::conditional_t<std::is_unsigned_v<Element> && sizeof(Element) == 8, std::uint64_t, std::int64_t>;
    using Limits = std::numeric_limits<Wide>;
    expect_bins(low < high && high - low <= std::numeric_limits<std::uint64_t>::max(), bins, where);
    const auto width = static_cast<std::uint64_t>(high - low);
    const bool is_narrow = AnyInteger{width} * bins <= std::numeric_limits<std::uint64_t>::max();
    // A bound may lie beyond the elements' type.
    const bool is_open = high > Limits::max(), is_empty = low > Limits::max() || high <= Limits::min();
    const auto first = static_cast<Wide>(is_empty || low < Limits::min() ? Limits::min() : low);
    const auto end = static_cast<Wide>(is_empty ? Limits::min() : high);
    return [=](const Value<Wide>& value) {
        const auto distance = cast<std::uint64_t>(value) - as_argument(static_cast<std::uint64_t>(low));
        const Value<bool> is_inside = is_open && !is_empty ? +(value >= as_argument(first))
                                                           : (value >= as_argument(first)) & (value < as_argument(end));
        if (is_narrow) return kiln::select(is_inside, cast<int>(distance * as_argument(bins) / as_argument(width)), -1);
        return kiln::select(is_inside, cast<int>(wide_bin(distance, bins, width)), -1);
    };
}

template <std::floating_point Bound>
auto floating_bins(Bound low, Bound high, std::size_t bins, Location where) {
    const Bound scale = low < high ? static_cast<Bound>(bins) / (high - low) : 0;
    expect_bins(low < high && std::isfinite(high - low) && std::isfinite(scale), bins, where);
    return [=](const Value<Bound>& value) {
        const Value<Bound> first = as_argument(low);
        const auto bin =
            kiln::min(cast<int>((value - first) * as_argument(scale)), as_argument(static_cast<int>(bins) - 1));
        return kiln::select((value >= first) & (value < as_argument(high)), bin, -1);
    };
}

template <ScalarType Element, ScalarType Low, ScalarType High>
auto even_bins(Low low, High high, std::size_t bins, Location where) {
    using Bound = Promoted<Element, Low, High>;
    if constexpr (std::integral<Bound>) return integer_bins<Element>(low, high, bins, where);
    else return floating_bins(static_cast<Bound>(low), static_cast<Bound>(high), bins, where);
}

}  // namespace kiln::detail
