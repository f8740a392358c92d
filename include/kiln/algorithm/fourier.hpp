// Fourier transforms, with NumPy's signs and scaling.
#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln {

/// The axes that a transform works along. A negative one counts from the end.
struct Axes {
    template <std::integral... Numbers>
        requires(sizeof...(Numbers) >= 1 && sizeof...(Numbers) <= Shape::max_rank)
    explicit Axes(Numbers... all) : numbers(detail::saturated(all)...) {}
    Axes(Axis only) : numbers(only.number) {}

    /// @internal
    detail::PerAxis numbers;
};

namespace detail {

struct FourierTransform {
    enum class Kind : std::uint8_t { fft, ifft, rfft, irfft };

    /// Throws a `LaunchError` unless the two fit. An output that is not shaped takes the shape that it needs.
    FourierTransform(Kind which, const Shape& input, const Shape& output, bool is_output_shaped, const Axes& along,
                     Location where);

    const char* name() const;

    Kind kind;
    Shape from, to;
    /// In the order in which they are transformed.
    Shape axes;
};

/// `define_finish` gives a function from a complex result and its index to the output's element.
template <std::floating_point T>
void run_fourier(const AlgorithmCall& call, const FourierTransform& transform, FunctionRef<Routine()> define_finish,
                 const Destination& out);

template <class F>
concept FourierFunctor = AlgorithmFunctor<F> && !std::same_as<F, Axes>;

template <FourierTransform::Kind Kind>
struct Fourier {
    template <ArrayLike X, WritableArray Out, FourierFunctor F>
    void operator()(const X& x, Out&& out, const Axes& axes, F f, const Plan& plan = {},
                    Location where = here()) const {
        using enum FourierTransform::Kind;
        static_assert(RealOrComplex<ElementOf<X>>, "kiln: a Fourier transform takes real or complex numbers");
        static_assert(Kind != rfft || !is_complex<ElementOf<X>>,
                      "kiln: rfft takes real numbers; write fft, or real(x)");
        static_assert(Kind == irfft || !std::same_as<F, Unchanged> || is_complex<ElementOf<Out>>,
                      "kiln: this transform's results are complex; give it an output of std::complex, or a functor");
        using T = PartOf<ElementOf<X>, ElementOf<Out>>;
        const auto finish = [&](const Complex<T>& result, const Index& index) {
            const auto value = [&] {
                if constexpr (Kind == irfft) return result.real();
                else return result;
            }();
            if constexpr (std::invocable<const F&, decltype(value)&>) return detail::call(f, value);
            else return detail::call(f, value, index);
        };
        const FourierTransform transform = at_line(where, [&] {
            return FourierTransform(Kind, seen_as_expression(x).shape(), seen_as_expression(out).shape(),
                                    AsExpression<Out>::is_shaped, axes, where);
        });
        run_fourier<T>(
            call_on<std::complex<T>, Fourier, F, ElementOf<Out>>(x, plan, where), transform,
            [&] { return define_functor<ElementOf<Out>, std::complex<T>, std::int64_t>(finish); }, destination(out));
    }

    template <ArrayLike X, WritableArray Out, FourierFunctor F>
    void operator()(const X& x, Out&& out, F f, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, Axes(-1), std::move(f), plan, where);
    }

    template <ArrayLike X, WritableArray Out>
    void operator()(const X& x, Out&& out, const Axes& axes, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, axes, Unchanged{}, plan, where);
    }

    template <ArrayLike X, WritableArray Out>
    void operator()(const X& x, Out&& out, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, Axes(-1), Unchanged{}, plan, where);
    }
};

}  // namespace detail

/// The discrete Fourier transform, by default along the last axis. `out` gets `f(value)` or `f(value, index)`, and may
/// be `x`.
inline constexpr detail::Fourier<detail::FourierTransform::Kind::fft> fft;
/// The inverse of `fft`, which divides by the number of points.
inline constexpr detail::Fourier<detail::FourierTransform::Kind::ifft> ifft;
/// `fft` of real numbers. Along the last of the axes, n points give n / 2 + 1.
inline constexpr detail::Fourier<detail::FourierTransform::Kind::rfft> rfft;
/// The inverse of `rfft`, which takes n from `out`.
inline constexpr detail::Fourier<detail::FourierTransform::Kind::irfft> irfft;

}  // namespace kiln
