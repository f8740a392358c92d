#include "reference/reference.hpp"
#include "support/example.hpp"
#include "support/png.hpp"

#include <kiln/kiln.hpp>

#include <iostream>

using namespace kiln;

namespace {

/// The losses from left to right, between 0 and the largest.
example::Picture plot(const Buffer<float>& losses) {
    constexpr int width = 640, height = 360, margin = 20;
    const auto columns = iota<int>(width) - margin;
    const auto rows = reshape(height - margin - iota<int>(height), {-1, 1});
    const auto level = [&](int shift) {
        const auto step = clamp(columns + shift, 0, width - 2 * margin) * (losses.size() - 1) / (width - 2 * margin);
        return gather(losses, step) * (float(height - 2 * margin) / max(losses));
    };
    const auto is_curve = rows >= min(level(0), level(1)) - 1 && rows <= max(level(0), level(1)) + 1;
    const auto is_inside = columns >= 0 && columns <= width - 2 * margin && rows >= 0;
    const auto grey = select(is_inside && is_curve, 0, select(is_inside && (columns == 0 || rows == 0), 160, 255));
    return {width, height, 3,
            cast<std::uint8_t>(broadcast_to(reshape(grey, {-1, 1}), {width * height, 3})).to_vector()};
}

}  // namespace

int main(int argc, char** argv) {
    constexpr std::size_t classes = 3;
    std::size_t points = 3000, hidden = 64, steps = 1500;
    float rate = 0.5F;
    std::string png = "loss.png";
    const std::vector<example::Flag> flags{{"--points", &points, "To learn from"},
                                           {"--hidden", &hidden, "Units in the hidden layer"},
                                           {"--steps", &steps, "Of gradient descent"},
                                           {"--rate", &rate, "The learning rate"},
                                           {"--png", &png, "Gets a plot of the loss"}};
    return example::run(argc, argv, "Trains a network with one hidden layer to tell three spirals apart.", flags, [&] {
        const auto labels = eval_shaped(reshape(iota<std::size_t>(points) % classes, {-1, 1}));
        const auto radius = reshape(linspace<float>(0.1F, 2, points), {-1, 1});
        const auto angle = 2.0944F * labels + 2.5F * radius + 0.2F * reshape(normal<float>(points, 1), {-1, 1});
        const auto x = eval_shaped(concatenate(Axis{1}, radius * cos(angle), radius * sin(angle)));
        const auto wanted = cast<float>(labels == iota<std::size_t>(classes));

        const auto w1 = eval_shaped(reshape(normal<float>(2 * hidden, 2), {2, -1})), b1 = zeros<float>({hidden});
        const auto w2 = eval_shaped(0.1F * reshape(normal<float>(hidden * classes, 3), {-1, classes}));
        const reference::Network start{x.to_vector(), w1.to_vector(), w2.to_vector(), classes};
        const auto h = zeros<float>({points, hidden}), scores = zeros<float>({points, classes});
        Buffer<float> losses(steps), loss(1);
        Buffer<int> made(1);
        const float share = 1 / float(points);
        const Recording step{[&] {
            matmul(x, w1, h, [&](auto total, Index, Index unit) { return max(total + b1(unit), 0.0F); });
            matmul(h, w2, scores);
            const auto lowered = scores - max(scores, KeepAxis{-1});
            scores = lowered - log(sum(exp(lowered), KeepAxis{-1}));
            reduce_into(loss, -share * wanted * scores, 0.0F);
            parallel_for(1, [&](Index) { losses[made[0]++] = loss[0]; });

            const auto d_scores = eval_shaped(share * (exp(scores) - wanted));
            const auto d_h = eval_shaped(select(h > 0, matmul(d_scores, transposed(w2)), 0.0F));
            w2 -= rate * matmul(transposed(h), d_scores);
            w1 -= rate * matmul(transposed(x), d_h);
            b1 -= rate * sum(d_h, Axis{0});
        }};
        example::repeat(steps, [&] { launch(step); });

        std::cout << "loss: " << gather(losses, iota<std::size_t>(5) * (steps - 1) / 4) << '\n';
        fmt::print("{:.1f}% of the points are in their class\n",
                   100 * mean(max_element(scores, Axis{-1}) == reshape(labels, {-1})));
        example::write_png(png, plot(losses));
        // Later on, a unit that rounding has switched off makes the two drift apart.
        const std::size_t compared = std::min<std::size_t>(steps, 20);
        if (example::checks())
            example::compare("the first losses", losses.slice(0, compared).to_vector(), start.losses(compared, rate),
                             1e-3);
    });
}
