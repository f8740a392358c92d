// Functions that <cmath> lacks.
#pragma once

#include <kiln/lang/control.hpp>
#include <kiln/lang/math.hpp>

#include <utility>

namespace kiln {
namespace detail {

/// The coefficients, from the highest power down.
struct Rational {
    std::array<double, 8> numerator, denominator;

    template <KernelFloating T>
    T operator()(const T& x) const {
        const auto horner = [&](const std::array<double, 8>& coefficients) {
            T total = static_cast<Plain<T>>(coefficients[0]);
            for (std::size_t k = 1; k < coefficients.size(); ++k)
                total = total * x + static_cast<Plain<T>>(coefficients[k]);
            return total;
        };
        const T above = horner(numerator);
        return above / horner(denominator);
    }
};

// M. J. Wichura, "Algorithm AS 241: The Percentage Points of the Normal Distribution", Applied Statistics 37 (1988).
inline constexpr Rational quantile_centre{{2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
                                           13731.69376550946, 1971.5909503065513, 133.14166789178438,
                                           3.3871328727963665},
                                          {5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
                                           5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0}};
inline constexpr Rational quantile_tail{
    {0.0007745450142783414, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684, 3.6478483247632045,
     5.769497221460691, 4.630337846156546, 1.4234371107496835},
    {1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457, 0.14810397642748008, 0.6897673349851,
     1.6763848301838038, 2.053191626637759, 1.0}};
inline constexpr Rational quantile_far_tail{
    {2.0103343992922881e-07, 2.7115555687434876e-05, 0.0012426609473880784, 0.026532189526576124, 0.29656057182850487,
     1.7848265399172913, 5.463784911164114, 6.657904643501103},
    {2.0442631033899397e-15, 1.421511758316446e-07, 1.8463183175100548e-05, 0.0007868691311456133, 0.014875361290850615,
     0.1369298809227358, 0.599832206555888, 1.0}};

template <KernelNumber Condition, class F>
void when(const Condition& condition, F body) {
    if constexpr (TracedNumber<Condition>) if_(condition, body);
    else if (condition) body();
}

}  // namespace detail

/// The inverse of the standard normal distribution function: infinite at 0 and 1, and NaN beyond them.
template <KernelFloating T>
T normal_quantile(const T& probability) {
    using Real = detail::Plain<T>;
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    const T p = probability, q = p - Real(0.5);
    T x = q * detail::quantile_centre(Real(0.180625) - q * q);
    detail::when(kiln::abs(q) > Real(0.425), [&] {
        const T r = kiln::sqrt(-kiln::log(kiln::min(p, 1 - p)));
        x = detail::quantile_tail(r - Real(1.6));
        detail::when(r > 5, [&] { x = select(kiln::isinf(r), r, detail::quantile_far_tail(r - 5)); });
        x = kiln::copysign(x, q);
    });
    return x;
}

/// `1 / sqrt(x)`.
template <KernelNumber T>
auto rsqrt(const T& x) {
    const auto root = kiln::sqrt(cast<detail::Real<T>>(x));
    [[maybe_unused]] const detail::ConstantsIfTraced<T> constants{};
    return 1 / root;
}

/// `a` where `t` is 0, and `b` where it is 1.
template <KernelNumber A, KernelNumber B, KernelNumber T>
auto mix(const A& a, const B& b, const T& t) {
    using Real = detail::Real<A, B, T>;
    return cast<Real>(a) + (cast<Real>(b) - cast<Real>(a)) * cast<Real>(t);
}

/// The nearest value that `To` can hold. A floating one is truncated, and NaN gives 0.
template <std::integral To, KernelNumber From>
    requires(!std::same_as<To, bool>)
constexpr auto saturate_cast(const From& value) {
    using Source = detail::Promoted<From>;
    if constexpr (KernelFloating<From>) {
        return cast<To>(value);
    } else {
        using Limits = std::numeric_limits<Source>;
        constexpr auto lowest = +std::numeric_limits<To>::min(), highest = +std::numeric_limits<To>::max();
        constexpr Source low = std::cmp_less(lowest, Limits::min()) ? Limits::min() : static_cast<Source>(lowest);
        constexpr Source high = std::cmp_greater(highest, Limits::max()) ? Limits::max() : static_cast<Source>(highest);
        [[maybe_unused]] const detail::ConstantsIfTraced<From> constants{};
        return cast<To>(kiln::clamp(cast<Source>(value), low, high));
    }
}

/// The upper half of the full product.
template <KernelInteger A, KernelInteger B>
constexpr auto mul_hi(const A& a, const B& b) {
    using T = detail::Common<A, B>;
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    using Either = std::conditional_t<detail::all_plain<A, B>, Wide, Value<Wide>>;
    const Either x = cast<T>(a), y = cast<T>(b);
    [[maybe_unused]] const detail::ConstantsIfTraced<Either> constants{};
    if constexpr (sizeof(T) < 8) {
        return cast<T>((x * y) >> (8 * sizeof(T)));
    } else {
        constexpr Wide low = 0xffffffff;
        const auto carry = cast<Wide>((cast<std::uint64_t>(x & low) * cast<std::uint64_t>(y & low)) >> 32);
        const auto middle = (x >> 32) * (y & low) + carry;
        return cast<T>((x >> 32) * (y >> 32) + (middle >> 32) + (((x & low) * (y >> 32) + (middle & low)) >> 32));
    }
}

/// With one signed factor, the result is signed.
template <KernelInteger A, KernelInteger B>
    requires detail::MixedSigns<A, B>
constexpr auto mul_hi(const A& a, const B& b) {
    using T = detail::Common<A, B>;
    const auto excess = [](const auto& x, const auto& other) { return select(x < 0, cast<T>(other), T{0}); };
    const auto high = kiln::mul_hi(cast<T>(a), cast<T>(b));
    if constexpr (std::is_signed_v<detail::Plain<A>>) return cast<std::make_signed_t<T>>(high - excess(a, b));
    else return cast<std::make_signed_t<T>>(high - excess(b, a));
}

}  // namespace kiln
