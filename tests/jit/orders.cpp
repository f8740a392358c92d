// Neither an x86 CPU nor an emulator on one reorders accesses as Arm's CPUs may. So the checker judges the orders that
// a CPU's algorithms ask for, and system/orders_on_arm.sh reads the instructions that each order becomes.
#include "tests/support/inputs.hpp"

#include "runtime/drivers/evaluator/backend.hpp"

namespace kiln::test {
namespace {

TEST_CASE("the groups of a CPU's algorithms order all that they pass to each other") {
    static auto* const checker = new detail::EvaluatorBackend({.subgroup_size = 4}, detail::Family::simd_cpu);
    const Device device(*checker);
    constexpr std::int64_t three_runs = 33'000;
    Buffer<std::int64_t> x(three_runs, 1, device);
    Buffer<int> counts(2, device);
    CHECK(sum(x) == three_runs);
    inclusive_scan(x, x);
    // In shared memory, these two count on a subgroup's lanes being one thread's. The checker's are not.
    const Plan single_work_items{.group_size = 1};
    histogram(x % 2, counts, single_work_items);
    CHECK_SAME(counts.to_vector(), {three_runs / 2, three_runs / 2});
    CHECK(copy_if(x, x, [](auto value) { return value % 3 == 0; }, single_work_items) == three_runs / 3);
    CHECK(x.get(three_runs / 3 - 1) == three_runs);
}

/// Of a buffer that holds a 1 and a 0, the second after one work-item has run.
template <class T = int>
T second_after(const auto& body) {
    Buffer<T> x({1, 0}, find_device("host"));
    parallel_for(1, [&](Index) { body(x); });
    return x.get(1);
}

TEST_CASE("order: a store that releases") {
    CHECK(second_after([](auto& x) { atomic_store(x[1], 2, Order::release); }) == 2);
}

TEST_CASE("order: a load that acquires") {
    CHECK(second_after([](auto& x) { x[1] = atomic_load(x[0], Order::acquire); }) == 1);
}

TEST_CASE("order: a relaxed addition") {
    CHECK(second_after([](auto& x) { x[1] = atomic_add(x[0], 2); }) == 1);
}

TEST_CASE("order: an exchange that acquires") {
    CHECK(second_after([](auto& x) { x[1] = atomic_exchange(x[0], 2, Order::acquire); }) == 1);
}

TEST_CASE("order: a floating addition that releases") {
    CHECK(second_after<float>([](auto& x) { atomic_add(x[1], 2, Order::release); }) == 2);
}

TEST_CASE("order: a comparing exchange that does both") {
    CHECK(second_after([](auto& x) { atomic_compare_exchange(x[1], 0, 2, Order::acquire_release); }) == 2);
}

TEST_CASE("order: a fence") {
    CHECK(second_after([](auto& x) { fence(), x[1] = 2; }) == 2);
}

TEST_CASE("order: streaming stores") {
    constexpr std::size_t beyond_the_caches = std::size_t{1} << 22;
    Buffer<std::int64_t> x(beyond_the_caches, find_device("host"));
    x = iota<std::int64_t>(beyond_the_caches);
    CHECK(x.get(beyond_the_caches - 1) == beyond_the_caches - 1);
}

}  // namespace
}  // namespace kiln::test
