// Traced `std::complex`, with its operators and functions. Those of plain ones are the standard library's.
#pragma once

#include <kiln/lang/elementwise.hpp>

#include <complex>
#include <numbers>

namespace kiln {
namespace detail {

template <class T>
inline constexpr bool is_complex = false;
template <>
inline constexpr bool is_complex<std::complex<float>> = true;
template <>
inline constexpr bool is_complex<std::complex<double>> = true;

template <class T>
    requires is_complex<std::complex<T>>
struct Parts<std::complex<T>> {
    static constexpr auto leaves = repeat_leaves<T, 2>();
    using Types = TypeList<T, T>;

    struct Members {
        explicit Members(const Operand*& next)
            : real_(Access::take<Value<T>>(next)), imag_(Access::take<Value<T>>(next)) {}

        Value<T> real() const { return real_; }
        Value<T> imag() const { return imag_; }
        void real(const Value<T>& part) { real_ = part; }
        void imag(const Value<T>& part) { imag_ = part; }

    private:
        friend Parts;

        Value<T> real_, imag_;
    };

    template <class Object, class F>
    static constexpr decltype(auto) unpack(Object& object, const F& f) {
        if constexpr (is_complex<std::remove_const_t<Object>>) return f(object.real(), object.imag());
        else return f(object.real_, object.imag_);
    }
};

}  // namespace detail

/// A `std::complex<float>` or `std::complex<double>`, plain or traced.
template <class T>
concept KernelComplex = KernelData<T> && detail::is_complex<detail::Plain<T>>;

/// A `Value` of a `std::complex<float>` or `std::complex<double>`.
template <class T>
concept TracedComplex = KernelComplex<T> && TracedData<T>;

namespace detail {

/// Any number, plain or traced.
template <class T>
concept RealOrComplex = KernelNumber<T> || Small<T> || KernelComplex<T>;

/// A complex number with a real or a complex one. At least one is traced.
template <class A, class B>
concept ComplexOperands =
    (KernelComplex<A> || KernelComplex<B>) && RealOrComplex<A> && RealOrComplex<B> && !all_plain<A, B>;

template <class T>
inline constexpr bool has_doubles = std::same_as<Plain<T>, double> || std::same_as<Plain<T>, std::complex<double>>;

/// The type of the parts of a result.
template <class... Ts>
using PartOf = std::conditional_t<(has_doubles<Ts> || ...), double, float>;

template <class T>
using Complex = Value<std::complex<T>>;

template <class T, RealOrComplex From>
    requires is_complex<std::complex<T>> && (!std::same_as<From, std::complex<T>>)
struct Conversion<std::complex<T>, From> {
    static constexpr bool is_implicit = true;

    static constexpr std::complex<T> apply(const From& plain) {
        if constexpr (is_complex<From>) return std::complex<T>(plain);
        else return static_cast<T>(plain);
    }

