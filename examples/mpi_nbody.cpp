#include "mpi_nbody_step.hpp"
#include "support/example.hpp"
#include "support/mpi_session.hpp"

using namespace kiln;

namespace {

void compare_with_cpu(mpi::Array<float4>& bodies) {
    // From rest, so that the velocities show the accelerations.
    const std::vector<float4> from = bodies.to_vector();
    std::vector<float4> moved(from.size()), speeds(from.size());
    for (std::size_t i = 0; i < from.size(); ++i)
        nbody::plain_step(i, from.size(), from.data(), moved.data(), speeds.data());
    mpi::Array<float4> velocities(from.size());
    nbody::step_over_ranks(bodies, velocities);
    example::compare("positions", bodies.to_vector(), moved, 1e-6);
    example::compare("velocities", velocities.to_vector(), speeds, 1e-4);
}

}  // namespace

int main(int argc, char** argv) {
    const example::MpiSession session(argc, argv);
    std::size_t count = 32768, steps = 20;
    std::string out;
    const std::vector<example::Flag> flags{{"--bodies", &count, "How many, over all ranks"},
                                           {"--steps", &steps, "Steps in time"},
                                           {"--out", &out, "A file for the last positions and masses, as float4"}};
    return example::run(argc, argv, "A shell of bodies that attract each other, spread over the ranks.", flags, [&] {
        mpi::Array<float4> bodies(count), velocities(count);
        parallel_for(count, [&](Index i) {
            Rng random(1U, cast<std::uint64_t>(i));
            Value<float3> direction;
            for (std::size_t k = 0; k < 3; ++k) direction[k] = random.normal();
            const auto place = normalize(direction) * (0.9F + 0.1F * random.uniform());
            bodies[i] = make<float4>(place.x, place.y, place.z, 9 / float(count));
        });

        const auto radius = [](auto body) { return length(swizzle<0, 1, 2>(body)); };
        const double start = MPI_Wtime();
        for (std::size_t step = 1; step <= steps; ++step) {
            nbody::step_over_ranks(bodies, velocities);
            if (step % (steps / 10 + 1) != 0 && step != steps) continue;
            fmt::print("step {}: mean radius {:.5f}, after {:.2f} s on {}\n", step,
                       sum(map(radius, bodies)) / float(count), MPI_Wtime() - start, bodies.device().name());
        }
        if (!out.empty()) write_file(out, bodies);
        if (example::checks()) compare_with_cpu(bodies);
    });
}
