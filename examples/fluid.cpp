#include "reference/signals.hpp"
#include "support/example.hpp"
#include "support/png.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

namespace {

/// Orange turns one way, and blue the other.
example::Picture picture_of(const ShapedSpan<float>& vorticity) {
    const Shape shape = vorticity.shape();
    const auto level = reshape(vorticity, {shape[0], shape[1], 1}) / max(abs(vorticity));
    const auto missing = select(level > 0, 1.0F, -1.0F) * (iota<float>(3) - 1) * 0.4F + 0.6F;
    return {shape[1], shape[0], 3, cast<std::uint8_t>(255 * (1 - abs(level) * missing)).to_vector()};
}

}  // namespace

int main(int argc, char** argv) {
    std::size_t side = 256, steps = 3000;
    float viscosity = 5e-4F;
    std::string output = "fluid.png";
    const std::vector<example::Flag> flags{{"--side", &side, "Points along each edge"},
                                           {"--steps", &steps, "Steps in time, each 0.5 over the side long"},
                                           {"--viscosity", &viscosity, "On a square with sides of 2 pi"},
                                           {"--png", &output, "The file to write"}};
    return example::run(argc, argv, "Lets random vortices merge, on a square that wraps around.", flags, [&] {
        using Complex = std::complex<float>;
        const Shape grid{side, side}, half{side, side / 2 + 1};
        const Axes both{0, 1};
        const float time_step = 0.5F / float(side);
        const auto row = reshape(iota<float>(side), {side, 1});
        const auto kx = iota<float>(half[1]);
        const auto ky = select(2 * row > float(side), row - float(side), row);
        const auto squares = kx * kx + ky * ky;
        // A product of two waves beyond these would pass for a longer wave.
        const auto is_kept = cast<float>(3 * max(kx, abs(ky)) < float(side) && squares > 0);

        const auto spectrum = zeros<Complex>(half), midpoint = zeros<Complex>(half), change = zeros<Complex>(half);
        const auto vorticity = zeros<float>(grid), u = zeros<float>(grid), v = zeros<float>(grid),
                   along_x = zeros<float>(grid), along_y = zeros<float>(grid);
        rfft(reshape(normal<float>(grid.size(), 1), grid), spectrum, both);
        spectrum = spectrum * is_kept * exp(-squares / 128) * (float(side) / 6);
        irfft(spectrum, vorticity, both);
        const std::vector<float> start = vorticity.to_vector();

        // A derivative is a product in the spectrum, which fuses into its transform. So does the flow's product.
        const auto find_change = [&](const ShapedSpan<Complex>& state) {
            const auto turned = Complex(0, 1) * state;
            irfft(turned * ky / max(squares, 1), u, both);
            irfft(turned * -kx / max(squares, 1), v, both);
            irfft(turned * kx, along_x, both);
            irfft(turned * ky, along_y, both);
            rfft(-(u * along_x + v * along_y), change, both);
        };
        const Recording step{[&] {
            find_change(spectrum);
            midpoint = spectrum + time_step / 2 * is_kept * change;
            find_change(midpoint);
            spectrum = (spectrum + time_step * is_kept * change) * exp(-viscosity * time_step * squares);
        }};
        example::repeat(steps, [&] { launch(step); });
        irfft(spectrum, vorticity, both);
        if (!all_of(isfinite(vorticity)))
            throw std::runtime_error("The flow has become too quick for its steps. Raise --viscosity.");
        example::write_png(output, picture_of(vorticity));

        if (example::checks())
            example::compare("the vorticity", vorticity.to_vector(),
                             reference::fluid(start, side, steps, time_step, viscosity), 1e-4);
    });
}
