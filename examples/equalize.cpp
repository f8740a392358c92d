#include "reference/reference.hpp"
#include "support/example.hpp"
#include "support/png.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

namespace {

/// Noisy ripples with little contrast.
example::Picture dull_picture(std::size_t side) {
    const auto x = iota<float>(side) / float(side) - 0.4F;
    const auto radius = hypot(reshape(x, {side, 1}), reshape(x, {side, 1, 1}));
    const auto ripples = 12 * sin(40 * radius + iota<float>(3)) * exp(-2 * radius);
    const auto noise = 2 * reshape(normal<float>(ripples.size(), 1), ripples.shape());
    return {side, side, 3, eval(cast<std::uint8_t>(120 + ripples + noise)).to_vector()};
}

}  // namespace

int main(int argc, char** argv) {
    std::string input, output = "equalize.png";
    std::size_t side = 512;
    const std::vector<example::Flag> flags{{"--input", &input, "A PNG file. Without one, a dull picture is made up"},
                                           {"--side", &side, "Of that picture"},
                                           {"--png", &output, "The file to write"}};
    return example::run(argc, argv, "Blurs a picture, and spreads its levels evenly from black to white.", flags, [&] {
        const example::Picture picture = input.empty() ? dull_picture(side) : example::read_png(input);
        const Buffer bytes(picture.bytes);

        // Both passes of the filter 1 2 1 fuse into the kernel that counts the levels.
        const auto smoothed = [](const auto& image, int dy, int dx) {
            return shifted(image, {-dy, -dx, 0}, Boundary::clamp) + 2 * image +
                   shifted(image, {dy, dx, 0}, Boundary::clamp);
        };
        const auto image = reshape(bytes, {picture.height, picture.width, picture.channels});
        Buffer<std::uint8_t> levels(bytes.size(), uninitialized);
        Buffer<std::int64_t> counts(256), darker(256);
        histogram(store(levels, (smoothed(smoothed(image, 0, 1), 1, 0) + 8) / 16), counts);

        // A level becomes its rank among all, taking the middle of its equals.
        exclusive_scan(counts, darker, std::int64_t{0});
        const Buffer<std::uint8_t> ranks = (darker + counts / 2) * 255 / std::ssize(bytes);
        levels = gather(ranks, levels);
        example::write_png(output, {picture.width, picture.height, picture.channels, levels.to_vector()});

        if (example::checks())
            example::compare("the file", example::read_png(output).bytes,
                             reference::equalized(picture.bytes, picture.width, picture.height), 0);
    });
}
