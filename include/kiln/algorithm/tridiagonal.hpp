#pragma once

#include <kiln/algorithm/cores.hpp>

namespace kiln {
namespace detail {

/// The three coefficients and the right side.
template <std::floating_point T>
using Equation = Tuple<T, T, T, T>;

/// An element is an `Equation<T>`. Each `length` of them make a system.
template <std::floating_point T>
void run_tridiagonal(const AlgorithmCall& call, std::size_t length, const Destination& out);

}  // namespace detail

/// Solves `lower[i] * x[i - 1] + diagonal[i] * x[i] + upper[i] * x[i + 1] = right[i]` along the last axis, without
/// exchanging rows. A zero pivot is a `KernelFault` at the next wait.
inline constexpr auto solve_tridiagonal =
    []<ArrayOperand Lower, ArrayOperand Diagonal, ArrayOperand Upper, ArrayLike Right, WritableArray X>(
        const Lower& lower, const Diagonal& diagonal, const Upper& upper, const Right& right, X&& x,
        const Plan& plan = {}, detail::Location where = detail::here()) -> void {
    using namespace detail;
    using T = ElementOf<X>;
    static_assert(std::floating_point<T>, "kiln: solve_tridiagonal's solution must be an array of float or double");
    const auto equations = kiln::zip(lower, diagonal, upper, right);
    const Shape shape = equations.shape();
    run_tridiagonal<T>(call_on<Equation<T>>(equations, plan, where), shape.rank() == 0 ? 1 : shape[shape.rank() - 1],
                       destination_for("solve_tridiagonal", x, shape));
};

}  // namespace kiln
