#include "tests/support/inputs.hpp"

#include "jit/tree/builder.hpp"
#include "jit/tree/needs.hpp"
#include "runtime/algorithm/policy/tiling.hpp"

#include <numeric>
#include <set>
#include <thread>

namespace kiln::test {
namespace {

const TuneOptions quiet{
    .group_sizes = {1, 2, 4}, .items_per_work_item = {1, 3}, .shows_progress = false, .again = true};

TEST_CASE("a function's size counts at each call") {
    const auto nodes_with = [](unsigned calls) {
        const detail::Trace trace(detail::here());
        const Function sines{[](Value<float> a) { return sin(sin(a)); }};
        detail::define_functor<float, float>([&](Value<float> a) {
            for (unsigned k = 0; k < calls; ++k) a = sines(a);
            return a;
        });
        const detail::Tree& tree = trace.builder().tree;
        if (calls == 0) CHECK(detail::estimated_nodes(tree) == tree.size());
        return detail::estimated_nodes(tree);
    };
    const std::size_t one_call = nodes_with(1) - nodes_with(0);
    CHECK(one_call > 200);
    CHECK(nodes_with(30) - nodes_with(0) == 30 * one_call);
}

TEST_CASE("an OpenCL CPU gets few copies of a long functor, however wide a pack could be") {
    using namespace detail;
    const Policy& policy = policy_for(Family::opencl_cpu);
    const auto copies = [&](const CoreSizes& sizes, std::size_t nodes, const Plan& plan = {}) {
        const Tiling tiling =
            choose_tiling(sizes, plan, policy, backend_of(find_device("host")).capabilities, {1, nodes, 16});
        return tiling.pack * tiling.rows;
    };
    CHECK(copies(policy.reduce.one_total, 10) == 32);
    CHECK(copies(policy.reduce.one_total, 400) == 4);
    CHECK(copies(policy.scan.in_passes, 5000) == 1);
    CHECK(copies(policy.map.general, 10) == 16);
    CHECK(copies(policy.map.general, 100) == 1);
    CHECK(copies(policy.map.general, 100, {.items_per_work_item = 8}) == 8);
}

TEST_CASE("tune returns the plan whose work is far the shortest") {
    const auto work = [](std::size_t group_size, std::size_t items) {
        if (group_size != 2 || items != 3) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    };
    const Plan best = tune("sleeping", find_device("host"), work, quiet);
    CHECK(best.group_size == 2);
    CHECK(best.items_per_work_item == 3);
}

TEST_CASE("every plan that tune tries on an algorithm is right, and keeps the base's members") {
    on_each_device([](Device device) {
        const std::vector<int> numbers = random_numbers<int>(100);
        const Buffer<int> x(numbers, device);
        TuneOptions options = quiet;
        options.group_sizes = {2, device.max_group_size() + 1};
        options.base.deterministic = true;
        std::set<std::pair<std::size_t, std::size_t>> tried;
        bool are_right = true;
        const auto work = [&](const Plan& plan) {
            tried.emplace(plan.group_size, plan.items_per_work_item);
            are_right &= plan.deterministic && sum(x, plan) == std::accumulate(numbers.begin(), numbers.end(), 0);
        };
        CHECK(tune("sum", device, work, options).deterministic);
        CHECK(are_right);
        CHECK(tried == decltype(tried){{0, 0}, {2, 1}, {2, 3}});
    });
}

TEST_CASE("tune passes over a plan that is refused, and fails if all are") {
    const Device host = find_device("host");
    const auto needing = [](std::size_t least) {
        return [=](std::size_t group_size) {
            if (group_size < least) throw LaunchError("too small a group");
        };
    };
    CHECK(tune("refused", host, needing(4), quiet).group_size == 4);
    CHECK_ERROR(LaunchError, "too small a group", tune("refused", host, needing(5), quiet));
    CHECK_ERROR(LaunchError, "no plan to try", tune("refused", host, needing(1), {.group_sizes = {}}));
    CHECK_ERROR(LaunchError, "another device's",
                tune("refused", host, needing(1), {.base = {.queue = evaluator_device().queue()}}));
}

}  // namespace
}  // namespace kiln::test
