// The constant factors of Fourier transforms. They are computed in a wider type, and rounded once.
#pragma once

#include "runtime/algorithm/policy/fourier.hpp"

#include <complex>

namespace kiln::detail {

/// `exp(-2 pi i k / n)`, exact at the quarter turns.
template <std::floating_point T>
std::complex<T> root_of_unity(std::int64_t k, std::int64_t n);

template <std::floating_point T>
struct FourierTables {
    /// For each stage after the first and each of its inputs after the first, one for each point of the earlier stages.
    MemoryRange of_stages(const PassShape& shape, const PassPlan& plan) const;
    /// Point `j + r * length / radix` of a column takes the product of rows `j` and `length / radix + r`. A row has one
    /// for each point of the earlier passes.
    MemoryRange of_pass(const PassShape& shape, std::int64_t radix) const;

    /// Bluestein's `exp(-pi i k^2 / length)`.
    MemoryRange chirp(std::size_t length) const;
    /// The transform of that for k from `1 - length` to `length - 1`, wrapped around, over `padded`.
    MemoryRange chirp_spectrum(std::size_t length, std::size_t padded) const;

    Backend& device;
};

}  // namespace kiln::detail
