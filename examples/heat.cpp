#include "reference/reference.hpp"
#include "support/arrays.hpp"
#include "support/example.hpp"

using namespace kiln;

int main(int argc, char** argv) {
    const example::Session session(argc, argv);
    std::size_t side = 512, steps = 200;
    float rate = 10;
    const std::vector<example::Flag> flags{
        {"--side", &side, "Cells along each edge"},
        {"--steps", &steps, "Steps in time"},
        {"--rate", &rate, "Diffusivity times the step, in cells squared. An explicit method fails above 0.25"}};
    return example::run(argc, argv, "Spreads a hot spot over an insulated plate, by implicit steps.", flags, [&] {
        // With these, the bits are the same on any number of ranks.
        const Plan exact{.options = {Math::strict}, .reproducible = true};
        const Shape shape{side, side};
        const auto x = iota<float>(side) / float(side) - 0.3F;
        example::Array<float> plate = select(hypot(x, reshape(x, {side, 1})) < 0.1F, 100.0F, 0.0F),
                              turned(shape.size());
        const std::vector<float> start = plate.to_vector();
        const auto report = [&](const char* when) {
            fmt::print("{}: mean {}, hottest {}\n", when, mean(plate, exact), reduce(plate, 0.0F, maximum{}));
        };

        // Each row is one system. No heat leaves, so a cell at the edge has one neighbour less.
        const auto neighbours = cast<float>((iota<std::size_t>(side) > 0U) + (iota<std::size_t>(side) < side - 1));
        const auto spread_along_rows = [&](Buffer<float>& from, Buffer<float>& to) {
            solve_tridiagonal(-rate, 1 + rate * neighbours, -rate, reshape(from, shape), from, exact);
            transpose(reshape(from, shape), to);
        };
        const Recording step{[&] {
            spread_along_rows(plate, turned);
            spread_along_rows(turned, plate);
        }};
        report("before");
        example::repeat(steps, [&] { launch(step); });
        report("after");

        if (example::checks())
            example::compare("the plate", plate.to_vector(), reference::heat(start, side, steps, rate), 1e-3);
    });
}
