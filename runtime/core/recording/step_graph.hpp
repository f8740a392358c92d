#pragma once

#include "runtime/core/recording/steps.hpp"

namespace kiln::detail {

/// Steps as a graph of their device's driver.
class StepGraph {
public:
    /// Null unless they can all be in one graph: they are on one device that has graphs, and none needs the host.
    static Backend* device_for(const Steps& steps);

    /// Of so many copies of the steps, which must outlive it.
    StepGraph(Backend& device, const Steps& steps, std::size_t copies);
    /// Of the steps and the test, while `trips_left` is positive.
    StepGraph(Backend& device, const Steps& steps, const Steps& test, const MemoryRange& trips_left);

    /// False if the driver could make none.
    bool exists() const { return graph_ != nullptr; }
    void launch();
    std::size_t launches_in_a_copy() const { return launches_ / copies_; }

private:
    void make(std::initializer_list<const Steps*> parts, const GraphKind& kind);
    void run(const step::Launch& launch, const MemoryRange& log);
    /// Calls `action` with the device's log if a step has a `check`, and else with no memory.
    void with_log(FunctionRef<void(const MemoryRange&)> action);

    Backend& device_;
    std::size_t copies_ = 1;
    std::vector<Graph::Access> accesses_;
    /// The memory of tagged words, and the last epoch that the graph has for it.
    std::vector<std::pair<Memory*, std::uint32_t>> epochs_;
    bool has_checks_ = false;
    std::size_t launches_ = 0;
    std::unique_ptr<Graph> graph_;
};

}  // namespace kiln::detail
