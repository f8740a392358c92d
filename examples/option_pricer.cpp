#include "reference/reference.hpp"
#include "support/example.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

int main(int argc, char** argv) {
    std::size_t paths = 1 << 20, seed = 1;
    reference::AsianCall option{.spot = 100, .strike = 100, .rate = 0.05F, .volatility = 0.2F, .years = 1, .dates = 52};
    const std::vector<example::Flag> flags{{"--paths", &paths, "To simulate"},
                                           {"--seed", &seed, "Of the random numbers"},
                                           {"--strike", &option.strike, "For a price that starts at 100"},
                                           {"--volatility", &option.volatility, "For a year"},
                                           {"--dates", &option.dates, "On which the price counts toward the average"}};
    return example::run(
        argc, argv, "Prices a call on a share's average price over a year, by Monte Carlo.", flags, [&] {
            const float step = option.years / float(option.dates), spread = option.volatility * std::sqrt(step);
            const float drift = option.rate * step - spread * spread / 2,
                        discount = std::exp(-option.rate * option.years);

            // Each path has a stream of random numbers to itself, and lives only in registers.
            const auto payoff_and_square = [&](Value<std::uint64_t> path) {
                Rng random(seed, path);
                Value<float> price = option.spot, total = 0;
                for ([[maybe_unused]] const Index date : range(option.dates)) {
                    price *= exp(drift + spread * random.normal());
                    total += price;
                }
                const auto payoff = discount * max(total / float(option.dates) - option.strike, 0.0F);
                return make<float2>(payoff, payoff * payoff);
            };
            const float2 means = sum(map(payoff_and_square, iota<std::uint64_t>(paths))) / float(paths);

            const float error = std::sqrt(std::max(means.y - means.x * means.x, 0.0F) / float(paths));
            fmt::print("price = {:.4f} +- {:.4f} (one standard error)\n", means.x, error);

            if (example::checks())
                example::compare("the price", std::vector{means.x}, std::vector{reference::price(option, paths, seed)},
                                 1e-4);
        });
}
