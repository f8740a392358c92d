#pragma once

#include <kiln/array/plan.hpp>

namespace kiln {

/// What `tune` tries.
struct TuneOptions {
    /// Each is tried with each of the next, as far as the device allows.
    std::vector<std::size_t> group_sizes = {32, 64, 128, 256, 512, 1024};
    /// The values of `Plan::items_per_work_item` to try.
    std::vector<std::size_t> items_per_work_item = {1, 2, 4, 8, 16, 32};
    /// Every plan gets its other members from this one.
    Plan base = {};
    /// Writes a line for each plan to the standard error.
    bool shows_progress = true;
    /// Measures even if the disk cache has an answer.
    bool again = false;
};

/// It takes a plan, or for a kernel of your own a group's size and perhaps the items for each work-item.
template <class F>
concept TunableWork = std::invocable<const F&, std::size_t, std::size_t> || std::invocable<const F&, const Plan&> ||
                      std::invocable<const F&, std::size_t>;

namespace detail {

Plan tune(std::string_view name, Device device, FunctionRef<void(const Plan&)> work, TuneOptions options,
          bool tries_default);

}  // namespace detail

/// Calls `work` many times, and returns the plan with which it was fastest. The disk cache keeps the answer under this
/// name, so the next call measures nothing.
template <TunableWork Work>
Plan tune(std::string_view name, Device device, const Work& work, TuneOptions options = {}) {
    if constexpr (std::invocable<const Work&, std::size_t, std::size_t>) {
        const auto run = [&](const Plan& plan) { work(plan.group_size, plan.items_per_work_item); };
        return detail::tune(name, device, run, std::move(options), false);
    } else if constexpr (std::invocable<const Work&, const Plan&>) {
        return detail::tune(name, device, [&](const Plan& plan) { work(plan); }, std::move(options), true);
    } else {
        options.items_per_work_item = {1};
        return detail::tune(name, device, [&](const Plan& plan) { work(plan.group_size); }, std::move(options), false);
    }
}

}  // namespace kiln
