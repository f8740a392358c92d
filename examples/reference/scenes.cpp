#include "reference/scenes.hpp"

#include <kiln/lang/random.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace reference {

using kiln::double3;
using namespace scene;

namespace {

struct Hit {
    double distance = HUGE_VAL;
    const Sphere* sphere = nullptr;
};

Hit nearest_hit(const std::vector<Sphere>& spheres, const double3& origin, const double3& direction) {
    Hit hit;
    for (const Sphere& sphere : spheres) {
        const double3 offset = origin - sphere.centre;
        const double b = dot(offset, direction),
                     discriminant = b * b - dot(offset, offset) + double{sphere.radius} * sphere.radius;
        if (discriminant < 0) continue;
        const double distance = -b - std::sqrt(discriminant);
        if (distance > 0 && distance < hit.distance) hit = {distance, &sphere};
    }
    return hit;
}

double3 colour_along(const std::vector<Sphere>& spheres, const double3& origin, const double3& ray) {
    const auto [distance, sphere] = nearest_hit(spheres, origin, ray);
    if (sphere == nullptr) return horizon + (zenith - horizon) * std::clamp(0.4 + 2 * ray.y, 0.0, 1.0);
    const double3 point = origin + distance * ray, normal = normalize(point - sphere->centre);
    const double3 ambient = sphere->colour * zenith * (0.3 + 0.2 * normal.y);
    if (dot(normal, sun) <= 0 || nearest_hit(spheres, point + 0.01 * normal, sun).sphere != nullptr) return ambient;
    return ambient + sphere->colour * 0.8 * dot(normal, sun) +
           std::pow(std::max(dot(normal, normalize(sun - ray)), 0.0), 80);
}

std::vector<double3> light_in_picture(const std::vector<Sphere>& spheres, const Camera& camera, std::size_t width,
                                      std::size_t height) {
    std::vector<double3> light;
    for (std::size_t row = 0; row < height; ++row)
        for (std::size_t column = 0; column < width; ++column) {
            const double x = (2 * double(column) + 1 - double(width)) / double(height),
                         y = 1 - (2 * double(row) + 1) / double(height);
            light.push_back(
                colour_along(spheres, camera.position, normalize(camera.forward + x * camera.right + y * camera.up)));
        }
    return light;
}

}  // namespace

std::vector<double> wave(std::size_t side, double time) {
    std::vector<double> components;
    for (std::size_t row = 0; row < side; ++row)
        for (std::size_t column = 0; column < side; ++column) {
            const double x = 2.0 * double(column) / double(side) - 1, z = 2.0 * double(row) / double(side) - 1;
            components.insert(components.end(), {x, 0.2 * std::sin(5 * x + 2 * time) * std::cos(5 * z + 2 * time), z});
        }
    return components;
}

std::vector<kiln::uchar4> raycast(const std::vector<Sphere>& spheres, const Camera& camera, std::size_t width,
                                  std::size_t height) {
    const auto level = [](double light) { return 255 * std::sqrt(std::min(light, 1.0)); };
    std::vector<kiln::uchar4> pixels;
    for (const double3& colour : light_in_picture(spheres, camera, width, height))
        pixels.emplace_back(level(colour.x), level(colour.y), level(colour.z), 255);
    return pixels;
}

std::vector<double3> slopes_by_colour(std::vector<Sphere> spheres, const Camera& camera, std::size_t width,
                                      const std::vector<float3>& weights) {
    const auto total = [&] {
        const std::vector<double3> light = light_in_picture(spheres, camera, width, weights.size() / width);
        return std::inner_product(light.begin(), light.end(), weights.begin(), double3(0));
    };
    std::vector<double3> slopes;
    for (Sphere& sphere : spheres) {
        const double3 before = total();
        sphere.colour = sphere.colour + 1;
        slopes.push_back(total() - before);
    }
    return slopes;
}

std::vector<double3> fountain(std::size_t count, std::size_t frames) {
    std::vector<double3> positions(count, double3(0));
    for (std::size_t i = 0; i < count; ++i) {
        if (frames <= i % lifetime) continue;
        const std::size_t lived = frames - 1 - i % lifetime;
        kiln::HostRng random(1, i, 4 * (lived / lifetime));
        const double jet = double(i % jets) * 2 * std::numbers::pi / jets;
        double3 position = nozzle, velocity(0.6 * std::cos(jet), 3.3, 0.6 * std::sin(jet));
        for (std::size_t k = 0; k < 3; ++k) velocity[k] += 0.06 * random.normal();
        for (std::size_t age = 0; age < lived % lifetime; ++age) {
            velocity.y -= gravity * frame_time;
            position = position + velocity * frame_time;
            if (position.y >= nozzle.y) continue;
            position.y = nozzle.y;
            velocity.y *= -bounce;
        }
        positions[i] = position;
    }
    return positions;
}

std::vector<double3> atom_velocities(const std::vector<float3>& positions, const std::vector<float3>& velocities,
                                     double box, std::size_t steps) {
    std::vector<double3> x(positions.begin(), positions.end()), v(velocities.begin(), velocities.end());
    const auto repulsion = [](double distance) { return 48 * std::pow(distance, -13) - 24 * std::pow(distance, -7); };
    const auto kick = [&] {
        for (std::size_t i = 0; i < x.size(); ++i)
            for (std::size_t j = 0; j < x.size(); ++j) {
                const double3 apart = x[i] - x[j] - box * round((x[i] - x[j]) / box);
                if (const double distance = length(apart); i != j && distance < reach)
                    v[i] = v[i] + atom_time_step / 2 * (repulsion(distance) - repulsion(reach)) / distance * apart;
            }
    };
    for (std::size_t step = 0; step < steps; ++step) {
        kick();
        for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] + atom_time_step * v[i];
        kick();
    }
    return v;
}

}  // namespace reference
