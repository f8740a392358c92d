// The data of the examples that draw, and what they compute in plain C++.
#pragma once

#include <kiln/lang/vec_math.hpp>

#include <vector>

namespace scene {

using kiln::float3;

struct Sphere {
    float3 centre, colour;
    float radius;
};
KILN_STRUCT(Sphere, centre, colour, radius);

/// The longer `forward` is, the narrower the view.
struct Camera {
    float3 position, forward, right, up;
};
KILN_STRUCT(Camera, position, forward, right, up);

constexpr float3 sun(-0.64F, 0.6F, 0.48F), horizon(0.9F, 0.8F, 0.7F), zenith(0.35F, 0.55F, 0.95F);

struct Particle {
    float3 position, velocity;
    /// In frames, and negative before its first birth.
    int age;
    unsigned births;
};
KILN_STRUCT(Particle, position, velocity, age, births);

constexpr int lifetime = 211, jets = 9;
constexpr float frame_time = 1.0F / 60, gravity = 2.8F, bounce = 0.35F;
constexpr float3 nozzle(0, -0.7F, 0);

/// Lennard-Jones atoms, in that potential's units. Its force is shifted so that it vanishes at `reach`.
constexpr float reach = 2.5F, atom_time_step = 0.004F;

}  // namespace scene

namespace reference {

std::vector<double> wave(std::size_t side, double time);
std::vector<kiln::uchar4> raycast(const std::vector<scene::Sphere>& spheres, const scene::Camera& camera,
                                  std::size_t width, std::size_t height);
/// By differences: how the weighted sum of the light in the picture changes with each sphere's colour.
std::vector<kiln::double3> slopes_by_colour(std::vector<scene::Sphere> spheres, const scene::Camera& camera,
                                            std::size_t width, const std::vector<kiln::float3>& weights);
std::vector<kiln::double3> fountain(std::size_t count, std::size_t frames);
/// In a cube that wraps around, with forces derived by hand between all pairs.
std::vector<kiln::double3> atom_velocities(const std::vector<kiln::float3>& positions,
                                           const std::vector<kiln::float3>& velocities, double box, std::size_t steps);

}  // namespace reference
