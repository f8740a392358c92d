#include "tests/support/support.hpp"

#include <thread>

namespace kiln::test {
namespace {

/// Adds 1 to each element, slowly enough that work on another queue would overtake it.
void add_one_slowly(const Span<int>& x) {
    const std::int64_t trips = x.device().route() == Route::evaluator ? 3 : 300'000;
    parallel_for(x.size(), [&](Index i) {
        Value<unsigned> noise = 1;
        for ([[maybe_unused]] const Index trip : range(trips)) noise = noise * 5U + 2U;
        x[i] += noise % 2U;
    });
}

TEST_CASE("work on several queues keeps the order of the calls where it shares elements") {
    on_each_device([](Device device) {
        Buffer<int> x(64, 1, device), y(64, device);
        add_one_slowly(x);
        const Queue first(device), second(device);
        CHECK(first != second);
        CHECK(device.queue() == device.queue());
        for (int round = 0; round < 3; ++round) {
            first.run([&] { add_one_slowly(x.slice(0, 40)); });
            assign(y, x * 2, {.queue = second});
            second.run([&] { add_one_slowly(y); });
            copy(y, x, {.queue = first});
        }
        // Three times 2 * (x + 1) + 1, or 2 * x + 1, from 2.
        CHECK(x.get(39) == 37);
        CHECK(x.get(40) == 23);
        CHECK(sum(y, {.queue = first}) == 40 * 37 + 24 * 23);
    });
}

TEST_CASE("a write waits for a read on another queue, and scratch memory for its last user") {
    on_each_device([](Device device) {
        const Queue first(device), second(device);
        Buffer<int> x(iota<int>(64), device), y(64, device), z(iota<int>(64) * 2, device);
        first.run([&] {
            add_one_slowly(y);
            y += x;
            y = reversed(y);
        });
        second.run([&] {
            fill(x, -1);
            z = reversed(z);
        });
        CHECK_SAME(y.to_vector(), tabulate(64, [](std::int64_t i) { return int(64 - i); }));
        CHECK_SAME(z.to_vector(), tabulate(64, [](std::int64_t i) { return int(126 - 2 * i); }));
    });
}

TEST_CASE("an event completes, has a duration, and holds back another queue") {
    on_each_device([](Device device) {
        const Queue queue(device), other(find_device("host"));
        Buffer<int> x(64, device);
        const auto start = std::chrono::steady_clock::now();
        const Event slow = queue.run([&] { add_one_slowly(x); });
        const Event next = queue.launch(Range{64}, [](GlobalPointer<int> p) { p[global_id()] *= 7; }, x);
        const Event nothing = queue.launch(Range{0}, [](GlobalPointer<int> p) { *p = 0; }, x);
        other.wait_for(nothing);
        other.wait();
        CHECK((slow.is_complete() && next.is_complete() && nothing.is_complete()));
        CHECK(slow.duration().count() > 0);
        CHECK(slow.duration() <= std::chrono::steady_clock::now() - start);
        CHECK(x.get(63) == 7);
        if (is_opencl(device))
            CHECK_ERROR(Unsupported, "keeps no times", device.queue().run([&] { fill(x, 1); }).duration());
    });
}

TEST_CASE("a queue refuses another device's buffers, and its events report a failed check") {
    on_each_device([](Device device) {
        const Queue queue(device);
        Buffer<int> elsewhere(1, evaluator_device({.seed = 99})), x(1, device);
        CHECK_ERROR(LaunchError, "mixes two devices", queue.run([&] { elsewhere += 1; }));
        CHECK_ERROR(KernelFault, "on purpose",
                    queue.launch(Range{1}, [](GlobalPointer<int> p) { check(*p == 1, "on purpose"); }, x).wait());
        queue.run([&] { x += 1; });
        CHECK(x.get(0) == 1);
    });
}

TEST_CASE("within a queue's run, an expression without a buffer goes to that queue's device") {
    on_each_device([](Device device) {
        device.queue().run([&] {
            CHECK(eval(iota<int>(3)).device() == device);
            CHECK_SAME(Buffer<int>(iota<int>(3)).to_vector(), {0, 1, 2});
        });
    });
}

TEST_CASE("chunks stream through pinned memory on two queues") {
    on_each_device([](Device device) {
        constexpr std::size_t chunk = 500, chunks = 6;
        const Mapping<int> in = pinned<int>(chunk * chunks, device), out = pinned<int>(chunk * chunks, device);
        std::ranges::copy(tabulate(in.size(), [](std::int64_t i) { return int(i); }), in.begin());
        const std::array queues{Queue(device), Queue(device)};
        Buffer<int> staged(2 * chunk, uninitialized, device);
        for (std::size_t k = 0; k < chunks; ++k) {
            const Span<int> part = staged.slice(k % 2 * chunk, chunk);
            queues[0].write(part, std::span(in).subspan(k * chunk, chunk));
            assign(part, part * 3, {.queue = queues[1]});
            queues[k % 2].read(part, std::span(out).subspan(k * chunk, chunk));
        }
        for (const Queue& queue : queues) queue.wait();
        CHECK_SAME(std::vector(out.begin(), out.end()),
                   tabulate(out.size(), [](std::int64_t i) { return int(3 * i); }));
        CHECK_ERROR(LaunchError, "the sizes differ", queues[0].read(staged, out));
    });
}

TEST_CASE("a mapping reads and writes a buffer's elements, and outlives the buffer") {
    on_each_device([](Device device) {
        Buffer<int> x(iota<int>(100), device);
        Queue(device).run([&] { add_one_slowly(x); });
        for (int& element : map_to_host(x.slice(3, 5))) element = -element;
        CHECK(sum(x) == 5050 - 2 * 30);
        const Mapping<const int> kept = map_to_host(std::as_const(x));
        x = Buffer<int>();
        CHECK(kept[7] == -8);
        CHECK(map_to_host(x).size() == 0);
    });
}

TEST_CASE("threads drive every device at once, each on a queue of its own") {
    std::vector<std::int64_t> totals(2 * test_devices().size());
    {
        std::vector<std::jthread> threads;
        for (std::size_t k = 0; k < totals.size(); ++k)
            threads.emplace_back([&, k] {
                const Queue queue(test_devices()[k / 2]);
                Buffer<int> x(300, int(k), queue.device());
                for (int round = 0; round < 20; ++round) {
                    queue.run([&] { x += 1; });
                    totals[k] += sum(x, {.queue = queue});
                }
            });
    }
    CHECK_SAME(totals, tabulate(totals.size(), [](std::int64_t k) { return 300 * (20 * k + 210); }));
}

}  // namespace
}  // namespace kiln::test
