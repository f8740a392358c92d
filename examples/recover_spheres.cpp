#include "ray_caster.hpp"
#include "support/example.hpp"
#include "support/png.hpp"

using namespace ray_caster;

namespace {

const std::vector<Sphere> true_spheres{{{0, -100, 0}, {0.6F, 0.6F, 0.55F}, 100},
                                       {{0, 1.2F, -1}, {0.9F, 0.2F, 0.1F}, 1.2F},
                                       {{-2.3F, 0.9F, 0.8F}, {0.1F, 0.7F, 0.3F}, 0.9F},
                                       {{2.3F, 1, 0.6F}, {0.2F, 0.3F, 0.9F}, 1},
                                       {{0.1F, 0.6F, 2.4F}, {0.9F, 0.8F, 0.1F}, 0.6F}};

/// Each is grey, and all but the ground are half a radius from their places.
std::vector<Sphere> first_guess() {
    std::vector<Sphere> guess = true_spheres;
    for (std::size_t k = 0; k < guess.size(); ++k) {
        if (k != 0)
            guess[k].centre = guess[k].centre + guess[k].radius / 2 * normalize(cos(float(k) * float3(2, 5, 7)));
        guess[k].colour = float3(0.5F);
    }
    return guess;
}

/// Adam's update, from the means of the slopes and of their squares.
Value<float3> descent(const Value<float3>& slope, Value<float3>& mean, Value<float3>& mean_square) {
    mean = mix(slope, mean, 0.8F);
    mean_square = mix(slope * slope, mean_square, 0.9F);
    return -mean * rsqrt(mean_square + 1e-12F);
}

}  // namespace

int main(int argc, char** argv) {
    std::size_t width = 320, height = 240, steps = 400;
    std::string output = "recover_spheres.png";
    const std::vector<example::Flag> flags{
        {"--width", &width, "Of the picture"},
        {"--height", &height, "Of the picture"},
        {"--steps", &steps, "Steps of descent"},
        {"--png", &output, "The file to write: the guess, the result, and the target"}};
    return example::run(argc, argv, "Finds the spheres' places and colours from one picture.", flags, [&] {
        const Range pixels{width, height};
        const Kernel render{expose};
        const Buffer<Camera> camera(1, camera_at(0));
        const auto light_of = [&](const Buffer<Sphere>& scene) {
            Buffer<float3> light(width * height);
            launch(pixels, render, light, scene, camera);
            return light;
        };
        Buffer spheres(first_guess());
        const Buffer<float3> target = light_of(Buffer(true_spheres)), before = light_of(spheres);
        Buffer<float3> light(target.size()), d_light(target.size());
        Buffer<Sphere> d_spheres(spheres.size()), means(spheres.size()), mean_squares(spheres.size());

        const auto find_slopes = [&](float tolerated) {
            launch(pixels, render, light, spheres, camera);
            // An outline has no derivative. So pixels that show the wrong thing must count for less and less.
            const auto loss = [=](auto found, auto wanted) {
                const auto error = dot(found - wanted, found - wanted);
                return error / (error + tolerated * tolerated);
            };
            d_light = map(grad(loss), light, target);
            fill(d_spheres, Sphere{});
        };
        const auto pull_back = [&] {
            launch_adjoint(pixels, render, with_gradient(light, d_light), with_gradient(spheres, d_spheres), camera);
        };
        std::size_t done = 0;
        example::repeat(steps, [&] {
            const float progress = float(done++) / float(steps), rate = 0.02F * (1 - progress);
            find_slopes(0.3F - 0.2F * progress);
            pull_back();
            parallel_for(spheres.size(), [&](Index k) {
                const auto shift = descent(d_spheres[k].centre, means[k].centre, mean_squares[k].centre);
                spheres[k].centre += select(k == 0 || progress < 0.1F, 0, rate) * shift;
                spheres[k].colour += rate * descent(d_spheres[k].colour, means[k].colour, mean_squares[k].colour);
            });
        });

        const std::vector<Sphere> found = spheres.to_vector();
        float place_error = 0, colour_error = 0;
        for (std::size_t k = 0; k < found.size(); ++k) {
            place_error = std::max(place_error, length(found[k].centre - true_spheres[k].centre));
            colour_error = std::max(colour_error, length(found[k].colour - true_spheres[k].colour));
        }
        fmt::print("The places are within {:.3f}, and the colours within {:.3f}.\n", place_error, colour_error);
        const Buffer<float3> after = light_of(spheres);
        example::Picture picture{width, 3 * height, 3, {}};
        for (const Buffer<float3>* panel : {&before, &after, &target})
            for (const uchar3& pixel :
                 map([](auto seen) { return cast<uchar3>(255 * sqrt(max(seen, 0.0F))); }, *panel).to_vector())
                picture.bytes.insert(picture.bytes.end(), {pixel.x, pixel.y, pixel.z});
        example::write_png(output, picture);

        if (!example::checks()) return;
        spheres.write(first_guess());
        find_slopes(1);
        const std::vector<float3> weights = d_light.to_vector();
        pull_back();
        example::compare("the slopes by colour", map([](auto sphere) { return sphere.colour; }, d_spheres).to_vector(),
                         reference::slopes_by_colour(first_guess(), camera.get(0), width, weights), 2e-3);
    });
}
