// Blocks so long that they go in pieces.
#include "ranks.hpp"
#include "runtime/mpi/schedule.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

const char* const scale = std::getenv("KILN_TEST_SHARE_TIMES");
const std::size_t share = (scale != nullptr ? std::strtoul(scale, nullptr, 10) : 1) << 22,
                  share_bytes = share * sizeof(std::uint64_t);
constexpr auto is_odd = [](auto value) { return value % 2 != 0; };

using Words = mpi::Array<std::uint64_t>;

bool is_too_slow() { return default_device().route() == Route::evaluator; }

/// What the pool gives out again is not counted again, so this is the most that `work` holds at once, or more.
std::size_t allocated_by(const std::function<void()>& work) {
    default_device().release_scratch();
    const std::uint64_t before = stats().bytes_allocated;
    work();
    return stats().bytes_allocated - before;
}

/// Each is a function for `compose`.
auto functions(std::size_t size) { return uniform<std::uint64_t>(size, 1) | std::uint64_t{1} << 32; }

TEST_CASE("a rank holds its share, and three while it sorts") {
    if (is_too_slow()) return;
    const std::size_t size = share * std::size_t(rank_count());
    const auto indices = iota<std::uint64_t>(size);
    Words x(size), out(size);
    x = functions(size) % 3U;
    std::size_t kept = 0;
    CHECK(allocated_by([&] { inclusive_scan(x, out); }) < share_bytes / 16);
    CHECK(allocated_by([&] { kept = copy_if(x * indices, out, is_odd); }) < share_bytes / 4);
    CHECK(kept == count_if(x * indices, is_odd));
    CHECK(is_sorted(out.slice(0, kept)));
    CHECK(sum(out.slice(0, kept)) == sum(select(x * indices % 2 != 0, indices, 0)));
    const std::uint64_t total = sum(x);
    CHECK(allocated_by([&] { sort(x); }) < 2 * share_bytes);
    CHECK(is_sorted(x));
    CHECK(sum(x) == total);
}

TEST_CASE("operands and outputs with other blocks travel in pieces") {
    if (is_too_slow()) return;
    const std::size_t size = share * std::size_t(rank_count()), shift = share * 2 / 3 + 1, rest = size - shift;
    const std::uint64_t start = std::uint64_t{7} << 32 | 5;
    Words x(size), y(size), z(size), expected(size);
    x = functions(size);
    const auto far = x.slice(shift, rest);
    const auto early = y.slice(0, rest), late = z.slice(shift, rest), wanted = expected.slice(0, rest);
    // The same elements, computed where they are needed.
    const auto computed = uniform<std::uint64_t>(rest, 1, 0, shift) | std::uint64_t{1} << 32;
    const Plan everywhere{.queue = mpi::device().queue()};
    const auto takes_little = [&](const std::function<void()>& work) { return allocated_by(work) < share_bytes / 3; };

    CHECK(takes_little([&] { tie(early, late) = zip(far, computed + 1U); }));
    CHECK(sum(early != computed) + sum(late != computed + 1U) == 0);

    std::uint64_t total = 0;
    CHECK(takes_little([&] { total = reduce(early & far, start, compose); }));
    CHECK(total == reduce(computed, start, compose, everywhere));

    CHECK(takes_little([&] { exclusive_scan(far, early, start, compose); }));
    exclusive_scan(computed, wanted, start, compose);
    CHECK(equal(early, wanted));

    Buffer<std::uint32_t> counts(16), expected_counts(16);
    CHECK(takes_little([&] { histogram((wanted ^ far) % 16U, counts); }));
    histogram((wanted ^ computed) % 16U, expected_counts);
    CHECK_SAME(counts.to_vector(), expected_counts.to_vector());

    std::size_t kept = 0;
    CHECK(takes_little([&] { kept = copy_if(store(early, wanted + far), z, is_odd); }));
    CHECK(copy_if(store(early, early + far), z, is_odd) == count_if(wanted, is_odd));
    CHECK(copy_if(store(early, early - far), z, is_odd) == kept);
    CHECK(sum(early != wanted + computed) == 0);
    REQUIRE(kept == copy_if(early, x, is_odd));
    CHECK(equal(z.slice(0, kept), x.slice(0, kept)));
}

TEST_CASE("an output over its own input is right, however long the blocks") {
    if (is_too_slow()) return;
    const std::size_t size = share * std::size_t(rank_count());
    const auto indices = iota<std::uint64_t>(size);
    Words x(size);
    x = indices;
    x.slice(1, size - 1) = x.slice(0, size - 1) + 1U;
    CHECK(sum(x != indices) == 0);

    x = indices;
    CHECK(copy_if(x.slice(0, size - 9), x.slice(9, size - 9), [](auto value) { return value % 8U != 0; }) ==
          size - 9 - (size - 2) / 8);
    const auto moved = iota<std::uint64_t>(size / 2);
    CHECK(sum(x.slice(9, size / 2) != moved + moved / 7U + 1U) == 0);
}

