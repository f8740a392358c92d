#include <kiln/algorithm/even_bins.hpp>

namespace kiln::detail {

// The estimate is right or one too low.
Value<std::uint64_t> wide_bin(const Value<std::uint64_t>& distance, std::uint64_t bins, std::uint64_t width) {
    using Word = Value<std::uint64_t>;
    const Word count = as_argument(bins), whole = as_argument(width);
    const Word estimate =
        kiln::mul_hi(distance, as_argument(static_cast<std::uint64_t>((AnyInteger{bins} << 64) / width)));
    const ConstantLiterals constants;
    const auto product = [](const Word& a, const Word& b) { return detail::tuple_of(kiln::mul_hi(a, b), a * b); };
    return estimate + cast<std::uint64_t>(product(distance, count) >= product(estimate + 1U, whole));
}

}  // namespace kiln::detail
