#include "bench/race.hpp"
#include "bench/solvers.hpp"
#include "device.hpp"
#include "examples/conjugate_gradient.hpp"
#include "solver_peers.hpp"

namespace bench {
namespace {

std::vector<Race> solver_races() {
    constexpr std::size_t side = 256;
    static const reference::Laplacian matrix(side);
    static const std::vector<float> b = right_side(side * side);
    const auto right = std::make_shared<const kiln::Buffer<float>>(b, nvidia_gpu());
    const auto solver = std::make_shared<example::ConjugateGradients>(matrix, nvidia_gpu(), nvidia_gpu());
    const Runner own{"kiln", [=] { solver->solve(*right, solver_tolerance, most_iterations); },
                     checked_by([=] { solver->solve(*right, 1, 0); },
                                [=] { return is_solution(matrix, solver->solution().to_vector(), b); })};
    const auto race_against = [&](const std::string& name, int iterations_per_look) {
        const auto peer = std::make_shared<GpuSolverPeer>(matrix, b, iterations_per_look);
        const Runner theirs{
            "cuSPARSE and cuBLAS", [=] { peer->solve(solver_tolerance, most_iterations); },
            checked_by([=] { peer->solve(1, 0); }, [=] { return is_solution(matrix, peer->solution(), b); })};
        return Race{"GPU, 2^16 unknowns, against " + name + ": conjugate gradients", 2, 1, own, {theirs}};
    };
    return {race_against("calls", 1), race_against("a graph", 16)};
}

const Entry entry{{"gpu/solver", solver_races}};

}  // namespace
}  // namespace bench
