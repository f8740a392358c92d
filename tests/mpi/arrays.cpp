#include "ranks.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace kiln::test {
namespace {

TEST_CASE("blocks are even, in order, on the rank's own device, and start at multiples of the grain") {
    for_each_size([](std::size_t size) {
        for (const std::size_t grain : {1U, 7U}) {
            const std::uint64_t before = stats().bytes_allocated;
            const mpi::Array<int> x(size, uninitialized, {.grain = grain});
            const std::size_t share = size / std::size_t(rank_count()) + grain;
            CHECK(stats().bytes_allocated - before <= share * sizeof(int));
            CHECK(local(x).device() == default_device());
            CHECK((offset(x) % grain == 0 || offset(x) == size));
            std::uint64_t own = local(x).size(), up_to_here = 0, all = 0;
            MPI_Scan(&own, &up_to_here, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
            MPI_Allreduce(&own, &all, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
            CHECK(offset(x) == up_to_here - own);
            CHECK(all == size);
        }
    });
}

TEST_CASE("ranks on one machine take its devices in turn") {
    std::vector<Device> alike = devices();
    std::erase_if(alike, [](Device device) { return device.route() != default_device().route(); });
    CHECK(mpi::local_device() == alike[std::size_t(own_rank()) % alike.size()]);
    if (const char* expected = std::getenv("KILN_TEST_ALIKE_DEVICES")) CHECK(std::to_string(alike.size()) == expected);
}

TEST_CASE("expressions, transform, iota, random numbers and parallel_for see global indices") {
    for_each_size([](std::size_t size) {
        check_against_one_device([&](auto make) {
            auto x = make(random_numbers<int>(size)), y = make(Ints(size)), z = make(Ints(size));
            y = 2 * x + iota<int>(size) + cast<int>(uniform<std::uint32_t>(size, 7) % 100U);
            tie(x, y) = zip(store(z, y - x), x * 3);
            transform(x, y, x, [](auto a, auto b) { return a ^ b; });
            for_each(y, [](auto& item) { item += 5; });
            parallel_for(size, [&](Index i) { z[i] += x[i] * y[i] + cast<int>(i - global_size()); });
            return z.to_vector();
        });
    });
}

TEST_CASE("work on elements is one launch and no message") {
    mpi::Array<int> x(1000, 1), y(1000, {.halo = 1});
    const std::size_t messages = communications();
    const std::uint64_t launches = stats().launches;
    y = x * iota<int>(1000) + y;
    parallel_for(x.size(), [&](Index i) { y[i] += x[i]; });
    CHECK(stats().launches == launches + 2);
    x = y;
    CHECK(communications() == messages);
    CHECK(x.get(999) == 1000);
}

TEST_CASE("an array is built, copied and resized as a buffer is") {
    const Ints values = random_numbers<int>(11);
    mpi::Array<int> x(values, {.halo = 2, .grain = 3}), unset, from_expression = iota<int>(4) * 2;
    CHECK_SAME(from_expression.to_vector(), {0, 2, 4, 6});
    unset = iota<int>(9);
    CHECK(unset.device() == mpi::device());
    mpi::Array<int> twin = x.clone();
    twin.resize(13);
    CHECK(twin.spread().halo == 2);
    CHECK_SAME(twin.slice(9, 4).to_vector(), {values[9], values[10], 0, 0});
    Buffer<int> whole(11);
    whole = x;
    CHECK_SAME(whole.to_vector(), values);
    x = whole * 0 + 4;
    whole = x + 1;
    CHECK_SAME(whole.to_vector(), Ints(11, 5));
    CHECK(mpi::Array<bool>(x > 3).to_vector() == std::vector<bool>(11, true));
}

TEST_CASE("slices whose blocks differ are brought together, even where they overlap") {
    for_each_size([](std::size_t size) {
        if (size < 3) return;
        check_against_one_device([&](auto make) {
            auto x = make(random_numbers<int>(size)), y = make(random_numbers<int>(size, -9, 9, 2));
            const std::size_t half = size / 2;
            x.slice(1, size - 1) = x.slice(0, size - 1);
            y.slice(0, half) = x.slice(size - half, half) + 2 * y.slice(1, half);
            inclusive_scan(y.slice(0, size - 2), y.slice(2, size - 2));
            y.slice(half, 1).write(Ints{42});
            const auto inner = y.slice(1, size - 2);
            parallel_for(inner.size(), [&](Index i) { inner[i] += cast<int>(i); });
            return y.to_vector();
        });
    });
}

TEST_CASE("stencils read their neighbours' elements from the halo") {
    for_each_size([](std::size_t size) {
        const auto last = static_cast<std::int64_t>(size) - 1;
        check_against_one_device(
            [&](auto make) {
                auto u = make(random_numbers<int>(size)), v = make(Ints(size));
                for (int step = 0; step < 2; ++step) {
                    parallel_for(size, [&](Index i) { v[i] = u[max(i - 3, 0)] - u[i] + 2 * u[min(i + 1, last)]; });
                    std::swap(u, v);
                    u = shifted(u, -2, Boundary::wrap) - shifted(u, 3, Boundary::wrap) + shifted(u, 1, 7);
                }
                adjacent_difference(u, u);
                return u.to_vector();
            },
            {.halo = 3});
    });
}

TEST_CASE("an index within the halo may follow any pattern") {
    constexpr int size = 203;
    check_against_one_device(
        [&](auto make) {
            auto u = make(random_numbers<int>(size)), v = make(Ints(size));
            parallel_for(size, [&](Index i) {
                v[i] = u[7] + u[size - 1 - i] * 3 + u[i * i % size] * 5 + u[cast<std::uint8_t>(i + 100) % size] * 7;
                if_(i < size / 2, [&] { v[i] += u[2 * i] * 11; });
                for (const Index j : range(i % 5)) v[i] += u[j] * u[min(i + j, size - 1)];
            });
            return v.to_vector();
        },
        {.halo = size / 2});
}

TEST_CASE("images are cut between their rows") {
    constexpr int width = 37;
    for (const int height : {1, 2, 11})
        check_against_one_device(
            [&](auto make) {
                auto u = make(random_numbers<int>(std::size_t(width) * std::size_t(height))), v = u.clone();
                const auto from = reshape(u, {height, width}), to = reshape(v, {height, width});
                parallel_for(Range{width, height}, [&](Index x, Index y) {
                    to(y, x) =
                        from(max(y - 1, 0), x) + from(min(y + 1, height - 1), min(x + 1, width - 1)) * cast<int>(y);
                });
                assign(from, shifted(to, {1, 0}, Boundary::wrap) - shifted(to, {-1, -1}, Boundary::clamp));
                return u.to_vector();
            },
            {.halo = width + 1, .grain = width});
}

TEST_CASE("a halo may be longer than a block, or than the array") {
    for (const int size : {1, 5, 40}) {
        constexpr int halo = 12;
        const mpi::Array<int> x(iota<int>(size), {.halo = halo});
        const auto first = static_cast<std::int64_t>(offset(x)) - halo;
        CHECK_SAME(local_with_halo(x).to_vector(), tabulate(local(x).size() + halo + halo, [&](std::int64_t k) {
                       return int((first + k + std::int64_t{halo} * size) % size);
                   }));
    }
}

TEST_CASE("each block visits each rank once") {
    for_each_size([](std::size_t size) {
        const Ints values = random_numbers<int>(size);
        Ints seen(size);
        std::size_t count = 0;
        for_each_block(mpi::Array<int>(values), [&](Span<const int> block, std::size_t first) {
            block.read(std::span(seen).subspan(first, block.size()));
            count += block.size();
        });
        CHECK(count == size);
        CHECK_SAME(seen, values);
    });
}

TEST_CASE("one rank scatters, and another gathers") {
    for_each_size([](std::size_t size) {
        const Ints values = random_numbers<int>(size * 4);
        mpi::Array<int> x(values.size());
        const int last = rank_count() - 1;
        mpi::scatter_from(last, own_rank() == last ? values : Ints(), x);
        CHECK_SAME(mpi::gather_to(0, x), own_rank() == 0 ? values : Ints());
    });
    mpi::Array<int> x(3);
    CHECK_ERROR(LaunchError, "3 elements against 2", mpi::scatter_from(0, Ints(2), x));
    CHECK_ERROR(LaunchError, "there is no rank -1", mpi::gather_to(-1, x));
}

TEST_CASE("a file holds the elements' bytes, and a bad one is an error on every rank") {
    int process = getpid();
    MPI_Bcast(&process, 1, MPI_INT, 0, MPI_COMM_WORLD);
    const auto path = std::filesystem::temp_directory_path() / ("kiln {} %s " + std::to_string(process));
    for (const std::size_t size : {100'003U, 2U, 0U, 3U}) {
        const Ints values = random_numbers<int>(size);
        write_file(path, mpi::Array<int>(values));
        Ints stored(std::filesystem::file_size(path) / sizeof(int));
        std::ifstream(path, std::ios::binary)
            .read(reinterpret_cast<char*>(stored.data()), std::streamsize(size * sizeof(int)));
        CHECK_SAME(stored, values);
        CHECK_SAME(mpi::read_file<int>(path, {.grain = 5}).to_vector(), values);
    }
    CHECK_ERROR(Error, "has 12 bytes, which is no whole number", mpi::read_file<double>(path));
    CHECK_ERROR(Error, "is a folder", mpi::read_file<int>(path.parent_path()));
    CHECK_ERROR(Error, "opening", write_file(path / "below a file", mpi::Array<int>(3)));

    mpi::Array<int> spoiled(9);
    parallel_for(9, [&](Index i) { check(i + spoiled[i] != 8, "spoiled"); });
    CHECK_ERROR(KernelFault, "spoiled", write_file(path, spoiled));
    CHECK(mpi::read_file<int>(path).size() == 3);
    if (own_rank() == 0) std::filesystem::remove(path);
    mpi::device().wait();
    CHECK_ERROR(Error, path.string(), mpi::read_file<int>(path));
}

TEST_CASE("each communicator has its own arrays") {
    MPI_Comm half = MPI_COMM_NULL;
    const int colour = own_rank() % 2;
    MPI_Comm_split(MPI_COMM_WORLD, colour, 0, &half);
    const mpi::Array<int> x(10, colour + 1, {.communicator = half}), everywhere(10);
    const mpi::Array<int> doubled = x * 2;
    CHECK(doubled.spread().communicator == half);
    CHECK(sum(doubled) == 20 * (colour + 1));
    CHECK_ERROR(LaunchError, "two communicators", sum(x + everywhere));
    MPI_Comm_free(&half);
    CHECK_ERROR(Error, "has freed", sum(x));
    CHECK_ERROR(LaunchError, "MPI_COMM_NULL", mpi::device(half));
}

}  // namespace
}  // namespace kiln::test
