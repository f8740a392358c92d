// What whole programs cost over a network, beside what docs/mpi.md's model gives. scripts/two_hosts runs it on two
// ranks, which have one thread each.
#include "conjugate_gradient.hpp"
#include "support/mpi_session.hpp"

#include <kiln/mpi.hpp>

#include <fmt/core.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>

namespace {

using namespace kiln;
using Call = std::function<void()>;

int own_rank = 0, ranks = 0;

/// For each call, the median of the slowest rank's milliseconds. The calls take turns.
std::vector<double> race(const std::vector<Call>& calls, int repeats, std::size_t rounds = 15) {
    std::vector<std::vector<double>> times(calls.size());
    for (std::size_t k = 0; k < rounds * calls.size(); ++k) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int done = 0; done < repeats; ++done) calls[k % calls.size()]();
        default_device().wait();
        double time = 1e3 * (MPI_Wtime() - start) / repeats;
        MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        times[k % calls.size()].push_back(time);
    }
    std::vector<double> medians;
    for (std::vector<double>& each : times) {
        std::ranges::sort(each);
        medians.push_back(each[rounds / 2]);
    }
    return medians;
}

/// In milliseconds, with both directions busy.
struct Link {
    Link() {
        constexpr int bytes = 8 << 20;
        std::vector<char> out(bytes), in(bytes);
        const auto swap_bytes = [&](int count) {
            return [&, count] {
                MPI_Sendrecv(out.data(), count, MPI_CHAR, (own_rank + 1) % ranks, 0, in.data(), count, MPI_CHAR,
                             (own_rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            };
        };
        message = race({swap_bytes(8)}, 100).front();
        byte = race({swap_bytes(bytes)}, 1, 5).front() / bytes;
        fmt::print("link: {:.1f} µs for a message, {:.3f} GB/s\n", 1e3 * message, 1e-6 / byte);
    }

    double message = 0, byte = 0;
};

/// One rank's rows of a grid whose first and last rows meet, with a halo on each side.
class StencilByHand {
public:
    StencilByHand(std::size_t width, std::size_t rows)
        : width_(width), rows_(rows), u_((rows + 2) * width), v_(u_.size()) {
        block() = uniform<float>(rows * width, 1, 0, std::size_t(own_rank) * rows * width);
    }

    Span<float> block() { return u_.slice(width_, rows_ * width_); }

    void step(bool communicates) {
        const std::size_t width = width_, rows = rows_;
        const auto relax = [&](std::size_t first, std::size_t count) {
            parallel_for(Range{width, count}, [&](Index x, Index y) {
                const Index row = (y + first) * width;
                v_[row + x] = 0.25F * (u_[row - width + x] + u_[row + width + x] + u_[row + max(x - 1, 0)] +
                                       u_[row + min(x + 1, Index(width - 1))]);
            });
        };
        std::array<MPI_Request, 4> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        const std::array peers{(own_rank + ranks - 1) % ranks, (own_rank + 1) % ranks};
        for (std::size_t side = 0; side < 2 && communicates; ++side) {
            u_.slice(side == 0 ? width : rows * width, width).read(staged_[side]);
            MPI_Irecv(staged_[2 + side].data(), int(width), MPI_FLOAT, peers[side], int(1 - side), MPI_COMM_WORLD,
                      &requests[2 + side]);
            MPI_Isend(staged_[side].data(), int(width), MPI_FLOAT, peers[side], int(side), MPI_COMM_WORLD,
                      &requests[side]);
        }
        relax(2, rows - 2);
        MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
        for (std::size_t side = 0; side < 2; ++side) {
            if (communicates) u_.slice(side * (rows + 1) * width, width).write(staged_[2 + side]);
            relax(side == 0 ? 1 : rows, 1);
        }
        std::swap(u_, v_);
    }

private:
    std::size_t width_, rows_;
    Buffer<float> u_, v_;
    std::vector<std::vector<float>> staged_{4, std::vector<float>(width_)};
};

void race_stencil(const Link& link, std::size_t width, std::size_t rows) {
    const std::size_t height = rows * std::size_t(ranks);
    const mpi::Spread spread{.halo = width, .grain = width};
    mpi::Array<float> u(uniform<float>(width * height, 1), spread), v(u.size(), spread);
    StencilByHand by_hand(width, rows), alone(width, rows);
    const auto as_expression = [&] {
        const auto grid = reshape(u, {height, width});
        v = 0.25F * (shifted(grid, {-1, 0}, Boundary::wrap) + shifted(grid, {1, 0}, Boundary::wrap) +
                     shifted(grid, {0, -1}, Boundary::clamp) + shifted(grid, {0, 1}, Boundary::clamp));
        std::swap(u, v);
    };
    const auto as_kernel = [&] {
        parallel_for(Range{width, height}, [&](Index x, Index y) {
            const Index row = y * width;
            v[row + x] = 0.25F * (u[(y + height - 1) % height * width + x] + u[(y + 1) % height * width + x] +
                                  u[row + max(x - 1, 0)] + u[row + min(x + 1, Index(width - 1))]);
        });
        std::swap(u, v);
    };
    as_expression();
    as_kernel();
    by_hand.step(true);
    by_hand.step(true);
    if (!all_of(abs(mpi::local(u) - by_hand.block()) < 1e-6F)) throw std::runtime_error("the stencils differ");
    const auto times = race({[&] { by_hand.step(true); }, as_expression, as_kernel, [&] { alone.step(false); }}, 10);
    const double halos = link.message + 2.0 * double(width * sizeof(float)) * link.byte;
    fmt::print("stencil, {} x {} on each: by hand {:.3f} ms; an expression has {:.2f} of that speed, and parallel_for "
               "{:.2f}; model {:.3f} to {:.3f} ms\n",
               rows, width, times[0], times[0] / times[1], times[0] / times[2], std::max(times[3], halos),
               times[3] + halos);
}

void race_solver(const Link& link, std::size_t side) {
    constexpr std::size_t iterations = 20;
    constexpr double rounds_of_messages = 4;
    const auto own_side = static_cast<std::size_t>(double(side) / std::sqrt(ranks));
    const mpi::Array<float> b = normal<float>(side * side, 1);
    const Buffer<float> own_b = normal<float>(own_side * own_side, 1);
    example::ConjugateGradients spread(reference::Laplacian(side), b.device()),
        alone(reference::Laplacian(own_side), own_b.device());
    const auto times =
        race({[&] { spread.solve(b, 0, iterations); }, [&] { alone.solve(own_b, 0, iterations); }}, 1, 7);
    fmt::print("conjugate gradients, {0} x {0}: {1:.3f} ms for an iteration; a share alone {2:.3f}; model {3:.3f}\n",
               side, times[0] / iterations, times[1] / iterations,
               times[1] / iterations + rounds_of_messages * link.message + double(side * sizeof(float)) * link.byte);
}

void race_sort(const Link& link, std::size_t share) {
    mpi::Array<std::uint32_t> x(share * std::size_t(ranks));
    Buffer<std::uint32_t> own(share);
    const auto sort_anew = [](auto& keys) {
        return [&keys] {
            keys = uniform<std::uint32_t>(keys.size(), 1);
            sort(keys);
        };
    };
    const auto times = race({sort_anew(x), sort_anew(own)}, 1, 5);
    if (!is_sorted(x)) throw std::runtime_error("the keys are not sorted");
    fmt::print("sort, {} keys on each: {:.1f} ms; a share alone {:.1f}; model {:.1f}\n", share, times[0], times[1],
               2 * times[1] + double(share * sizeof(std::uint32_t)) * (ranks - 1) / ranks * link.byte);
}

}  // namespace

int main(int argc, char** argv) try {
    const example::MpiSession session(argc, argv);
    const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    mpi::device();
    const Link link;
    race_stencil(link, 8192, 2048);
    race_stencil(link, 5000, 1500);
    race_stencil(link, 30'000, 200);
    race_solver(link, 1500);
    race_sort(link, std::size_t{1} << 23);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
