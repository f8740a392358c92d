// What derivatives cost on the default device: against forces derived by hand, and against a kernel's forward pass.
#include "bench/figure.hpp"
#include "bench/turns.hpp"
#include "ray_caster.hpp"

#include <fmt/core.h>

#include <iostream>

namespace {

using namespace ray_caster;

/// `force_from` takes the offset from another atom.
std::function<void()> forces_by(auto force_from, const Span<const float3>& positions, const Span<float3>& forces) {
    return [=] {
        parallel_for(forces.size(), [&](Index i) {
            const Value<float3> own = positions[i];
            Value<float3> total;
            for (const Index j : range(positions.size())) {
                const Value<float3> apart = own - positions[j];
                if_(j != i, [&] { total += force_from(apart); });
            }
            forces[i] = total;
        });
    };
}

void race_forces(Device device) {
    const std::size_t side = device.is_gpu() ? 52 : 15, count = side * side * side;
    const auto on_lattice = [&](Index i, auto jitter) {
        return make<float3>(i % side + jitter, i / side % side - jitter, i / side / side + jitter * jitter) * 1.1F;
    };
    const Buffer<float3> positions(map(on_lattice, iota<std::int64_t>(count), 0.2F * uniform<float>(count, 1)));
    Buffer<float3> expected(count), found(count);
    const auto by_hand = [](auto r) {
        const auto inverse = 1 / dot(r, r), sixth = inverse * inverse * inverse;
        return sixth * inverse * (48 * sixth - 24) * r;
    };
    const auto race = [&](const char* name, auto energy) {
        const auto by_grad = [=](auto r) { return -grad(energy)(r); };
        const auto [hand, derived] = bench::median_seconds(
            {forces_by(by_hand, positions, expected), forces_by(by_grad, positions, found)}, device);
        const auto size = [](auto v) { return length(v); };
        if (!(max(map(size, found - expected)) < 1e-4F * max(map(size, expected))))
            throw std::runtime_error("the forces differ");
        bench::print_figure("gradients", fmt::format("Lennard-Jones forces, from an energy in {}", name),
                            "forces derived by hand", derived, hand);
    };
    race("powers of the length", [](auto r) { return 4 * (pow(length(r), -12.0F) - pow(length(r), -6.0F)); });
    race("products of the inverse square", [](auto r) {
        const auto inverse = 1 / dot(r, r), sixth = inverse * inverse * inverse;
        return 4 * sixth * (sixth - 1);
    });
}

void race_ray_caster(Device device, std::size_t width, std::size_t height) {
    const Buffer spheres(spiral_of_spheres());
    const Buffer<Camera> camera(1, camera_at(0.3F));
    Buffer<Sphere> d_spheres(spheres.size());
    Buffer<float3> light(width * height), d_light(light.size());
    const Kernel render{expose};
    // The adjoint uses its seeds up, and has nothing to do without them. Their time counts for it.
    const auto backward = [&] {
        fill(d_light, float3(1, 2, 3));
        launch_adjoint(Range{width, height}, render, with_gradient(light, d_light), with_gradient(spheres, d_spheres),
                       camera);
    };
    const auto [forward, adjoint] = bench::median_seconds(
        {[&] { launch(Range{width, height}, render, light, spheres, camera); }, backward}, device);
    bench::print_figure("gradients", fmt::format("the ray caster's adjoint, {} x {}", width, height),
                        "its forward pass", adjoint, forward);
}

}  // namespace

int main() try {
    const Device device = default_device();
    race_forces(device);
    race_ray_caster(device, 1024, 768);
    race_ray_caster(device, 3000, 1700);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
