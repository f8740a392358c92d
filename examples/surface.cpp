#include "reference/scenes.hpp"
#include "support/glow.hpp"

using namespace kiln;

int main(int argc, char** argv) {
    std::size_t side = 200;
    return example::Viewer::run(
        argc, argv, {"surface", "A grid of points that moves as a wave.", 1024, 768, 30},
        {{"--side", &side, "Points along each edge"}}, [&](example::Viewer& viewer) {
            Buffer<float3> points(Shape(side, side).size(), viewer.device());
            const auto grid = reshape(points, {side, side});
            example::Glow glow(viewer);
            float time = 0;
            viewer.show([&] {
                time += 1.0F / 60;
                parallel_for(Range{side, side}, [&](Index column, Index row) {
                    const auto x = 2 * cast<float>(column) / float(side) - 1,
                               z = 2 * cast<float>(row) / float(side) - 1;
                    grid(row, column) = make<float3>(x, 0.2F * sin(5 * x + 2 * time) * cos(5 * z + 2 * time), z);
                });
                glow.draw({.distance = 3.2F, .elevation = 0.55F, .azimuth = 0.5F + time / 8}, points.size(),
                          [&](Index i) -> example::Glow::Speck {
                              return {points[i], mix(float3(0.02F, 0.15F, 1), float3(1.2F, 0.35F, 0.05F),
                                                     0.5F + 2.5F * points[i].y)};
                          });
            });

            if (example::checks())
                example::compare("the points", points.to_vector(), reference::wave(side, time), 1e-4);
        });
}
