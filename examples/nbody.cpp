#include "nbody_kernels.hpp"
#include "support/glow.hpp"

#include <algorithm>

using namespace kiln;

namespace {

struct Simulator {
    std::string name;
    nbody::Step step;
};

void step_on_cpu(const Buffer<float4>& bodies, Buffer<float4>& moved, Buffer<float4>& velocities) {
    std::vector<float4> from = bodies.to_vector(), to(from.size()), speeds = velocities.to_vector();
    for (std::size_t i = 0; i < from.size(); ++i)
        nbody::plain_step(i, from.size(), from.data(), to.data(), speeds.data());
    moved.write(to);
    velocities.write(speeds);
}

std::vector<Simulator> all_simulators() {
    std::vector<Simulator> all;
    for (const std::size_t block : {64U, 128U, 256U, 512U}) {
        all.push_back({fmt::format("traced-{}", block), nbody::with_traced_block(block)});
        all.push_back({fmt::format("launched-{}", block), nbody::with_launched_block(block)});
    }
    all.push_back({"plain-cpu", step_on_cpu});
    return all;
}

void arrange(const std::string& shape, Buffer<float4>& bodies, Buffer<float4>& velocities) {
    constexpr float core_mass = 30, stars_mass = 9, rim = 1.3F;
    const int cores = shape == "shell" ? 0 : shape == "galaxy" ? 1 : 2;
    parallel_for(bodies.size(), [&](Index i) {
        Rng random(1U, cast<std::uint64_t>(i));
        Value<float3> noise, position, velocity;
        for (std::size_t k = 0; k < 3; ++k) noise[k] = random.normal();
        if (cores == 0) {
            position = normalize(noise) * (0.9F + 0.1F * random.uniform());
            velocity = 2.0F * cross(position, float3(0, 1, 0));
        } else {
            // A disc in orbit around its core.
            const auto radius = 0.08F + rim / float(cores) * random.uniform(), angle = 6.2831853F * random.uniform();
            if_(i >= cores, [&] {
                position = make<float3>(radius * cos(angle), 0.01F * noise.y, radius * sin(angle));
                velocity = make<float3>(-sin(angle), 0, cos(angle)) * sqrt(core_mass / radius + stars_mass / rim) +
                           0.1F * noise;
            });
        }
        if (cores == 2) {
            const auto side = select(i % 2 == 0, 1.0F, -1.0F);
            position += side * float3(1, 0, 0.2F);
            velocity += side * float3(-2, 0.3F, 1.6F);
        }
        bodies[i] = make<float4>(position.x, position.y, position.z,
                                 select(i < cores, core_mass, stars_mass / float(bodies.size())));
        velocities[i] = make<float4>(velocity.x, velocity.y, velocity.z, 0);
    });
}

/// From rest, so that the velocities show the accelerations.
void compare_with_cpu(const Simulator& simulator, const Buffer<float4>& bodies) {
    const auto after = [&](const nbody::Step& step) {
        Buffer<float4> moved(bodies.size(), bodies.device()), velocities(bodies.size(), bodies.device());
        step(bodies, moved, velocities);
        return std::pair(moved.to_vector(), velocities.to_vector());
    };
    static const auto expected = after(step_on_cpu);
    const auto actual = after(simulator.step);
    example::compare(simulator.name + ", positions", actual.first, expected.first, 1e-6);
    example::compare(simulator.name + ", velocities", actual.second, expected.second, 1e-4);
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<Simulator> simulators = all_simulators();
    std::vector<std::string> names, shapes{"galaxy", "shell", "collision"};
    for (const Simulator& simulator : simulators) names.push_back(simulator.name);
    std::size_t count = 16384;
    std::string name = "traced-256", shape = shapes[0];
    const std::vector<example::Flag> flags{
        {"--bodies", &count, "How many"},
        {"--shape", &shape, "To start from. In the window: 1, 2, 3", shapes},
        {"--simulator", &name,
         "The block's size, fixed when the kernel is traced or when it is launched. In the window: space", names}};
    return example::Viewer::run(
        argc, argv, {"nbody", "Bodies that attract each other.", 800, 600, 400}, flags, [&](example::Viewer& viewer) {
            Buffer<float4> bodies(count, viewer.device()), moved = bodies.clone(), velocities = bodies.clone();
            arrange(shape, bodies, velocities);
            auto current = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
            viewer.on_key = [&](char key) {
                if (key == ' ') current = (current + 1) % simulators.size();
                if (key >= '1' && key <= '3') arrange(shapes[static_cast<std::size_t>(key - '1')], bodies, velocities);
            };

            example::Glow glow(viewer);
            viewer.show([&] {
                viewer.status = names[current];
                simulators[current].step(bodies, moved, velocities);
                std::swap(bodies, moved);
                glow.draw({.distance = 3.2F, .elevation = 0.9F, .azimuth = 0}, count,
                          [&](Index i) -> example::Glow::Speck {
                              const auto heat = clamp(length(velocities[i]) / 6 - 0.8F, 0.0F, 1.0F);
                              return {swizzle<0, 1, 2>(bodies[i]),
                                      mix(float3(0.05F, 0.2F, 0.9F), float3(1, 0.45F, 0.1F), heat)};
                          });
            });

            if (example::checks())
                for (const Simulator& simulator : std::span(simulators).first(simulators.size() - 1))
                    compare_with_cpu(simulator, bodies);
        });
}
