#include "runtime/algorithm/cores/fourier/butterfly.hpp"

#include "runtime/algorithm/cores/fourier/roots.hpp"

namespace kiln::detail {
namespace {

template <class T>
std::complex<T> root(std::size_t k, std::size_t n) {
    return root_of_unity<T>(static_cast<std::int64_t>(k), static_cast<std::int64_t>(n));
}

template <class T>
Complex<T> turned(const Complex<T>& z, std::size_t k, std::size_t n) {
    if (4 * k % n != 0) return z * root<T>(k, n);
    return k == 0 ? z : 4 * k == n ? over_i(z) : 2 * k == n ? -z : times_i(z);
}

// Opposite points have conjugate factors, which halves the work.
template <class T>
TracedPoints<T> of_odd_prime(const TracedPoints<T>& x) {
    const std::size_t n = x.size();
    TracedPoints<T> sums, differences, y(n, x.front());
    for (std::size_t j = 1; j <= n / 2; ++j) {
        y.front() += sums.emplace_back(x[j] + x[n - j]);
        differences.push_back(x[j] - x[n - j]);
    }
    for (std::size_t k = 1; k <= n / 2; ++k) {
        Complex<T> even = x.front(), odd = differences.front() * root<T>(k, n).imag();
        for (std::size_t j = 1; j <= n / 2; ++j) {
            even += sums[j - 1] * root<T>(j * k, n).real();
            if (j > 1) odd += differences[j - 1] * root<T>(j * k, n).imag();
        }
        y[k] = even + times_i(odd);
        y[n - k] = even - times_i(odd);
    }
    return y;
}

}  // namespace

template <std::floating_point T>
TracedPoints<T> butterfly(const TracedPoints<T>& points) {
    const std::size_t n = points.size();
    if (n == 1) return points;
    if (n == 2) return {points[0] + points[1], points[0] - points[1]};
    std::size_t radix = n > 4 && n % 4 == 0 ? 4 : 2;
    while (n % radix != 0) ++radix;
    if (radix == n) return of_odd_prime(points);

    const std::size_t rest = n / radix;
    std::vector<TracedPoints<T>> parts;
    for (std::size_t r = 0; r < radix; ++r) {
        TracedPoints<T> part;
        for (std::size_t k = r; k < n; k += radix) part.push_back(points[k]);
        parts.push_back(butterfly(part));
    }
    TracedPoints<T> results(n);
    for (std::size_t k = 0; k < rest; ++k) {
        TracedPoints<T> across;
        for (std::size_t r = 0; r < radix; ++r) across.push_back(turned(parts[r][k], r * k, n));
        across = butterfly(across);
        for (std::size_t r = 0; r < radix; ++r) results[r * rest + k] = across[r];
    }
    return results;
}

template TracedPoints<float> butterfly(const TracedPoints<float>&);
template TracedPoints<double> butterfly(const TracedPoints<double>&);

}  // namespace kiln::detail