    static Complex<T> apply(const Value<From>& traced) {
        if constexpr (is_complex<From>) return {traced.real(), traced.imag()};
        else return {Value<T>(traced), Value<T>()};
    }
};

template <class T, RealOrComplex Z>
Value<T> real_part(const Z& z) {
    if constexpr (KernelComplex<Z>) return z.real();
    else return z;
}

/// `usual`, unless `part` is 0: then that zero, with its sign.
template <class T>
Value<T> unless_zero(const Value<T>& part, const Value<T>& usual) {
    return Access::adopt<Value<T>>(
        record::special_case(Access::operand(part == 0), Access::operand(part), Access::operand(usual)));
}

/// By Smith's method, of operands that are first brought away from the ends of the range.
template <class T>
Complex<T> complex_quotient(const Complex<T>& above, const Complex<T>& below) {
    const ConstantLiterals constants;
    constexpr T large = std::numeric_limits<T>::max() / 4, small = std::numeric_limits<T>::min() * 0x1p60F;
    const auto factor_for = [&](const Complex<T>& z) {
        const Value<T> size = kiln::max(kiln::abs(z.real()), kiln::abs(z.imag()));
        return select(size > large, T{0.25}, select(size < small, T{0x1p60}, T{1}));
    };
    const Value<T> up = factor_for(above), down = factor_for(below);
    const Value<T> a = above.real() * up, b = above.imag() * up, c = below.real() * down, d = below.imag() * down;
    const Value<bool> is_flat = kiln::abs(c) >= kiln::abs(d);
    const Value<T> longer = select(is_flat, c, d), shorter = select(is_flat, d, c), first = select(is_flat, a, b),
                   second = select(is_flat, b, a);
    const Value<T> ratio = unless_zero(shorter, shorter / longer), divisor = longer + shorter * ratio;
    const Value<T> imaginary = (second - first * ratio) / divisor * (down / up);
    return {(first + second * ratio) / divisor * (down / up), select(is_flat, imaginary, -imaginary)};
}

template <class T>
Complex<T> times_i(const Complex<T>& z) {
    return {-z.imag(), z.real()};
}

template <class T>
Complex<T> over_i(const Complex<T>& z) {
    return {z.imag(), -z.real()};
}

}  // namespace detail

// A real operand leaves the other part alone, as in the standard library.
template <class A, class B>
    requires detail::ComplexOperands<A, B>
auto operator+(const A& a, const B& b) {
    using namespace detail;
    using T = PartOf<A, B>;
    const Value<T> real = real_part<T>(a) + real_part<T>(b);
    if constexpr (!KernelComplex<A>) return Complex<T>(real, b.imag());
    else if constexpr (!KernelComplex<B>) return Complex<T>(real, a.imag());
    else return Complex<T>(real, Value<T>(a.imag()) + Value<T>(b.imag()));
}

template <class A, class B>
    requires detail::ComplexOperands<A, B>
auto operator-(const A& a, const B& b) {
    using namespace detail;
    using T = PartOf<A, B>;
    const Value<T> real = real_part<T>(a) - real_part<T>(b);
    if constexpr (!KernelComplex<A>) return Complex<T>(real, -b.imag());
    else if constexpr (!KernelComplex<B>) return Complex<T>(real, a.imag());
    else return Complex<T>(real, Value<T>(a.imag()) - Value<T>(b.imag()));
}

template <class A, class B>
    requires detail::ComplexOperands<A, B>
auto operator*(const A& a, const B& b) {
    using namespace detail;
    using T = PartOf<A, B>;
    const Value<T> x = real_part<T>(a), u = real_part<T>(b);
    if constexpr (!KernelComplex<A>) return Complex<T>(x * u, x * b.imag());
    else if constexpr (!KernelComplex<B>) return Complex<T>(x * u, a.imag() * u);
    else return Complex<T>(x * u - Value<T>(a.imag()) * b.imag(), x * b.imag() + a.imag() * u);
}

/// It overflows only where the result does.
template <class A, class B>
    requires detail::ComplexOperands<A, B>
auto operator/(const A& a, const B& b) {
    using namespace detail;
    using T = PartOf<A, B>;
    if constexpr (KernelComplex<B>) return complex_quotient<T>(Complex<T>(a), Complex<T>(b));
    else return Complex<T>(a.real() / Value<T>(b), a.imag() / Value<T>(b));
}

template <class A, class B>
    requires detail::ComplexOperands<A, B>
Value<bool> operator==(const A& a, const B& b) {
    const detail::Complex<detail::PartOf<A, B>> left(a), right(b);
    return (left.real() == right.real()) & (left.imag() == right.imag());
}

template <class A, class B>
    requires detail::ComplexOperands<A, B>
Value<bool> operator!=(const A& a, const B& b) {
    return !(a == b);
}

#define KILN_X(symbol)                                                                                                 \
    template <TracedComplex A, detail::RealOrComplex B>                                                                \
    A& operator symbol##=(A & a, const B & b) {                                                                        \
        return a = A(a symbol b);                                                                                      \
    }
