// A recording's steps run as graphs where their driver has those, and else one by one.
#include "jit/tree/builder.hpp"
#include "runtime/core/counters.hpp"
#include "runtime/core/profile.hpp"
#include "runtime/core/recording/step_graph.hpp"

#include <kiln/runtime/recording.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace kiln {
namespace detail {

class RecordedWork {
public:
    RecordedWork(FunctionRef<void()> calls, Location where)
        : steps_(calls, where), graph_device_(StepGraph::device_for(steps_)) {}

    void launch(std::size_t times, Location where) {
        steps_.expect_same_buffers(where);
        if (uses_graphs()) times = launch_graphs(times);
        for (; times > 0 && !steps_.list.empty(); --times) steps_.submit_all();
    }

    std::size_t launch_while(FunctionRef<void(const Span<std::int64_t>&)> define_test, Device device, std::size_t most,
                             Location where) {
        steps_.expect_same_buffers(where);
        if (is_recording())
            throw LaunchError(fmt::format("kiln::launch_while ({}): it returns a count to the host, so it cannot be "
                                          "recorded. Use launch(step, times).",
                                          describe(where)));
        const std::scoped_lock lock(mutex_);
        if (!trips_left_.memory || device_of(trips_left_) != device)
            trips_left_ = allocate(device, 1, sizeof(std::int64_t));
        auto test = std::make_unique<Steps>([&] { define_test(Storage::view<std::int64_t>(trips_left_)); }, where);
        if (!test_ || test->list != test_->list) {
            loop_graph_.reset();
            test_ = std::move(test);
        }
        if (most == 0) return 0;
        const bool may_loop = uses_graphs() && StepGraph::device_for(*test_) == graph_device_;
        if (may_loop && !loop_graph_) loop_graph_.emplace(*graph_device_, steps_, *test_, trips_left_);
        const bool loops = may_loop && loop_graph_->exists();

        const auto allowed = static_cast<std::int64_t>(std::min<std::size_t>(most, INT64_MAX));
        std::int64_t left = allowed;
        write_snapshot(trips_left_, &left, 1, sizeof left);
        if (loops) {
            loop_graph_->launch();
            read(trips_left_, &left, 1, sizeof left);
        }
        while (!loops && left > 0) {
            if (!uses_graphs() || launch_graphs(1) != 0) steps_.submit_all();
            test_->submit_all();
            read(trips_left_, &left, 1, sizeof left);
        }
        const auto trips = static_cast<std::size_t>(allowed + left);
        if (loops) counters.launches += trips * loop_graph_->launches_in_a_copy();
        return trips;
    }

private:
    /// A profile shows each kernel, and another recording or the program's own capture takes each command.
    bool uses_graphs() const {
        return graph_device_ != nullptr && !profile::is_on() && !is_recording() && !graph_device_->is_being_captured();
    }

    /// Returns how many of the times are left.
    std::size_t launch_graphs(std::size_t times) {
        constexpr std::size_t most_steps = 256, most_graphs = 16;
        const std::scoped_lock lock(mutex_);
        // Making a graph takes longer than a hundred launches, so only a count that comes again gets its own.
        const bool has_come_before = std::exchange(last_times_, times) == times;
        while (times > 0) {
            std::size_t copies = std::clamp<std::size_t>(most_steps / steps_.list.size(), 1, times);
            if (!has_come_before && !graphs_.contains(copies)) copies = std::bit_floor(copies);
            if (graphs_.size() >= most_graphs && !graphs_.contains(copies)) graphs_.clear();
            StepGraph& graph = graphs_.try_emplace(copies, *graph_device_, steps_, copies).first->second;
            if (!graph.exists()) break;
            graph.launch();
            counters.launches += copies * graph.launches_in_a_copy();
            times -= copies;
        }
        return times;
    }

    const Steps steps_;
    Backend* const graph_device_;
    std::recursive_mutex mutex_;
    /// By how many copies of the steps each holds.
    std::map<std::size_t, StepGraph> graphs_;
    std::size_t last_times_ = 0;
    /// Of the last `launch_while`.
    MemoryRange trips_left_;
    std::unique_ptr<Steps> test_;
    std::optional<StepGraph> loop_graph_;
};

std::shared_ptr<RecordedWork> record_work(FunctionRef<void()> calls, Location where) {
    Builder::expect_no_trace(where);
    return std::make_shared<RecordedWork>(calls, where);
}

void launch_recorded(RecordedWork& work, std::size_t times, Location where) {
    Builder::expect_no_trace(where);
    work.launch(times, where);
}

std::size_t launch_recorded_while(RecordedWork& work, FunctionRef<void(const Span<std::int64_t>&)> test, Device device,
                                  std::size_t most, Location where) {
    Builder::expect_no_trace(where);
    return work.launch_while(test, device, most, where);
}

}  // namespace detail

Event Queue::launch(const Recording& recording, std::size_t times, detail::Location where) const {
    return run([&] { kiln::launch(recording, times, where); });
}

}  // namespace kiln
