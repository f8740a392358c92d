#include "reference/signals.hpp"
#include "support/example.hpp"
#include "support/png.hpp"

#include <kiln/kiln.hpp>

#include <numbers>

using namespace kiln;

namespace {

/// A chessboard with soft edges.
example::Picture blurred_picture(std::size_t side) {
    const auto wave = sin(iota<float>(side) * (25 / float(side)));
    const auto field = tanh(8 * reshape(wave, {side, 1}) * reshape(wave, {side, 1, 1}));
    return {side, side, 3, cast<std::uint8_t>(128 + field * (90 - 60 * iota<float>(3))).to_vector()};
}

}  // namespace

int main(int argc, char** argv) {
    std::string input, output = "rotate.png";
    std::size_t side = 512;
    float degrees = 30;
    const std::vector<example::Flag> flags{{"--input", &input, "A PNG file. Without one, a picture is made up"},
                                           {"--side", &side, "Of that picture"},
                                           {"--degrees", &degrees, "Anticlockwise"},
                                           {"--png", &output, "The file to write"}};
    return example::run(argc, argv, "Sharpens a picture, and turns it about its middle.", flags, [&] {
        const example::Picture picture = input.empty() ? blurred_picture(side) : example::read_png(input);
        const auto image = reshape(Buffer(picture.bytes), {picture.height, picture.width, picture.channels});
        const auto weights = reshape(Buffer(std::vector<float>{0, -1, 0, -1, 5, -1, 0, -1, 0}), {3, 3, 1});
        const auto sharp = eval_shaped(convolve(image, weights, Boundary::clamp));

        const float angle = degrees * std::numbers::pi_v<float> / 180, sine = std::sin(angle), cosine = std::cos(angle);
        const float middle_x = float(picture.width - 1) / 2, middle_y = float(picture.height - 1) / 2;
        const auto turned_at = [&](auto y, auto x, auto channel) {
            const auto position =
                make<float3>(channel, middle_x + cosine * x - sine * y, middle_y + sine * x + cosine * y);
            return saturate_cast<std::uint8_t>(sample(sharp, position, Filter::linear, 0) + 0.5F);
        };
        const auto turned = map(turned_at, reshape(iota<float>(picture.height) - middle_y, {-1, 1, 1}),
                                reshape(iota<float>(picture.width) - middle_x, {-1, 1}), iota<float>(picture.channels));
        example::write_png(output, {picture.width, picture.height, picture.channels, turned.to_vector()});

        if (example::checks())
            example::compare("the file", example::read_png(output).bytes,
                             reference::sharpened_and_turned(picture.bytes, picture.width, picture.height, angle),
                             0.005);
    });
}
