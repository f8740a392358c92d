#include "inputs.hpp"

#include <numeric>
#include <set>
#include <thread>

namespace kiln::test {
namespace {

const TuneOptions quiet{
    .group_sizes = {1, 2, 4}, .items_per_work_item = {1, 3}, .shows_progress = false, .again = true};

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
