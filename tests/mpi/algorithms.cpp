#include "ranks.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

using Words = std::vector<std::uint64_t>;

Words functions(std::size_t size) {
    std::mt19937_64 random(size);
    return tabulate(size, [&](std::int64_t) -> std::uint64_t { return random() | std::uint64_t{1} << 32; });
}

constexpr std::uint64_t start = std::uint64_t{7} << 32 | 5;
constexpr auto is_odd = [](auto value) { return value % 2 != 0; };

TEST_CASE("a reduction keeps its order, and uses init once") {
    for_each_size([](std::size_t size) {
        const Words values = functions(size);
        const mpi::Array<std::uint64_t> x(values);
        const std::uint64_t expected = std::accumulate(values.begin(), values.end(), start, compose);
        CHECK(reduce(x, start, compose) == expected);
        CHECK(transform_reduce(x, [] { return start; }, compose, [](auto word) { return word; }) == expected);

        const Buffer<std::uint64_t> zero{0};
        CHECK(reduce(x, start, [&](auto a, auto b) { return compose(a, b) + zero[0]; }) == expected);
        Buffer<std::uint32_t> on_each(1);
        mpi::Array<std::uint32_t> on_one(1);
        reduce_into(on_each, x, start, compose);
        reduce_into(on_one, x, start, compose);
        CHECK(on_each.get(0) == std::uint32_t(expected));
        CHECK(on_one.get(0) == std::uint32_t(expected));
    });
}

TEST_CASE("a reduction or a scan is one collective") {
    mpi::Array<int> x(1000, 1);
    const std::size_t before = communications();
    CHECK(sum(x * x) == 1000);
    CHECK(communications() == before + 1);
    inclusive_scan(x + 1, x);
    CHECK(communications() == before + 2);
}

TEST_CASE("what is built on reductions gives global answers") {
    for_each_size([](std::size_t size) {
        check_against_one_device([&](auto make) {
            const auto x = make(random_numbers<int>(size, -1000, 1000));
            const auto [low, high] = minmax_element(x);
            return Words{std::uint64_t(dot(x, x)), count_if(x, is_odd), low, high, find(x, 1000),
                         is_sorted_until(x),       adjacent_find(x)};
        });
    });
}

TEST_CASE("the spread queue spreads an expression without arrays") {
    const Queue everywhere = mpi::device().queue();
    const auto indices = iota<int>(1200);
    CHECK(sum(indices, {.queue = everywhere}) == 600 * 1199);
    const auto checked = map([](auto i) { return check(i != 1199, "the last one"), i; }, indices);
    const std::string last_rank = "rank " + std::to_string(rank_count() - 1);
    CHECK_ERROR(KernelFault, last_rank, sum(checked, {.queue = everywhere}));
    CHECK_ERROR(KernelFault, last_rank, everywhere.run([&] { sum(checked); }));
}

TEST_CASE("scans keep their order, and use init once") {
    for_each_size([](std::size_t size) {
        check_against_one_device([&](auto make) {
            auto x = make(functions(size)), y = make(Words(size)), z = make(Words(size));
            auto narrow = make(std::vector<std::uint32_t>(size));
            const auto odd = [](auto word) { return word | std::uint64_t{1} << 32; };
            inclusive_scan(store(z, x), y, compose);
            exclusive_scan(y, y, start, compose);
            transform_inclusive_scan(y ^ z, narrow, compose, odd, start);
            return eval(y + narrow).to_vector();
        });
    });
}

TEST_CASE("selections fill the start of their outputs, and leave the rest") {
    for_each_size([](std::size_t size) {
        check_against_one_device([&](auto make) {
            auto x = make(random_numbers<int>(size)), chosen = make(Ints(size + 3, -1)), others = make(Ints(size, -2));
            Ints all{int(copy_if(x + 1, chosen, is_odd))};
            std::ranges::copy(chosen.to_vector(), std::back_inserter(all));
            all.push_back(int(partition_copy(x, chosen, others, is_odd).second));
            all.push_back(int(remove(x, 0)));
            all.push_back(int(partition(x, is_odd)));
            for (const auto* array : {&x, &chosen, &others})
                std::ranges::copy(array->to_vector(), std::back_inserter(all));
            return all;
        });
    });
    const mpi::Array<int> x = iota<int>(10);
    Buffer<int> on_each(5, -1);
    CHECK_ERROR(LaunchError, "copy_if", copy_if(x, on_each.slice(0, 4), is_odd));
    CHECK(on_each.get(4) == -1);
    CHECK(copy_if(x, on_each, is_odd) == 5);
    CHECK_SAME(on_each.to_vector(), {1, 3, 5, 7, 9});
}

TEST_CASE("a histogram's counts may be spread, or on each rank") {
    for_each_size([](std::size_t size) {
        check_against_one_device([&](auto make) {
            const auto x = make(random_numbers<int>(size, -2, 20));
            auto spread = make(Words(17, 9));
            Buffer<std::uint32_t> on_each(17, 9);
            histogram(x, spread);
            histogram(x * 0.5F, on_each, 0.0F, 8.5F);
            spread += on_each * 1'000'000ULL;
            return spread.to_vector();
        });
    });
}

TEST_CASE("sorts are stable, whatever is equal") {
    for_each_size([](std::size_t size) {
        for (const int high : {0, 3, 1'000'000})
            check_against_one_device([&](auto make) {
                auto keys = make(random_numbers<int>(size, 0, high)), places = make(Ints(size));
                places = iota<int>(size);
                stable_sort_by_key(keys, places, std::greater<>{});
                stable_sort(places, [](auto a, auto b) { return a % 7 < b % 7; });
                sort(keys);
                return eval(cast<std::int64_t>(keys) << 32 | places).to_vector();
            });
        check_against_one_device([&](auto make) {
            auto x = make(random_numbers<float>(size, -3, 3));
            x = select(x == 3, std::numeric_limits<float>::quiet_NaN(), select(x == 2, -0.0F, x));
            stable_sort(x.slice(size / 3, size - size / 3));
            return x.to_vector();
        });
    });
}

TEST_CASE("more than 2^31 elements") {
    if (default_device().route() != Route::host || rank_count() != 3) return;
    constexpr std::size_t size = (std::size_t{1} << 31) + 1000;
    mpi::Array<std::uint8_t> x(size, 1, {.halo = 1}), tail(1000);
    parallel_for(size, [&](Index i) { if_(i >= std::int64_t{size} - 1000, [&] { x[i] = 2; }); });
    CHECK(sum(x) == size + 1000);
    CHECK(sum(x != shifted(x, 1, Boundary::wrap)) == 2);
    CHECK(max_element(x) == size - 1000);
    CHECK(copy_if(x, tail, [](auto byte) { return byte == 2; }) == 1000);
    Buffer<std::uint64_t> counts(3);
    histogram(x, counts);
    CHECK_SAME(counts.to_vector(), {0, size - 1000, 1000});
    inclusive_scan(x, x);
    CHECK(x.get(size - 1) == std::uint8_t(size + 1000));
}

}  // namespace
}  // namespace kiln::test
