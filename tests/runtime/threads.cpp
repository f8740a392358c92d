// What threads may share, and what may die while its work is in flight. These also run under ThreadSanitizer.
#include "tests/support/support.hpp"

#include <algorithm>
#include <cstdlib>
#include <latch>
#include <thread>

namespace kiln::test {
namespace {

constexpr int threads = 8;

/// Starts them together, and returns what each returns.
template <class Work>
std::vector<std::int64_t> on_threads(const Work& work) {
    std::vector<std::int64_t> results(threads);
    std::latch start(threads);
    std::vector<std::jthread> pool;
    for (int id = 0; id < threads; ++id)
        pool.emplace_back([&, id] {
            start.arrive_and_wait();
            results[static_cast<std::size_t>(id)] = work(id);
        });
    pool.clear();
    return results;
}

TEST_CASE("threads that make a kernel's first call together share one compilation") {
    on_each_device([](Device device) {
        constexpr std::size_t size = 20'000;
        const auto before = stats().compiles;
        const auto totals = on_threads([&](int id) {
            Buffer<int> x(size, device);
            std::int64_t total = 0;
            for (int round = 0; round < 3; ++round) {
                launch(Range{size}, [](GlobalPointer<int> p, Value<int> step) { p[global_id()] += step; }, x, id);
                total += reduce(x, std::int64_t{0}, [](auto a, auto b) { return a + b; });
            }
            return total;
        });
        CHECK(stats().compiles == before + 2);
        CHECK_SAME(totals, tabulate(threads, [](std::int64_t id) { return 6 * id * std::int64_t{size}; }));
    });
}

TEST_CASE("threads share const objects, and write separate elements of one buffer") {
    on_each_device([](Device device) {
        constexpr std::size_t size = 1200;
        const Buffer<int> input(iota<int>(size), device);
        Buffer<int> all(size * threads, device);
        const auto falling = reversed(input);
        const Function twice{[](Value<int> value) { return 2 * value; }};
        const Kernel add{[](GlobalPointer<int> p, Value<int> term) { p[global_id()] += term; }};
        const Queue queue(device);
        const Event earlier = queue.run([&] { fill(all, 1); });
        const auto totals = on_threads([&](int id) {
            const Span<int> own = all.slice(size * static_cast<std::size_t>(id), size);
            const Plan plan{.queue = id % 2 == 0 ? queue : device.queue()};
            earlier.wait();
            assign(own, map(twice, falling) + own, plan);
            queue.launch(Range{size}, add, own, id).wait();
            sort(own, plan);
            const std::size_t kept = remove_if(own, [](auto value) { return value < 100; }, plan);
            const bool all_agree = add.info(device).arguments.size() == 2 && find_device("host") == devices().front() &&
                                   map_to_host(input)[3] == 3 && own.get(kept - 1) == 2399 + id;
            device.release_scratch();
            return all_agree ? static_cast<std::int64_t>(kept) : -1;
        });
        CHECK_SAME(totals, tabulate(threads, [](std::int64_t id) { return 1200 - (100 - id) / 2; }));
    });
}

TEST_CASE("threads repeat one type of expression, each on its own operands") {
    on_each_device([](Device device) {
        constexpr int rounds = 100;
        const auto totals = on_threads([&](int id) {
            Buffer<int> x(static_cast<std::size_t>(40 + id % 2), device);
            std::int64_t total = 0;
            for (int round = 0; round < rounds; ++round) {
                x += id;
                total += sum(x);
            }
            return total;
        });
        CHECK_SAME(totals,
                   tabulate(threads, [](std::int64_t id) { return (40 + id % 2) * id * rounds * (rounds + 1) / 2; }));
    });
}

TEST_CASE("one of the threads that check is told of a failure") {
    on_each_device([](Device device) {
        const Kernel is_not_three{[](GlobalPointer<int> p) { check(*p != 3, "three"); }};
        const auto faults = on_threads([&](int id) {
            Buffer<int> x({id}, device);
            const auto run = [&] {
                launch(Range{1}, is_not_three, x);
                device.wait();
            };
            return message_of<KernelFault>(run).ends_with("three");
        });
        CHECK(std::ranges::count(faults, 1) == 1);
    });
}

TEST_CASE("buffers, kernels, queues and events may die while their work is in flight, and code may be evicted") {
    setenv("KILN_CACHE_MAX_KERNELS", "1", 1);
    on_each_device([](Device device) {
        const int trips = device.route() == Route::evaluator ? 10 : 200'000;
        Buffer<std::int64_t> out(threads, device);
        const auto before = stats().compiles;
        const auto work = [&](int id) {
            const Queue queue(device);
            for (int round = 0; round < 2; ++round) {
                const Buffer<int> input({trips}, device);
                const Kernel slow{[&](GlobalPointer<std::int64_t> total) {
                    for (const Index j : range(input[0])) atomic_add(*total, j % 2);
                    for (int k = 0; k < round + 2 * (id % 2); ++k) atomic_add(*total, 1);
                }};
                queue.launch(Range{1}, slow, out.slice(static_cast<std::size_t>(id), 1));
            }
            return 0;
        };
        on_threads(work);
        CHECK_SAME(out.to_vector(), tabulate(threads, [&](std::int64_t id) { return trips + 1 + id % 2 * 4; }));
        const auto after_threads = stats().compiles;
        CHECK(after_threads >= before + 4);
        out.slice(0, 1) = out.slice(0, 1) * 0;
        work(0);
        CHECK(stats().compiles == after_threads + 3);
    });
    unsetenv("KILN_CACHE_MAX_KERNELS");
    CHECK_ERROR(Error, "Raise KILN_CACHE_MAX_KERNELS", save_bundle("/dev/null/bundle"));
}

}  // namespace
}  // namespace kiln::test
