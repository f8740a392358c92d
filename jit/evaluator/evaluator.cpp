// Scheduling: which work-item runs next, and what happens where they meet.
#include "jit/evaluator/work_item.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace kiln::detail {
namespace {

using State = WorkItem::State;
using Random = std::mt19937_64;

bool is_ready(const WorkItem& item) { return item.state() == State::ready; }

class Group {
public:
    explicit Group(LaunchState& launch) : launch_(launch) {
        const std::uint32_t size = std::max(launch.launch.kernel.group.work_items(), 1U);
        items_.reserve(size);
        for (std::uint32_t index = 0; index < size; ++index)
            agents_.push_back(&items_.emplace_back(launch, index, shared_memory_).agent);
    }

    void start(std::uint64_t number) {
        shared_memory_.reset(launch_.table.shared_bytes);
        for (WorkItem& item : items_) item.start(number);
        wake_subgroups();
    }

    /// Gives one subgroup a turn. Returns whether the group has more to do.
    bool step(Random& random) {
        const std::size_t pick = random() % runnable_.size();
        if (!run_subgroup(runnable_[pick])) {
            runnable_[pick] = runnable_.back();
            runnable_.pop_back();
        }
        return !runnable_.empty() || pass_barrier();
    }

private:
    void expect_all_with(const WorkItem& waiting, std::span<const WorkItem> items, const char* what) const {
        for (const WorkItem& item : items)
            if (!item.waits_with(waiting))
                waiting.fault(fmt::format("divergent {}", what),
                              fmt::format("waits at a {} that work-item {} does not reach", what,
                                          launch_.name_of(item.agent.now)));
    }

    void wake_subgroups() {
        const std::size_t width = launch_.launch.subgroup_size;
        for (std::size_t first = 0; first < items_.size(); first += width)
            runnable_.push_back(std::span(items_).subspan(first, std::min(width, items_.size() - first)));
    }

    /// Returns whether the subgroup can go on without the rest of the group.
    bool run_subgroup(std::span<WorkItem> lanes) {
        while (true) {
            for (WorkItem& lane : lanes)
                if (is_ready(lane)) lane.run();
            if (std::ranges::any_of(lanes, is_ready)) return true;
            const auto waiting = std::ranges::find(lanes, State::at_subgroup_operation, &WorkItem::state);
            if (waiting == lanes.end()) return false;
            expect_all_with(*waiting, lanes, "subgroup operation");
            exchange(lanes);
        }
    }

    void exchange(std::span<WorkItem> lanes) const {
        const Node& node = launch_.tree[lanes.front().next_node()];
        if (node.op == Op::matrix) {
            for (WorkItem& lane : lanes) lane.work_with(lanes);
            for (WorkItem& lane : lanes) lane.resume();
            return;
        }
        const auto lanes_with = [&](std::uint64_t value, std::uint64_t bits) {
            std::uint64_t found = 0;
            for (std::size_t k = 0; k < lanes.size(); ++k)
                if ((lanes[k][node.a] ^ value) << (64 - bits) == 0) found |= std::uint64_t{1} << k;
            return found;
        };
        const std::uint64_t votes = lanes_with(1, 1);
        for (WorkItem& lane : lanes) {
            const std::size_t source = lane[node.b] % launch_.launch.subgroup_size;
            if (node.op == Op::ballot) lane.resume(votes);
            else if (node.op == Op::match) lane.resume(lanes_with(lane[node.a], node.data));
            else lane.resume(source < lanes.size() ? lanes[source][node.a] : 0);
        }
    }

    bool pass_barrier() {
        const auto waiting = std::ranges::find(items_, State::at_barrier, &WorkItem::state);
        if (waiting == items_.end()) return false;
        expect_all_with(*waiting, items_, "barrier");
        RaceDetector::pass_barrier(agents_);
        for (WorkItem& item : items_) item.resume();
        wake_subgroups();
        return true;
    }

    const LaunchState& launch_;
    LocalMemory shared_memory_;
    std::vector<Agent*> agents_;
    std::vector<WorkItem> items_;
    std::vector<std::span<WorkItem>> runnable_;
};

/// Enough that a group can be more than a subgroup's width ahead of another, as far as a few megabytes allow.
std::uint64_t resident_groups(const LaunchState& launch) {
    constexpr std::uint64_t register_budget = std::uint64_t{1} << 20, fewest = 2, most = 48;
    const std::uint64_t items = std::max(launch.launch.kernel.group.work_items(), 1U);
    return std::clamp(register_budget / (items * launch.tree.size()), fewest, most);
}

}  // namespace

void evaluate(const Evaluation& launch) {
    LaunchState state(launch);
    Random random(launch.seed);
    const std::uint64_t total = state.group_count[0] * state.group_count[1] * state.group_count[2];

    // Stepping by a number prime to the total starts each group once, in no useful order.
    std::uint64_t next = random() % total, stride = 1 + random() % total, started = 0;
    while (std::gcd(stride, total) != 1) ++stride;
    const auto start_next = [&](Group& group) {
        group.start(next);
        next = (next + stride) % total;
        ++started;
    };

    std::vector<std::unique_ptr<Group>> resident;
    while (started < std::min(total, resident_groups(state)))
        start_next(*resident.emplace_back(std::make_unique<Group>(state)));
    while (!resident.empty()) {
        const auto group = resident.begin() + static_cast<std::ptrdiff_t>(random() % resident.size());
        if ((*group)->step(random)) continue;
        if (started < total) start_next(**group);
        else resident.erase(group);
    }
}

}  // namespace kiln::detail
