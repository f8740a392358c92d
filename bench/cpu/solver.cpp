#include "bench/race.hpp"
#include "examples/conjugate_gradient.hpp"
#include "peers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bench::cpu {
namespace {

std::vector<Race> solver_races() {
    constexpr std::size_t side = 16, size = side * side;
    static const reference::Laplacian matrix(side);
    static const std::vector<float> b = right_side(size);
    static std::vector<float> x(size), spare(3 * size);
    static const kiln::Buffer<float> right(b, kiln::find_device("host"));
    static example::ConjugateGradients solver(matrix, right.device(), right.device());
    const auto spoil_own = [] { solver.solve(right, 1, 0); };
    Race race{"CPU, 256 unknowns: conjugate gradients",
              0.5,
              10,
              {"kiln", [] { solver.solve(right, solver_tolerance, most_iterations); },
               checked_by(spoil_own, [] { return is_solution(matrix, solver.solution().to_vector(), b); })}};
    for (const Compiled* compiled : all_compiled)
        race.peers.push_back(
            {fmt::format("a plain loop, {}", compiled->name),
             [=] { compiled->conjugate_gradients(matrix, b.data(), x.data(), spare.data()); },
             checked_by([] { std::ranges::fill(x, 0.0F); }, [] { return is_solution(matrix, x, b); })});
    return {race};
}

const Entry entry{{"cpu/solver", solver_races}};

}  // namespace
}  // namespace bench::cpu
