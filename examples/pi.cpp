#include "reference/reference.hpp"
#include "support/example.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

int main(int argc, char** argv) {
    std::size_t samples = 100'000'000, seed = 1;
    const std::vector<example::Flag> flags{{"--samples", &samples, "Random points"},
                                           {"--seed", &seed, "Of the random numbers"}};
    return example::run(argc, argv, "Estimates pi from the share of random points that fall in a circle.", flags, [&] {
        // These arrays are never stored: the sum is one kernel, which draws each point as it needs it.
        const auto x = uniform<float>(samples, seed, 0), y = uniform<float>(samples, seed, 1);
        const double share = double(sum(x * x + y * y < 1.0F)) / double(samples);

        const double error = std::sqrt(share * (1 - share) / double(samples));
        fmt::print("pi = {:.6f} +- {:.6f} (one standard error)\n", 4 * share, 4 * error);

        if (example::checks())
            example::compare("the share", std::vector{share}, std::vector{reference::share_in_circle(samples, seed)},
                             1e-6);
    });
}
