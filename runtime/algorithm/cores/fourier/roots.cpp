#include "runtime/algorithm/cores/fourier/roots.hpp"

#include "runtime/core/tables.hpp"

#include <cstring>
#include <numbers>

namespace kiln::detail {
namespace {

template <class T>
using Wider = std::conditional_t<std::same_as<T, float>, double, long double>;

template <class W>
using Points = std::vector<std::complex<W>>;

template <class W>
std::complex<W> exact_root(std::int64_t k, std::int64_t n) {
    const std::int64_t quarters = (8 * (k % n) + n) / (2 * n);
    const W angle = std::numbers::pi_v<W> / 2 * static_cast<W>(4 * (k % n) - quarters * n) / static_cast<W>(n);
    std::complex<W> root(std::cos(angle), -std::sin(angle));
    for (std::int64_t turn = 0; turn < quarters; ++turn) root = {root.imag(), -root.real()};
    return root;
}

template <class W>
Points<W> chirp_of(std::size_t length) {
    Points<W> chirp;
    chirp.reserve(length);
    for (std::size_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k)
        chirp.push_back(exact_root<W>(static_cast<std::int64_t>(square), static_cast<std::int64_t>(2 * length)));
    return chirp;
}

/// Of every `stride`th point. The length is a product of 2, 3 and 5, and `roots` are those of `stride` times that.
template <class W>
void plain_transform(const std::complex<W>* in, std::size_t stride, const Points<W>& roots,
                     std::span<std::complex<W>> out) {
    if (out.size() == 1) {
        out.front() = *in;
        return;
    }
    const std::size_t radix = out.size() % 2 == 0 ? 2 : out.size() % 3 == 0 ? 3 : 5, rest = out.size() / radix;
    for (std::size_t r = 0; r < radix; ++r)
        plain_transform(in + r * stride, stride * radix, roots, out.subspan(r * rest, rest));
    for (std::size_t k = 0; k < rest; ++k) {
        std::array<std::complex<W>, 5> totals;
        for (std::size_t r = 0; r < radix; ++r) {
            const std::complex<W> term = out[r * rest + k] * roots[r * k * stride];
            for (std::size_t q = 0; q < radix; ++q) totals[q] += term * roots[q * r % radix * rest * stride];
        }
        for (std::size_t q = 0; q < radix; ++q) out[q * rest + k] = totals[q];
    }
}

/// The type of `make` tells one kind of table from another.
template <class T, std::integral... Numbers, class Make>
MemoryRange table_of(Backend& device, const Make& make, Numbers... numbers) {
    return cached_table(device, {type_signature<Make>(), {static_cast<std::size_t>(numbers)...}}, [&] {
        const Points<Wider<T>> exact = make();
        std::vector<std::byte> bytes(exact.size() * sizeof(std::complex<T>));
        for (std::size_t k = 0; k < exact.size(); ++k) {
            const std::complex<T> rounded(exact[k]);
            std::memcpy(&bytes[k * sizeof rounded], &rounded, sizeof rounded);
        }
        return bytes;
    });
}

}  // namespace

template <std::floating_point T>
std::complex<T> root_of_unity(std::int64_t k, std::int64_t n) {
    return std::complex<T>(exact_root<Wider<T>>(k, n));
}

template <std::floating_point T>
MemoryRange FourierTables<T>::of_stages(const PassShape& shape, const PassPlan& plan) const {
    const auto make = [&] {
        Points<Wider<T>> roots;
        std::int64_t earlier = plan.radices.front();
        for (const std::int64_t radix : std::span(plan.radices).subspan(1)) {
            for (std::int64_t r = 1; r < radix; ++r)
                for (std::int64_t k = 0; k < earlier; ++k)
                    roots.push_back(exact_root<Wider<T>>(r * k, earlier * radix));
            earlier *= radix;
        }
        return roots;
    };
    std::size_t all_radices = 0;
    for (const std::int64_t radix : plan.radices) all_radices = all_radices * 64 + static_cast<std::size_t>(radix);
    return table_of<T>(device, make, shape.length, all_radices);
}

template <std::floating_point T>
MemoryRange FourierTables<T>::of_pass(const PassShape& shape, std::int64_t radix) const {
    const std::int64_t earlier = shape.earlier_length(), rest = shape.length / radix;
    if (earlier == 1) return {};
    const auto make = [&] {
        Points<Wider<T>> roots;
        for (std::int64_t row = 0; row < rest + radix; ++row)
            for (std::int64_t k = 0; k < earlier; ++k)
                roots.push_back(
                    exact_root<Wider<T>>((row < rest ? row : (row - rest) * rest) * k, earlier * shape.length));
        return roots;
    };
    return table_of<T>(device, make, shape.length, earlier, radix);
}

template <std::floating_point T>
MemoryRange FourierTables<T>::chirp(std::size_t length) const {
    return table_of<T>(device, [&] { return chirp_of<Wider<T>>(length); }, length);
}

template <std::floating_point T>
MemoryRange FourierTables<T>::chirp_spectrum(std::size_t length, std::size_t padded) const {
    using W = Wider<T>;
    const auto make = [&] {
        Points<W> wrapped = chirp_of<W>(length), roots(padded), spectrum(padded);
        wrapped.resize(padded);
        for (std::size_t k = 1; k < length; ++k) wrapped[padded - k] = wrapped[k];
        for (std::size_t k = 0; k < padded; ++k) {
            wrapped[k] /= static_cast<W>(padded);
            roots[k] = exact_root<W>(static_cast<std::int64_t>(k), static_cast<std::int64_t>(padded));
        }
        plain_transform<W>(wrapped.data(), 1, roots, spectrum);
        return spectrum;
    };
    return table_of<T>(device, make, length, padded);
}

template std::complex<float> root_of_unity(std::int64_t, std::int64_t);
template std::complex<double> root_of_unity(std::int64_t, std::int64_t);
template struct FourierTables<float>;
template struct FourierTables<double>;

}  // namespace kiln::detail
