// What kiln, the CPU's compilers and nvcc all compute, from this one text. Each file keeps the copy that its flags
// made.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define BENCH_FORMULA static inline __host__ __device__
#else
#define BENCH_FORMULA static inline
#endif

namespace bench {

constexpr float axpy_factor = 2.0F;
constexpr int bins = 256;

/// Random bits for each index. `Wide` is `uint64_t`, plain or traced.
template <class Wide>
BENCH_FORMULA Wide noise(Wide index, std::uint64_t seed) {
    Wide bits = (index + (seed << 40)) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/// An element of an input: any integer, or a multiple of 2^-24 in [0, 1).
template <class T>
BENCH_FORMULA T element(std::uint64_t index, std::uint64_t seed) {
    if constexpr (T(0.5) == 0) return static_cast<T>(noise(index, seed));
    else return static_cast<T>(static_cast<int>(noise(index, seed) >> 40)) * T(0x1p-24);
}

/// The function `x -> a * x + b`. Composing two does not commute.
struct alignas(8) Affine {
    std::uint32_t a, b;
};

template <class F>
BENCH_FORMULA F composed(F first, const F& second) {
    first.b = first.b * second.a + second.b;
    first.a = first.a * second.a;
    return first;
}

// Black and Scholes's prices, in the steps that a user of one call for each step takes. The inputs lie in [0, 1).
namespace option {

constexpr float rate = 0.02F, volatility = 0.3F;

template <class Real>
BENCH_FORMULA Real spread(const Real& years) {
    using std::sqrt;
    return sqrt(years + 0.25F) * volatility;
}

template <class Real>
BENCH_FORMULA Real d1(const Real& price, const Real& strike, const Real& years) {
    using std::log;
    return (log((price + 0.5F) / (strike + 0.5F)) + (years + 0.25F) * (rate + volatility * volatility / 2)) /
           spread(years);
}

// Abramowitz and Stegun, 26.2.17.
template <class Real>
BENCH_FORMULA Real normal_below(const Real& d) {
    using std::copysign, std::exp, std::fabs;
    const Real k = 1.0F / (1.0F + 0.2316419F * fabs(d));
    const Real series = k * (0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.8212560F + k * 1.3302744F))));
    return 0.5F + copysign(0.5F - 0.39894228F * exp(-0.5F * d * d) * series, d);
}

template <class Real>
BENCH_FORMULA Real discounted(const Real& strike, const Real& years) {
    using std::exp;
    return (strike + 0.5F) * exp((years + 0.25F) * -rate);
}

template <class Real>
BENCH_FORMULA void prices(const Real& price, const Real& strike, const Real& years, Real& call, Real& put) {
    const Real d = d1(price, strike, years), paid = discounted(strike, years);
    call = (price + 0.5F) * normal_below(d) - paid * normal_below<Real>(d - spread(years));
    put = call + paid - (price + 0.5F);
}

}  // namespace option

constexpr int mandelbrot_side = 1024, mandelbrot_steps = 256;
/// The picture spans -2 to 1 across, and -1.5 to 1.5 down.
constexpr float mandelbrot_left = -2.0F, mandelbrot_top = -1.5F, mandelbrot_pixel = 3.0F / mandelbrot_side;

BENCH_FORMULA int mandelbrot_count(int column, int row) {
    const float cx = mandelbrot_left + static_cast<float>(column) * mandelbrot_pixel;
    const float cy = mandelbrot_top + static_cast<float>(row) * mandelbrot_pixel;
    float x = 0, y = 0;
    int count = 0;
    for (; count < mandelbrot_steps && x * x + y * y <= 4.0F; ++count) {
        const float next_x = x * x - y * y + cx;
        y = 2.0F * x * y + cy;
        x = next_x;
    }
    return count;
}

}  // namespace bench
