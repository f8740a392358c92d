#include "conjugate_gradient.hpp"

#include "reference/reference.hpp"
#include "support/arrays.hpp"
#include "support/example.hpp"

using namespace kiln;

int main(int argc, char** argv) {
    const example::Session session(argc, argv);
    std::size_t side = 256, iterations = 1000;
    const std::vector<example::Flag> flags{{"--side", &side, "Unknowns along each edge of the grid"},
                                           {"--iterations", &iterations, "The most that it makes"}};
    return example::run(argc, argv, "Solves a sparse system by conjugate gradients.", flags, [&] {
        if (side > 20'000)
            throw std::invalid_argument("--side: above 20000, the matrix's indices would not fit an int");
        const example::Array<float> b = normal<float>(side * side, 1);
        example::ConjugateGradients solver(reference::Laplacian(side), b.device());
        const std::size_t made = solver.solve(b, 1e-7F, iterations);
        const Buffer<float>& x = solver.solution();
        example::Array<float> q(b.size());
        solver.multiply(x, q);
        fmt::print("{} unknowns, {} iterations; |Ax - b| / |b| = {:.2e}\n", x.size(), made,
                   std::sqrt(dot(q - b, q - b) / dot(b, b)));

        if (example::checks())
            example::compare("the solution", x.to_vector(), reference::poisson(b.to_vector(), side), 1e-4);
    });
}