// clang-format off
KILN_X(+) KILN_X(-) KILN_X(*) KILN_X(/)
#undef KILN_X

// `T` is the type of a part. The numbers in these cannot change.
#define KILN_FUNCTION(name, ...) \
    template <TracedComplex Z> \
    auto name(const Z& operand) { \
        using T [[maybe_unused]] = detail::PartOf<Z>; \
        const Z z = operand; \
        [[maybe_unused]] const Value<T> x = z.real(), y = z.imag(); \
        const detail::ConstantLiterals constants; \
        __VA_ARGS__ \
    }
KILN_FUNCTION(operator+, return z;)
KILN_FUNCTION(operator-, return Z(-x, -y);)
/// The real part.
KILN_FUNCTION(real, return x;)
/// The imaginary part.
KILN_FUNCTION(imag, return y;)
/// The same number with the opposite imaginary part.
KILN_FUNCTION(conj, return Z(x, -y);)
/// The square of the magnitude.
KILN_FUNCTION(norm, return x * x + y * y;)
KILN_FUNCTION(abs, return kiln::hypot(x, y);)
/// The angle, from -pi to pi.
KILN_FUNCTION(arg, return kiln::atan2(y, x);)
KILN_FUNCTION(isnan, return Value<bool>(kiln::isnan(x) | kiln::isnan(y));)
KILN_FUNCTION(isinf, return Value<bool>(kiln::isinf(x) | kiln::isinf(y));)
KILN_FUNCTION(isfinite, return Value<bool>(kiln::isfinite(x) & kiln::isfinite(y));)
/// The number itself, or for any infinite one the real infinity.
KILN_FUNCTION(proj, return select(kiln::isinf(z), Z(std::numeric_limits<T>::infinity(), kiln::copysign(T{0}, y)), z);)
// The size comes in two halves, since it may overflow where the result does not.
KILN_FUNCTION(exp,
    const Value<T> half = kiln::exp(x / 2);
    return Z(half * kiln::cos(y) * half, detail::unless_zero(y, half * kiln::sin(y) * half));)
KILN_FUNCTION(log,
    const Value<T> longer = kiln::max(kiln::abs(x), kiln::abs(y)), shorter = kiln::min(kiln::abs(y), kiln::abs(x));
    const Value<bool> is_near_one = (longer > T{0.5}) & (longer < 2) & !kiln::isnan(z), is_large = longer > std::numeric_limits<T>::max() / 2;
    const Value<T> scale = select(is_large, T{0.5}, T{1});
    return Z(select(is_near_one, kiln::log1p((longer - 1) * (longer + 1) + shorter * shorter) / 2,
                    kiln::log(kiln::hypot(x * scale, y * scale)) + select(is_large, std::numbers::ln2_v<T>, T{0})),
             kiln::arg(z));)
KILN_FUNCTION(log10, return kiln::log(z) * std::numbers::log10e_v<T>;)
KILN_FUNCTION(sqrt,
    const Value<T> scale = select(kiln::max(kiln::abs(x), kiln::abs(y)) > 1, T{0.25}, T{0x1p54});
    const Value<T> root = kiln::sqrt((kiln::abs(x * scale) + kiln::hypot(x * scale, y * scale)) / 2) * select(scale < 1, T{2}, T{0x1p-27});
    const Value<T> other = select(root == 0, T{0}, select(kiln::isinf(y), root, kiln::abs(y) / root / 2));
    return Z(select(kiln::signbit(x), other, root), kiln::copysign(select(kiln::signbit(x), root, other), y));)
