#include "reference/scenes.hpp"

#include <kiln/lang/random.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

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
    std::vector<kiln::uchar4> pixels;
    for (std::size_t row = 0; row < height; ++row)
        for (std::size_t column = 0; column < width; ++column) {
            const double x = (2 * double(column) + 1 - double(width)) / double(height),
                         y = 1 - (2 * double(row) + 1) / double(height);
            const double3 colour =
                colour_along(spheres, camera.position, normalize(camera.forward + x * camera.right + y * camera.up));
            const auto level = [](double light) { return 255 * std::sqrt(std::min(light, 1.0)); };
            pixels.emplace_back(level(colour.x), level(colour.y), level(colour.z), 255);
        }
    return pixels;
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

}  // namespace reference
