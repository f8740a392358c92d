#include "reference/scenes.hpp"
#include "support/glow.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;
using scene::atom_time_step, scene::reach;

namespace {

/// Only the energy is written down. It is tilted so that both it and the force end at `reach`.
Value<float> pair_energy(const Value<float3>& apart) {
    const auto lennard_jones = [](auto r) { return 4 * (pow(r, -12.0F) - pow(r, -6.0F)); };
    const auto [at_reach, slope_at_reach] = value_and_grad(lennard_jones)(reach);
    return lennard_jones(length(apart)) - at_reach - (length(apart) - reach) * slope_at_reach;
}

/// In a cube that wraps around. Its cells are at least as wide as an atom's reach.
class Atoms {
public:
    Atoms(std::size_t side, Device device)
        : box(1.08F * float(side)), positions(side * side * side, device), velocities(positions.size(), device),
          cells_(static_cast<int>(box / reach)), forces_(positions.size(), device), energies_(positions.size(), device),
          cell_of_(positions.size(), device), by_cell_(positions.size(), device),
          first_in_cell_(static_cast<std::size_t>(cells_ * cells_ * cells_ + 1), device) {
        if (cells_ < 3) throw std::runtime_error("The cube must be three cells wide. Raise --side to 7.");
        parallel_for(positions.size(), [&](Index i) {
            Rng random(1U, cast<std::uint64_t>(i));
            positions[i] = (make<float3>(i % side, i / side % side, i / side / side) + 0.5F) * (box / float(side));
            for (std::size_t k = 0; k < 3; ++k)
                velocities[i][k] = select(i < positions.size() / 2, 1.6F, 0.2F) * random.normal();
        });
        find_forces();
    }

    /// Velocity Verlet.
    void step() {
        velocities += atom_time_step / 2 * forces_;
        positions = map([&](auto x) { return x - box * floor(x / box); }, positions + atom_time_step * velocities);
        find_forces();
        velocities += atom_time_step / 2 * forces_;
    }

    double energy_of_each() const {
        return mean(cast<double>(energies_ + map([](auto v) { return dot(v, v) / 2; }, velocities)));
    }

    const float box;
    Buffer<float3> positions, velocities;

private:
    Value<int3> cell_at(const Value<float3>& position) const {
        return min(cast<int3>(position * (float(cells_) / box)), cells_ - 1);
    }

    Value<int> number_of(Value<int3> cell) const {
        cell += cells_ * (cast<int3>(cell < 0) - cast<int3>(cell >= cells_));
        return (cell.z * cells_ + cell.y) * cells_ + cell.x;
    }

    void find_forces() {
        cell_of_ = map([&](auto position) { return number_of(cell_at(position)); }, positions);
        by_cell_ = iota<int>(positions.size());
        sort_by_key(cell_of_, by_cell_);
        lower_bound(cell_of_, iota<int>(first_in_cell_.size()), first_in_cell_);
        parallel_for(positions.size(), [&](Index place) {
            const Value<int> atom = by_cell_[place];
            const Value<float3> own = positions[atom];
            Value<float3> force;
            Value<float> energy;
            for (const Index k : range(27)) {
                const Value<int> cell = number_of(cell_at(own) + make<int3>(k % 3, k / 3 % 3, k / 9) - 1);
                for (const Index other : range(first_in_cell_[cell], first_in_cell_[cell + 1])) {
                    Value<float3> apart = own - positions[by_cell_[other]];
                    apart -= box * rint(apart * (1 / box));
                    if_(other != place && dot(apart, apart) < reach * reach, [&] {
                        const auto [shared_energy, slope] = value_and_grad(pair_energy)(apart);
                        energy += shared_energy / 2;
                        force -= slope;
                    });
                }
            }
            forces_[atom] = force;
            energies_[atom] = energy;
        });
    }

    int cells_;
    Buffer<float3> forces_;
    Buffer<float> energies_;
    Buffer<int> cell_of_, by_cell_, first_in_cell_;
};

}  // namespace

int main(int argc, char** argv) {
    std::size_t side = 24, steps = 5;
    return example::Viewer::run(
        argc, argv, {"molecules", "The hot half of a crystal melts the cold one.", 800, 600, 30},
        {{"--side", &side, "Atoms along each edge"}, {"--steps", &steps, "Steps in time for each frame"}},
        [&](example::Viewer& viewer) {
            Atoms atoms(side, viewer.device());
            const std::vector<float3> first_positions = atoms.positions.to_vector(),
                                      first_velocities = atoms.velocities.to_vector();
            const double first_energy = atoms.energy_of_each();
            example::Glow glow(viewer);
            std::size_t frames = 0;
            viewer.show([&] {
                for (std::size_t k = 0; k < steps; ++k) atoms.step();
                viewer.status = fmt::format("energy {:.4f}", atoms.energy_of_each());
                glow.draw({.distance = 4.2F, .elevation = 0.3F, .azimuth = 1.2F + float(++frames) / 400},
                          atoms.positions.size(), [&](Index i) -> example::Glow::Speck {
                              return {2 * atoms.positions[i] / atoms.box - 1,
                                      mix(float3(0.1F, 0.5F, 2), float3(3, 1, 0.1F),
                                          min(length(atoms.velocities[i]) / 3, 1.0F))};
                          });
            });

            const double last_energy = atoms.energy_of_each();
            fmt::print("The energy of each atom was {:.5f}, and after {} steps it is {:.5f}.\n", first_energy,
                       frames * steps, last_energy);
            if (!example::checks()) return;
            example::compare("the energy", std::vector{last_energy}, std::vector{first_energy}, 1e-3);
            // Soon after, rounding decides where each atom goes.
            if (frames * steps <= 50)
                example::compare(
                    "the velocities", atoms.velocities.to_vector(),
                    reference::atom_velocities(first_positions, first_velocities, atoms.box, frames * steps), 1e-4);
        });
}