TEST_CASE("a selection in place holds a small part of a share, whatever it keeps") {
    if (is_too_slow()) return;
    const std::size_t size = share * std::size_t(rank_count());
    const auto indices = iota<std::uint64_t>(size);
    Words x(size), expected(size);
    for (const unsigned kept_of_100 : {0U, 3U, 50U, 90U, 99U, 100U}) {
        CAPTURE(kept_of_100);
        const auto is_kept = [=](auto value) { return value % 100U < kept_of_100; };
        x = functions(size);
        expected = x;
        const std::size_t count = copy_if(x, expected, is_kept);
        const std::size_t bytes =
            allocated_by([&] { CHECK(remove_if(x, [=](auto value) { return !is_kept(value); }) == count); });
        // Alone, a device without look-back copies the input.
        if (rank_count() > 1) CHECK(bytes < share_bytes / 6);
        CHECK(equal(x, expected));
    }

    x = indices;
    const std::size_t bytes = allocated_by([&] { CHECK(partition(x, is_odd) == size / 2); });
    if (rank_count() > 1) CHECK(bytes < share_bytes + share_bytes / 2);
    CHECK(sum(x != select(indices < size / 2, indices * 2U + 1U, indices * 2U - size)) == 0);
}

TEST_CASE("whole programs' calls hold the multiples of a share that the manual gives") {
    if (is_too_slow() || rank_count() == 1 || default_device().route() != Route::host) return;
    const std::size_t width = 2048, size = share * std::size_t(rank_count());
    const mpi::Spread by_rows{.grain = width};
    Words x(functions(size), by_rows), out(size, by_rows);
    const mpi::Array<std::int64_t> places(iota<std::int64_t>(size) * 1'000'003 % std::int64_t(size), by_rows);
    const auto grid = reshape(x, {size / width, width}), out_grid = reshape(out, grid.shape());
    const auto holds_at_most = [](double shares, const char* what, const std::function<void()>& work) {
        const double found = double(allocated_by(work)) / double(share_bytes);
        if (scale != nullptr && own_rank() == 0) MESSAGE(std::string(what), ": ", found);
        CHECK_MESSAGE(found <= shares, std::string(what));
    };
    holds_at_most(0.1, "along the first axis", [&] { out_grid = grid - sum(grid, KeepAxis{0}); });
    holds_at_most(0.1, "along the last axis", [&] { inclusive_scan(grid, Axis{1}, out_grid); });
    holds_at_most(1.2, "a scan along the first axis", [&] { inclusive_scan(grid, Axis{0}, out_grid); });
    holds_at_most(0.5, "gather", [&] { out = gather(x, places); });
    holds_at_most(0.5, "scatter", [&] { scatter(x, places, out); });
    holds_at_most(4.1, "transpose", [&] { transpose(grid, out); });
    holds_at_most(3, "unique", [&] { unique_copy(x, out); });
    holds_at_most(5, "reduce_by_key", [&] { reduce_by_key(places / 3, x, x, out); });
    holds_at_most(1.5, "top_k", [&] { top_k(x, out.slice(0, 100)); });
    const auto points = reshape(mpi::Array<std::complex<float>>(size, by_rows), grid.shape());
    holds_at_most(6.1, "fft", [&] { fft(points, points, Axes{0, 1}); });
    const auto reals = reshape(mpi::Array<double>(size, by_rows), {size / 8, 8});
    holds_at_most(1.1, "matmul", [&] { matmul(reals, zeros<double>({8, 8})); });
}

TEST_CASE("a selection in pieces is refused if its predicate changes between the passes") {
    if (is_too_slow() || rank_count() == 1) return;
    const std::size_t size = share * std::size_t(rank_count());
    Words out(size);
    std::uint64_t traces = 0;
    const auto fickle = [&](auto value) { return value % ++traces == 0; };
    CHECK_ERROR(LaunchError, "gave other answers", copy_if(iota<std::uint64_t>(size), out, fickle));
}

TEST_CASE("a schedule overwrites nothing unread, and keeps 1,000 ranks busy with few results waiting") {
    constexpr std::size_t ranks = 1000, each = 64, most_waiting = 8;
    const std::array keeps_of_1000{10U, 500U, 900U, 990U, 999U};
    for (auto k = std::size_t(own_rank()); k < keeps_of_1000.size(); k += std::size_t(rank_count())) {
        std::vector<detail::Schedule::InTheWay> in_the_way;
        for (std::size_t piece = 0; piece < ranks * each; ++piece)
            in_the_way.push_back({piece * keeps_of_1000[k] / 1000, ((piece + 1) * keeps_of_1000[k] + 999) / 1000});
        std::vector<int> reads(ranks * each), writes(reads), waiting(ranks);
        std::size_t rounds = 0, mistakes = 0;
        for (detail::Schedule schedule(in_the_way, ranks, most_waiting); !schedule.is_done(); ++rounds) {
            REQUIRE(rounds < 4 * each);
            const auto round = schedule.next();
            for (std::size_t rank = 0; rank < ranks; ++rank)
                if (const auto piece = round.reads[rank])
                    mistakes += *piece / each != rank || ++reads[*piece] > 1 || ++waiting[rank] > int{most_waiting} + 1;
            for (std::size_t rank = 0; rank < ranks; ++rank)
                for (const std::size_t piece : round.writes[rank]) {
                    --waiting[rank];
                    writes[piece] += reads[piece];
                    for (std::size_t other = in_the_way[piece].first; other < in_the_way[piece].end; ++other)
                        mistakes += reads[other] == 0;
                }
        }
        CHECK(mistakes == 0);
        CHECK(std::ranges::count(writes, 1) == std::ssize(writes));
    }
}

}  // namespace
}  // namespace kiln::test
