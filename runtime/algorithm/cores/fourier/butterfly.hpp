// A short transform, written out.
#pragma once

#include <kiln/lang/complex.hpp>

#include <vector>

namespace kiln::detail {

template <std::floating_point T>
using TracedPoints = std::vector<Complex<T>>;

template <std::floating_point T>
TracedPoints<T> butterfly(const TracedPoints<T>& points);

}  // namespace kiln::detail