KILN_FUNCTION(sinh, return Z(kiln::sinh(x) * kiln::cos(y), detail::unless_zero(y, kiln::cosh(x) * kiln::sin(y)));)
KILN_FUNCTION(cosh, return Z(kiln::cosh(x) * kiln::cos(y), detail::unless_zero(y, kiln::sinh(x) * kiln::sin(y)));)
// These four are Kahan's formulas.
KILN_FUNCTION(tanh,
    const Value<T> t = kiln::tan(y), s = kiln::sinh(x), beta = 1 + t * t, divisor = 1 + beta * s * s;
    const Value<bool> is_far = kiln::abs(x) > 20;
    return Z(select(is_far, kiln::copysign(T{1}, x), beta * kiln::sqrt(1 + s * s) * s / divisor),
             select(is_far, 4 * t / beta * kiln::exp(-2 * kiln::abs(x)), t / divisor));)
KILN_FUNCTION(asin,
    const Z less = kiln::sqrt(Z(1 - x, -y)), more = kiln::sqrt(Z(1 + x, y));
    return Z(kiln::atan2(x, less.real() * more.real() - less.imag() * more.imag()),
             kiln::asinh(less.real() * more.imag() - less.imag() * more.real()));)
KILN_FUNCTION(acos,
    const Z less = kiln::sqrt(Z(1 - x, -y)), more = kiln::sqrt(Z(1 + x, y));
    return Z(2 * kiln::atan2(less.real(), more.real()), kiln::asinh(more.real() * less.imag() - more.imag() * less.real()));)
KILN_FUNCTION(acosh,
    const Z less = kiln::sqrt(Z(x - 1, y)), more = kiln::sqrt(Z(x + 1, y));
    return Z(kiln::asinh(less.real() * more.real() + less.imag() * more.imag()), 2 * kiln::atan2(less.imag(), more.real()));)
KILN_FUNCTION(atanh,
    const Value<T> a = kiln::abs(x), distance = kiln::hypot(1 - a, y), size = kiln::max(kiln::max(a, kiln::abs(y)), 1);
    return Z(kiln::copysign(kiln::log1p(a / distance / distance * 4) / 4, x),
             kiln::atan2(y / size * 2, (1 - a) / size * (1 + a) - y / size * y) / 2);)
KILN_FUNCTION(sin, return detail::over_i(kiln::sinh(detail::times_i(z)));)
KILN_FUNCTION(cos, return kiln::cosh(detail::times_i(z));)
KILN_FUNCTION(tan, return detail::over_i(kiln::tanh(detail::times_i(z)));)
KILN_FUNCTION(asinh, return detail::times_i(kiln::asin(detail::over_i(z)));)
KILN_FUNCTION(atan, return detail::over_i(kiln::atanh(detail::times_i(z)));)
#undef KILN_FUNCTION

// Of a real number.
#define KILN_X(name, ...) \
    template <TracedNumber X> \
    auto name(const X& operand) { \
        const Value<detail::Real<X>> x = operand; \
        return __VA_ARGS__; \
    }
KILN_X(real, x)
KILN_X(imag, decltype(x)())
KILN_X(conj, detail::Complex<detail::Real<X>>(x))
KILN_X(norm, x * x)
KILN_X(arg, kiln::atan2(decltype(x)(), x))
#undef KILN_X
    // clang-format on

    // This form is the better match where `std::polar`, which takes any type, is found too.
    /// The complex number with this magnitude and angle.
    template <std::floating_point T>
    Value<std::complex<T>> polar(const Value<T>& size, const Value<T>& angle) {
    return {size * kiln::cos(angle), size * kiln::sin(angle)};
}

template <KernelNumber Size, KernelNumber Angle>
    requires(!detail::all_plain<Size, Angle>)
auto polar(const Size& size, const Angle& angle) {
    using Part = Value<detail::PartOf<Size, Angle>>;
    return kiln::polar(Part(size), Part(angle));
}

template <class A, class B>
    requires detail::ComplexOperands<A, B>
auto pow(const A& base, const B& exponent) {
    using Z = detail::Complex<detail::PartOf<A, B>>;
    const Z z(base), power(exponent);
    const detail::ConstantLiterals constants;
    return select(z == 0, Z(power == 0), kiln::exp(power * kiln::log(z)));
}

}  // namespace kiln
