// Shaded spheres with shadows.
#pragma once

#include "reference/scenes.hpp"

#include <kiln/kiln.hpp>

namespace ray_caster {

using namespace kiln;
using scene::Camera, scene::Sphere;

/// `sphere` is -1 for the sky.
struct Hit {
    Value<float> distance = INFINITY;
    Value<int> sphere = -1;
};

inline Hit nearest_hit(const GlobalSpan<const Sphere>& spheres, const Value<float3>& origin,
                       const Value<float3>& direction) {
    Hit hit;
    for (const Index k : range(spheres.size())) {
        const auto offset = spheres[k].centre - origin;
        const auto along = dot(offset, direction);
        const auto aside = offset - along * direction;
        const auto distance = along - sqrt(spheres[k].radius * spheres[k].radius - dot(aside, aside));
        // A miss gives a NaN, which fails the test.
        if_(distance > 0 && distance < hit.distance, [&] { hit = {distance, cast<int>(k)}; });
    }
    return hit;
}

/// Of this work-item's pixel, before the display's gamma.
inline Value<float3> light_seen(const GlobalSpan<const Sphere>& spheres, const ConstantPointer<Camera>& camera) {
    const auto across = [](unsigned axis) {
        return (cast<float>(2 * global_id(axis) + 1 - global_size(axis))) / cast<float>(global_size(1));
    };
    const auto ray = normalize(camera->forward + across(0) * camera->right - across(1) * camera->up);
    const Hit hit = nearest_hit(spheres, camera->position, ray);

    Value<float3> colour = mix(scene::horizon, scene::zenith, clamp(0.4F + 2 * ray.y, 0.0F, 1.0F));
    if_(hit.sphere >= 0, [&] {
        const Value<Sphere> sphere = spheres[hit.sphere];
        const auto point = camera->position + hit.distance * ray, normal = (point - sphere.centre) / sphere.radius;
        colour = sphere.colour * scene::zenith * (0.3F + 0.2F * normal.y);
        if_(dot(normal, scene::sun) > 0 && nearest_hit(spheres, point + 0.01F * normal, scene::sun).sphere < 0, [&] {
            colour += sphere.colour * (0.8F * dot(normal, scene::sun)) +
                      pow(max(dot(normal, normalize(scene::sun - ray)), 0.0F), 80.0F);
        });
    });
    return colour;
}

inline void shade(GlobalPointer<uchar4> pixels, GlobalSpan<const Sphere> spheres, ConstantPointer<Camera> camera) {
    const auto shown = 255 * sqrt(light_seen(spheres, camera));
    pixels[global_id(1) * global_size(0) + global_id(0)] = cast<uchar4>(make<float4>(shown.x, shown.y, shown.z, 255));
}

inline void expose(GlobalPointer<float3> light, GlobalSpan<const Sphere> spheres, ConstantPointer<Camera> camera) {
    light[global_id(1) * global_size(0) + global_id(0)] = light_seen(spheres, camera);
}

inline std::vector<Sphere> spiral_of_spheres() {
    std::vector<Sphere> spheres{{{0, -100, 0}, {0.6F, 0.6F, 0.55F}, 100}, {{0, 1, 0}, {0.8F, 0.8F, 0.85F}, 1}};
    for (int k = 0; k < 20; ++k) {
        const float angle = 2.4F * float(k), distance = 1.7F + 0.13F * float(k), radius = 0.55F - 0.015F * float(k);
        const float3 centre(distance * std::cos(angle), radius - distance * distance / 200, distance * std::sin(angle));
        spheres.push_back({centre, 0.46F + 0.44F * cos(angle + float3(0, 2, 4)), radius});
    }
    return spheres;
}

inline Camera camera_at(float angle) {
    const float3 position(8 * std::sin(angle), 3.5F, 8 * std::cos(angle)),
        forward = normalize(float3(0, 0.3F, 0) - position);
    const float3 right = normalize(cross(forward, float3(0, 1, 0)));
    return {position, 2.3F * forward, right, cross(right, forward)};
}

}  // namespace ray_caster
