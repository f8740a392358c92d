#include "reference/scenes.hpp"
#include "support/glow.hpp"

using namespace kiln;
using scene::Particle;

int main(int argc, char** argv) {
    std::size_t count = 60'000;
    return example::Viewer::run(
        argc, argv, {"particles", "A fountain.", 800, 600, 400}, {{"--particles", &count, "How many"}},
        [&](example::Viewer& viewer) {
            // They wait for their turns, so that the stream is even.
            Buffer<Particle> particles(count, viewer.device());
            parallel_for(count, [&](Index i) { particles[i].age = -cast<int>(i % scene::lifetime) - 1; });

            const Kernel advance{[](GlobalPointer<Particle> all) {
                auto& particle = all[global_id()];
                particle.age = select(particle.age + 1 == scene::lifetime, 0, particle.age + 1);
                if_(particle.age == 0, [&] {
                    Rng random(1U, cast<std::uint64_t>(global_id()), 4U * particle.births++);
                    const auto jet = cast<float>(global_id() % scene::jets) * (6.2831853F / scene::jets);
                    particle.position = scene::nozzle;
                    particle.velocity = make<float3>(0.6F * cos(jet), 3.3F, 0.6F * sin(jet));
                    for (std::size_t k = 0; k < 3; ++k) particle.velocity[k] += 0.06F * random.normal();
                }).else_if(particle.age > 0, [&] {
                    particle.velocity.y -= scene::gravity * scene::frame_time;
                    particle.position += particle.velocity * scene::frame_time;
                    if_(particle.position.y < scene::nozzle.y, [&] {
                        particle.position.y = scene::nozzle.y;
                        particle.velocity.y *= -scene::bounce;
                    });
                });
            }};

            example::Glow glow(viewer);
            std::size_t frames = 0;
            viewer.show([&] {
                launch(Range{count}, advance, particles);
                glow.draw({.distance = 4.6F, .elevation = 0.35F, .azimuth = float(++frames) / 400}, count,
                          [&](Index i) -> example::Glow::Speck {
                              const auto life = cast<float>(particles[i].age) / scene::lifetime;
                              return {particles[i].position,
                                      select(life < 0, 0, 1 - life) *
                                          mix(float3(0.5F, 0.25F, 0.05F), float3(0, 0.2F, 1), sqrt(abs(life)))};
                          });
            });

            // Rounding can move a bounce by a frame.
            if (example::checks())
                example::compare("the positions",
                                 eval(map([](auto particle) { return particle.position; }, particles)).to_vector(),
                                 reference::fountain(count, frames), 1e-4, 0.001);
        });
}
