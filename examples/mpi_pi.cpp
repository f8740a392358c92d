#include "reference/reference.hpp"
#include "support/example.hpp"
#include "support/mpi_session.hpp"

#include <kiln/mpi.hpp>

using namespace kiln;

int main(int argc, char** argv) {
    const example::MpiSession session(argc, argv);
    std::size_t samples = 1'000'000'000, seed = 1;
    const std::vector<example::Flag> flags{{"--samples", &samples, "Random points, over all ranks"},
                                           {"--seed", &seed, "Of the random numbers"}};
    return example::run(argc, argv, "Estimates pi on all ranks. Any number of them gives the same digits.", flags, [&] {
        // No array says where this runs, so the plan does: each rank draws its own part of the points.
        const auto x = uniform<float>(samples, seed, 0), y = uniform<float>(samples, seed, 1);
        const double share = double(sum(x * x + y * y < 1.0F, {.queue = mpi::device().queue()})) / double(samples);

        const double error = std::sqrt(share * (1 - share) / double(samples));
        fmt::print("pi = {:.6f} +- {:.6f} (one standard error), on {}\n", 4 * share, 4 * error, mpi::device().name());

        if (example::checks())
            example::compare("the share", std::vector{share}, std::vector{reference::share_in_circle(samples, seed)},
                             1e-6);
    });
}
