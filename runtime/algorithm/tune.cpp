#include "runtime/cache/disk_cache.hpp"
#include "runtime/core/backend.hpp"

#include <kiln/algorithm/tune.hpp>
#include <kiln/tree/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kiln::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

std::vector<Plan> candidates(Device device, const TuneOptions& options, bool tries_default) {
    std::vector<Plan> plans;
    const auto add = [&](std::size_t group_size, std::size_t items) {
        Plan& plan = plans.emplace_back(options.base);
        plan.group_size = group_size;
        plan.items_per_work_item = items;
    };
    if (tries_default) add(0, 0);
    for (const std::size_t group_size : options.group_sizes)
        for (const std::size_t items : options.items_per_work_item)
            if (group_size <= device.max_group_size() && (tries_default || (group_size != 0 && items != 0)))
                add(group_size, items);
    if (plans.empty())
        throw LaunchError(fmt::format("kiln::tune: there is no plan to try. A group on \"{}\" has 1 to {} work-items.",
                                      device.name(), device.max_group_size()));
    return plans;
}

/// The best of a few batches, each long enough for its wait not to count.
Seconds time_of(FunctionRef<void()> call, const Queue& queue) {
    const auto batch = [&](int calls) -> Seconds {
        const auto start = Clock::now();
        for (int k = 0; k < calls; ++k) call();
        queue.wait();
        return (Clock::now() - start) / calls;
    };
    batch(1);
    constexpr Seconds shortest_batch{2e-3};
    const int calls = static_cast<int>(std::clamp(shortest_batch / batch(1), 1.0, 1000.0));
    return std::min({batch(calls), batch(calls), batch(calls)});
}

std::string describe(const Plan& plan) {
    if (plan.group_size == 0 && plan.items_per_work_item == 0) return "the default plan";
    return fmt::format("groups of {}, {} items each", plan.group_size, plan.items_per_work_item);
}

std::size_t fastest(std::string_view name, std::span<const Plan> plans, FunctionRef<void(const Plan&)> work,
                    const Queue& queue, bool shows_progress) {
    const auto show = [&](const std::string& text) {
        if (shows_progress) fmt::print(stderr, "tuning {}: {}\n", name, text);
    };
    std::optional<std::pair<Seconds, std::size_t>> best;
    std::exception_ptr refusal;
    for (std::size_t k = 0; k < plans.size(); ++k) {
        const std::string heading = fmt::format("{} of {}, {}", k + 1, plans.size(), describe(plans[k]));
        try {
            const Seconds time = time_of([&] { work(plans[k]); }, queue);
            // An earlier plan stays unless this one beats it by more than the noise.
            constexpr double margin = 1.01;
            if (!best || time * margin < best->first) best = {time, k};
            show(fmt::format("{}: {:.4g} ms", heading, 1e3 * time.count()));
        } catch (const LaunchError& error) {
            refusal = std::current_exception();
            show(fmt::format("{}: {}", heading, error.what()));
        }
    }
    if (!best) std::rethrow_exception(refusal);
    show(fmt::format("the best is {}", describe(plans[best->second])));
    return best->second;
}

}  // namespace

// The answer is stored as a kernel without code, whose one literal is the plan's number.
Plan tune(std::string_view name, Device device, FunctionRef<void(const Plan&)> work, TuneOptions options,
          bool tries_default) {
    if (backend_of(device).info.is_spread)
        throw Unsupported("kiln::tune: the ranks would choose differently. Tune work on mpi::local(x).");
    const Queue queue = options.base.queue.value_or(device.queue());
    if (queue.device() != device) throw LaunchError("kiln::tune: the base plan's queue is another device's.");
    const std::vector<Plan> plans = candidates(device, options, tries_default);
    std::string key = fmt::format("plan\n{}\n{}\n{}\n{} {}", name, device.selector(), device.driver(),
                                  options.base.deterministic + 2 * options.base.reproducible,
                                  static_cast<int>(options.base.options.math));
    for (const Plan& plan : plans) key += '\n' + describe(plan);

    const DiskCache disk;
    const bool uses_disk = disk.obstacle().empty();
    for (const StoredKernel& stored : uses_disk && !options.again ? disk.read(key) : std::vector<StoredKernel>{})
        if (stored.name == key && stored.binding.values.size() == 1 && stored.binding.values[0] < plans.size())
            return plans[stored.binding.values[0]];

    const QueueScope scope(&state_of(queue));
    const std::size_t best = fastest(name, plans, work, queue, options.shows_progress);
    if (uses_disk) disk.write(key, std::array{StoredKernel{.name = key, .binding = {{false}, {best}}}});
    return plans[best];
}

}  // namespace kiln::detail
