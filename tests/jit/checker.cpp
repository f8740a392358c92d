// Each report of the evaluator, on a buggy kernel and on its repair. The suite runs with KILN_DEVICE=evaluator.
#include "tests/support/support.hpp"

namespace kiln::test {
namespace {

/// `run(device, is_repaired)` must fail with this in its message however work-items interleave, and pass once repaired.
template <class Run>
void check_report(const std::string& report, const Run& run) {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
        CAPTURE(seed);
        const Device device = evaluator_device({.subgroup_size = 1U << seed, .seed = seed});
        CHECK_ERROR(KernelFault, report, run(device, false));
        CHECK_ERROR(KernelFault, "at checker.cpp:", run(device, false));
        CHECK_NOTHROW(run(device, true));
    }
}

constexpr Grid two_groups{.groups = 2, .group = 8};

TEST_CASE("an access out of bounds") {
    check_report("work-item 10 writes element 10 of a buffer of 10", [](Device device, bool is_repaired) {
        Buffer<float3> x(10, device);
        parallel_for(11, [&](Index i) { if_(i < 10 || !is_repaired, [&] { x[i].z = 1; }); });
    });
    check_report("null pointer", [](Device device, bool is_repaired) {
        Buffer<int> x(2, device);
        parallel_for(2, [&](Index i) {
            GlobalPointer<int> p;
            if_(i == 0 || is_repaired, [&] { p = x.pointer(); });
            p[i] = 1;
        });
    });
}

TEST_CASE("a read of memory that was never written") {
    check_report("work-item 3 reads element 3 of a buffer of 4", [](Device device, bool is_repaired) {
        Buffer<int> x(4, uninitialized, device), out(4, device);
        x.slice(0, 2).write(std::array{1, 2});
        parallel_for(is_repaired ? 2 : 1, [&](Index i) { x[2 + i] = 3; });
        const Buffer<int> copy = x.clone();
        parallel_for(4, [&](Index i) { out[i] = copy[i]; });
    });
    check_report("never written", [](Device device, bool is_repaired) {
        const Buffer<int> x(1, device);
        launch(two_groups, [&] {
            const auto count = shared<int>(1);
            if_(local_id() == 0 && (group_id() == 0 || is_repaired), [&] { *count = x[0]; });
            barrier();
            atomic_add(*count, 1);
        });
    });
    check_report("element 1 of a private array of 2", [](Device device, bool is_repaired) {
        Buffer<int> x(2, device);
        parallel_for(2, [&](Index i) {
            const auto own = private_array<int>(2);
            own[is_repaired ? i : i * 0] = 1;
            x[i] = own[i];
        });
    });
}

TEST_CASE("a data race names both work-items and both lines") {
    Buffer<int> x(4, evaluator_device());
    std::string write, read;
    const std::string message = message_of<KernelFault>([&] {
        parallel_for(8, [&](Index i) {
            if_(i == 3, [&] { x[2] = 1, write = this_line(); });
            if_(i == 7, [&] { x[0] = x[2], read = this_line(); });
        });
    });
    CAPTURE(message);
    for (const std::string& part : std::array<std::string, 6>{"data race", "work-item 3 writes", "work-item 7 reads",
                                                              "element 2 of a buffer of 4", write, read})
        CHECK(message.find(part) != std::string::npos);
}

TEST_CASE("a data race in global memory") {
    check_report("data race", [](Device device, bool is_repaired) {
        Buffer<int> counts(2, device);
        parallel_for(9, [&](Index i) {
            if (is_repaired) atomic_add(counts[i % 2], 1);
            else counts[i % 2] += 1;
        });
    });
    check_report("both need Scope::device", [](Device device, bool is_repaired) {
        Buffer<int> count(1, device);
        launch(two_groups,
               [&] { atomic_add(count[0], 1, Order::relaxed, is_repaired ? Scope::device : Scope::group); });
    });
    check_report("or a second launch", [](Device device, bool is_repaired) {
        Buffer<int> x(16, device), out(16, device);
        launch(two_groups, [&] {
            x[global_id()] = 1;
            barrier();
            out[global_id()] = x[global_id() ^ (is_repaired ? 1 : 8)];
        });
    });
}

TEST_CASE("a data race in shared memory, where a loop lacks its second barrier") {
    check_report("Put a barrier between them", [](Device device, bool is_repaired) {
        Buffer<int> x(16, device);
        launch(two_groups, [&] {
            const auto tile = shared<int>(8);
            for (Index round : range(2)) {
                tile[local_id()] = round;
                barrier();
                x[global_id()] += tile[7 - local_id()];
                if (is_repaired) barrier();
            }
        });
    });
}

TEST_CASE("a release and an acquire order accesses, and neither does alone") {
    // Each group passes a message on, through a flag of its own, and the last reads the first's.
    const auto relay = [](Device device, Order on_store, Order on_load, Order fence_before, Order fence_after) {
        Buffer<int> message(1, device), flags({1, 0, 0, 0}, device), out(1, device);
        launch(Grid{.groups = 3, .group = 4}, [&] {
            if_(local_id() == 0, [&] {
                Value<int> seen = 0;
                while_([&] { return seen == 0; }, [&] { seen = atomic_load(flags[group_id()], on_load); });
                fence(fence_after);
            });
            barrier();
            if_(global_id() == 1, [&] { message[0] = 42; });
            if_(global_id() == 10, [&] { out[0] = message[0]; });
            barrier();
            if_(local_id() == 3, [&] {
                fence(fence_before);
                atomic_store(flags[group_id() + 1], 1, on_store);
            });
        });
        CHECK(out.get(0) == 42);
    };
    using enum Order;
    check_report("data race", [&](Device device, bool is_repaired) {
        relay(device, is_repaired ? release : relaxed, acquire, relaxed, relaxed);
    });
    check_report("data race", [&](Device device, bool is_repaired) {
        relay(device, release, is_repaired ? acquire : relaxed, relaxed, relaxed);
    });
    check_report("data race", [&](Device device, bool is_repaired) {
        relay(device, relaxed, relaxed, release, is_repaired ? acquire : release);
    });
    check_report("data race", [&](Device device, bool is_repaired) {
        relay(device, relaxed, relaxed, is_repaired ? release : acquire, acquire);
    });
}

TEST_CASE("a release does not cover what comes after it") {
    check_report("data race", [](Device device, bool is_repaired) {
        Buffer<int> lock(1, device), total(1, device);
        launch(Grid{.groups = 5}, [&] {
            while_([&] { return atomic_exchange(lock[0], 1, Order::acquire) == 1; }, [] { continue_(); });
            if (is_repaired) total[0] += 1;
            atomic_store(lock[0], 0, Order::release);
            if (!is_repaired) total[0] += 1;
        });
    });
}

TEST_CASE("a barrier that only some work-items reach") {
    check_report("waits at a barrier that work-item 7 does not reach", [](Device device, bool is_repaired) {
        Buffer<int> x(7, device);
        launch(Grid{.group = 8}, [&] {
            if (!is_repaired) if_(global_id() >= 7, [] { return_(); });
            barrier();
            if_(global_id() < 7, [&] { x[global_id()] = 1; });
        });
    });
}

TEST_CASE("an integer division by zero") {
    check_report("work-item 2 divides an integer by 0", [](Device device, bool is_repaired) {
        Buffer<int> x({5, 6, 0}, device);
        parallel_for(3, [&](Index i) { if_(x[i] != 0 || !is_repaired, [&] { x[i] = 30 % x[i]; }); });
    });
}

TEST_CASE("kiln's own algorithms run clean, with loops in their functors too") {
    const auto digits = [](auto n) {
        Value<int> count = 0;
        while_([&] { return n > 0; }, [&] { n /= 10, ++count; });
        return count;
    };
    for (const std::size_t group : {0U, 32U, 12U}) {
        Buffer<int> x(iota<int>(30'000), default_device());
        transform_inclusive_scan(x, x, std::plus<>{}, digits, {.group_size = group});
        CHECK(x.get(29'999) == 138'889);
        reduce_into(x.slice(77, 1), x, 0, maximum{}, {.group_size = group});
        CHECK(x.get(77) == 138'889);
    }
    Buffer<int> keys(iota<int>(1500) * 7 % 1500), out(1500);
    sort(keys, [&](auto a, auto b) { return digits(a) * 2000 + a < digits(b) * 2000 + b; });
    CHECK(search(keys, iota<int>(3) + 700) == 700);
    CHECK(set_intersection(keys, keys * 2, out) == 750);
    CHECK(lower_bound(transposed(reshape(keys, {1, 1500})), 9) == 9);
}

}  // namespace
}  // namespace kiln::test
