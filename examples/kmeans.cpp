#include "reference/reference.hpp"
#include "support/example.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

int main(int argc, char** argv) {
    std::size_t size = 1 << 20, clusters = 8, iterations = 30;
    const std::vector<example::Flag> flags{{"--size", &size, "Points"},
                                           {"--clusters", &clusters, "To find"},
                                           {"--iterations", &iterations, "Of the method"}};
    return example::run(argc, argv, "Finds clusters of points by Lloyd's method.", flags, [&] {
        if (clusters > size) throw std::invalid_argument("--clusters: there are more clusters than points");
        // Clouds around a circle. The first points, one of each, are the first guesses.
        const auto angle = cast<float>(iota<std::size_t>(size) % clusters) * (6.2831853F / float(clusters));
        const Buffer<float> x = 10 * cos(angle) + normal<float>(size, 1), y = 10 * sin(angle) + normal<float>(size, 2);
        Buffer<float> centre_x(clusters), centre_y(clusters), sum_x(clusters), sum_y(clusters);
        tie(centre_x, centre_y) = zip(x.slice(0, clusters), y.slice(0, clusters));
        Buffer<int> labels(size), members(clusters);

        const auto nearest_centre = [&](Value<float> px, Value<float> py) {
            Value<int> nearest = 0;
            Value<float> least = INFINITY;
            for (const Index k : range(clusters)) {
                const auto dx = px - centre_x[k], dy = py - centre_y[k], squared = dx * dx + dy * dy;
                nearest = select(squared < least, cast<int>(k), nearest);
                least = min(least, squared);
            }
            return nearest;
        };
        example::repeat(iterations, [&] {
            histogram(store(labels, map(nearest_centre, x, y)), members);
            fill(tie(sum_x, sum_y), Tuple{0.0F, 0.0F});
            scatter_reduce(labels, x, sum_x);
            scatter_reduce(labels, y, sum_y);
            tie(centre_x, centre_y) =
                select(members > 0, zip(sum_x / members, sum_y / members), zip(centre_x, centre_y));
        });
        for (std::size_t k = 0; k < clusters; ++k)
            fmt::print("({:7.3f}, {:7.3f}): {} points\n", centre_x.get(k), centre_y.get(k), members.get(k));

        if (!example::checks()) return;
        const auto [expected_x, expected_y] = reference::kmeans(x.to_vector(), y.to_vector(), clusters, iterations);
        example::compare("x of the centres", centre_x.to_vector(), expected_x, 1e-3);
        example::compare("y of the centres", centre_y.to_vector(), expected_y, 1e-3);
    });
}
