#include "ray_caster.hpp"
#include "support/viewer.hpp"

using namespace ray_caster;

int main(int argc, char** argv) {
    return example::Viewer::run(
        argc, argv, {"raycast", "Shaded spheres with shadows.", 1024, 768, 1}, {}, [](example::Viewer& viewer) {
            const Buffer spheres(spiral_of_spheres(), viewer.device());
            Buffer<Camera> camera(1, viewer.device());
            const Kernel kernel{shade};
            const std::size_t height = viewer.height(), width = viewer.width();
            float angle = 0;
            const std::vector<uchar4> shown = viewer.show([&] {
                camera.write(std::array{camera_at(angle += 0.01F)});
                launch(Range{width, height}, kernel, viewer.pixels(), spheres, camera);
            });

            // At an outline, rounding decides what a ray hits.
            if (example::checks())
                example::compare("the picture", shown,
                                 reference::raycast(spheres.to_vector(), camera.get(0), width, height), 2.0 / 255,
                                 0.001);
        });
}
