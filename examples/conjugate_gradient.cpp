#include "reference/reference.hpp"
#include "support/example.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

namespace {

/// Poisson's equation on a square grid, in compressed rows.
struct Laplacian {
    explicit Laplacian(std::size_t side) {
        const auto add = [&](bool exists, std::size_t column, float entry) {
            if (!exists) return;
            columns.push_back(static_cast<int>(column));
            entries.push_back(entry);
        };
        for (std::size_t i = 0; i < side * side; ++i) {
            add(i >= side, i - side, -1);
            add(i % side > 0, i - 1, -1);
            add(true, i, 4);
            add(i % side < side - 1, i + 1, -1);
            add(i + side < side * side, i + side, -1);
            offsets.push_back(static_cast<int>(columns.size()));
        }
    }

    std::vector<int> offsets{0}, columns;
    std::vector<float> entries;
};

}  // namespace

int main(int argc, char** argv) {
    std::size_t side = 256, iterations = 1000;
    const std::vector<example::Flag> flags{{"--side", &side, "Unknowns along each edge of the grid"},
                                           {"--iterations", &iterations, "The most that it makes"}};
    return example::run(argc, argv, "Solves a sparse system by conjugate gradients.", flags, [&] {
        if (side > 20'000)
            throw std::invalid_argument("--side: above 20000, the matrix's indices would not fit an int");
        const Laplacian matrix(side);
        const Buffer offsets(matrix.offsets), columns(matrix.columns);
        const Buffer entries(matrix.entries);
        const Buffer<float> b = normal<float>(side * side, 1);
        Buffer<float> x(b.size()), r = b.clone(), p = b.clone(), q(b.size());

        // The method's numbers stay on the device, as arrays of one element, so an iteration never waits.
        Buffer<float> norm{dot(r, r)}, next_norm(1), curvature(1);
        const auto ratio = [](const auto& above, const auto& below) {
            return select(scalar(below) > 0, scalar(above) / scalar(below), 0.0F);
        };
        const auto square = [](auto value) { return value * value; };
        const Recording iteration{[&] {
            segmented_reduce(entries * gather(p, columns), offsets, q, 0.0F);
            reduce_into(curvature, p * q, 0.0F);
            const auto step = ratio(norm, curvature);
            reduce_into(next_norm, map(square, store(r, r - step * q)), 0.0F);
            tie(x, p) = zip(x + step * p, r + ratio(next_norm, norm) * p);
            norm = +next_norm;
        }};
        const float small_enough = 1e-14F * norm.get(0);
        const std::size_t made = launch_while(iteration, scalar(norm) > small_enough, iterations);
        segmented_reduce(entries * gather(x, columns), offsets, q, 0.0F);
        fmt::print("{} unknowns, {} iterations; |Ax - b| / |b| = {:.2e}\n", x.size(), made,
                   std::sqrt(dot(q - b, q - b) / dot(b, b)));

        if (example::checks())
            example::compare("the solution", x.to_vector(), reference::poisson(b.to_vector(), side), 1e-4);
    });
}
