#include "tests/support/inputs.hpp"

#include <functional>

namespace kiln::test {
namespace {

struct Arrays {
    Arrays(Device device, std::size_t size)
        : x(random_numbers<unsigned>(size, 0, 999, 1), device), y(random_numbers<unsigned>(size, 0, 999, 2), device),
          total(1, 3U, device), bins(16, device) {}

    std::vector<unsigned> contents() const {
        std::vector<unsigned> all;
        for (const Buffer<unsigned>* each : {&x, &y, &total, &bins})
            std::ranges::copy(each->to_vector(), std::back_inserter(all));
        return all;
    }

    Buffer<unsigned> x, y, total, bins;
};

const std::vector<std::function<void(Arrays&)>> calls{
    [](Arrays& a) { a.x = a.x * 3U + a.y + scalar(a.total); },
    [](Arrays& a) { a.y = reversed(a.y) + 1U; },
    [](Arrays& a) { reduce_into(a.total, a.x ^ a.y, 1U); },
    [](Arrays& a) { inclusive_scan(a.x, a.x); },
    [](Arrays& a) { exclusive_scan(a.x, a.y, 5U); },
    [](Arrays& a) { sort(a.x); },
    [](Arrays& a) { sort_by_key(a.y, a.x); },
    [](Arrays& a) { histogram(a.x % 16U, a.bins); },
    [](Arrays& a) { a.y = gather(a.x, a.y % unsigned(a.x.size())) + gather(a.bins, a.x % 16U); },
    [](Arrays& a) { a.x.slice(1, a.x.size() - 1) = a.x.slice(0, a.x.size() - 1); },
    [](Arrays& a) { a.y = a.x; },
    [](Arrays& a) { copy_if_into(a.total, a.x, a.y, [](auto value) { return value % 3U == 0U; }); },
    [](Arrays& a) { max_element_into(a.total, a.y); },
    [](Arrays& a) { segmented_reduce(a.x, iota<std::size_t>(17) * (a.x.size() / 16), a.bins, 1U); },
    [](Arrays& a) { a.x.slice(1, 2).write(std::vector{7U, 9U}); },
    [](Arrays& a) {
        Buffer<std::uint64_t> made_inside(a.x.size(), (std::uint64_t{1} << 32) + 5, a.x.device());
        made_inside = made_inside + a.x;
        a.y = cast<unsigned>(made_inside >> 3);
    },
    [](Arrays& a) { parallel_for(a.bins.size(), [&](Index i) { a.bins[i] += a.total[0] + cast<unsigned>(i); }); },
};

TEST_CASE("random calls have the same effect when recorded, with other work between the launches") {
    on_each_device([](Device device) {
        const bool is_slow = device.route() == Route::evaluator;
        for (unsigned seed = 0; seed < (is_slow ? 3U : 12U); ++seed) {
            INFO("seed ", seed);
            std::mt19937 random(seed);
            const std::size_t size = is_slow ? 301 : seed % 2 == 0 ? 1009 : 150'001;
            const auto chosen = tabulate(1 + random() % 7, [&](std::int64_t) { return random() % calls.size(); });
            const auto make_calls = [&](Arrays& arrays) {
                for (const std::size_t call : chosen) calls[call](arrays);
            };
            Arrays called(device, size), recorded(device, size);
            const Recording step{[&] { make_calls(recorded); }};
            CHECK_SAME(recorded.contents(), called.contents());
            for (const std::size_t times : {1U, 3U, 3U, 0U, 1U}) {
                launch(step, times);
                for (std::size_t k = 0; k < times; ++k) make_calls(called);
                const std::size_t between = random() % calls.size();
                for (Arrays* each : {&called, &recorded}) calls[between](*each);
                if (times == 0) device.release_scratch();
            }
            CHECK_SAME(recorded.contents(), called.contents());
        }
    });
}

TEST_CASE("each of the other cores can be recorded") {
    on_each_device([](Device device) {
        Buffer<float> x(64, 1.0F, device), y(64, device), pair(2, device);
        const Buffer<int> offsets({0, 8, 64}, device);
        const Recording step{[&] {
            matmul(reshape(x, {8, 8}), reshape(x, {8, 8}), y);
            solve_tridiagonal(0, 4, 0, y, y);
            inclusive_scan(reshape(y, {8, 8}), Axis{1}, x);
            transpose(reshape(x, {8, 8}), y);
            merge(y.slice(0, 32), y.slice(32, 32), x);
            stable_sort(x, [](auto a, auto b) { return b < a; });
            segmented_reduce(x, offsets, pair, 0.0F);
            fill(x, 1.0F);
        }};
        launch(step, 2);
        CHECK_SAME(pair.to_vector(), {8 * 16.0F, 8 * 56.0F});
    });
}

TEST_CASE("launch_while stops at just the step where its condition fails") {
    on_each_device([](Device device) {
        Buffer<int> x(1000, device), total(1, device);
        const Recording step{[&] {
            x += 1;
            inclusive_scan(x, x, maximum{});
            reduce_into(total, x, 0);
        }};
        CHECK(launch_while(step, scalar(total) < 7000, 100) == 7);
        CHECK(launch_while(step, scalar(total) < 7000, 100) == 1);
        CHECK(launch_while(step, scalar(total) < 12'000, 100) == 4);
        CHECK(launch_while(step, scalar(total) > 0, 5) == 5);
        CHECK(launch_while(step, scalar(total) > 0, 0) == 0);
        CHECK(x.get(999) == 17);
        CHECK_ERROR(LaunchError, "sizes differ", launch_while(step, x > 0, 5));
        CHECK_ERROR(LaunchError, "cannot be recorded", Recording{[&] { launch_while(step, scalar(total) > 0, 5); }});
    });
}

TEST_CASE("no copy, fill or launch follows the step where the condition fails") {
    on_each_device([](Device device) {
        // The three copies have three alignments.
        Buffer<std::uint8_t> bytes(cast<std::uint8_t>(iota<int>(1000)), device), spare(1000, device);
        Buffer<int> steps(1, device);
        const auto move_down = [&](std::size_t by) {
            spare.slice(0, 960) = bytes.slice(by, 960);
            bytes.slice(0, 960) = spare.slice(0, 960);
        };
        const auto one_step = [&] {
            move_down(1);
            move_down(4);
            steps += 1;
        };
        const Recording plain{one_step}, filling{[&] {
            one_step();
            steps += Buffer<int>(1, device);
        }};
        int made = 0;
        for (const int more : {1, 2, 13, 14, 31})
            for (const Recording& step : {plain, filling}) {
                made += more;
                CHECK(launch_while(step, steps < made, SIZE_MAX) == more);
                CHECK(bytes.get(3) == static_cast<std::uint8_t>(3 + 5 * made));
            }
    });
}

TEST_CASE("a recording keeps its numbers, data and buffers, and may hold another") {
    on_each_device([](Device device) {
        Buffer<int> x(3, device);
        std::vector<int> borrowed{1, 1, 1};
        const Recording inner = [&] {
            int number = 10;
            Buffer<int> terms(3, device);
            std::vector<int> data{1, 2, 3};
            const Recording made{[&] {
                terms.write(data);
                x += terms * number;
            }};
            number = 0, data = {0, 0, 0};
            return made;
        }();
        const Recording outer{[&] {
            launch(inner, 2);
            x += borrow(borrowed, device);
        }};
        const auto before = stats();
        Queue(device).launch(outer, 2).wait();
        device.queue().launch(inner).wait();
        CHECK_SAME(x.to_vector(), {52, 102, 152});
        CHECK(stats().launches - before.launches == 7);
        CHECK(stats().traces == before.traces);
    });
}

TEST_CASE("the calls of a recording share their scratch memory") {
    on_each_device([](Device device) {
        Buffer<int> x(1001, device);
        const auto allocated_by = [&](int calls_made) {
            const auto before = stats().bytes_allocated;
            const Recording step{[&] {
                for (int k = 0; k < calls_made; ++k) x = reversed(x);
            }};
            return stats().bytes_allocated - before;
        };
        CHECK(allocated_by(1) > 0);
        CHECK(allocated_by(20) == allocated_by(1));
    });
}

TEST_CASE("a recording refuses what needs the host, and buffers that have other memory") {
    on_each_device([](Device device) {
        Buffer<int> u(8, 1, device), v(8, 2, device);
        CHECK_ERROR(LaunchError, "reduce_into", Recording{[&] { u += sum(v); }});
        CHECK_ERROR(LaunchError, "needs a result on the host", Recording{[&] { static_cast<void>(map_to_host(u)); }});
        CHECK(u.get(0) == 1);

        const auto swapping = [&] {
            v = u + 1;
            std::swap(u, v);
        };
        CHECK_ERROR(LaunchError, "has other memory now", Recording{swapping});
        const Recording step{[&] { v = u + 1; }};
        launch(step);
        u.resize(9);
        CHECK_ERROR(LaunchError, "has other memory now", launch(step));
        CHECK(v.get(7) == 3);

        const Recording strays{[&] { v = gather(v, v * 100); }};
        CHECK_THROWS_AS((launch(strays), device.wait()), KernelFault);
    });
}

}  // namespace
}  // namespace kiln::test
