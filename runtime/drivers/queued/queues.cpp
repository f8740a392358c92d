#include "runtime/drivers/queued/queues.hpp"

#include "runtime/core/backend.hpp"
#include "runtime/core/floating_point.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace kiln::detail {
namespace {

using StandIns = std::vector<std::weak_ptr<DriverQueue>>;

// The pointer has no destructor, and so stays usable when a global's destructor makes a call.
[[gnu::tls_model("initial-exec")]] thread_local StandIns* stand_ins = nullptr;

void wait_for_conflicts(const DriverCall& call, DriverQueue& queue) {
    std::vector<const Marker*> markers;
    for (const Use& use : call.uses)
        for (const History::Entry& old : use.history->entries)
            if (old.queue != queue.number && (old.writes || use.writes) && old.begin < use.end && use.begin < old.end)
                markers.push_back(old.marker.get());
    if (!markers.empty()) queue.hold_back(markers);
}

void remember(const Use& use, std::size_t queue, const SharedMarker& marker) {
    constexpr std::size_t longest_unchecked = 16;
    std::vector<History::Entry>& entries = use.history->entries;
    const bool is_long = entries.size() > longest_unchecked;
    std::erase_if(entries, [&](const History::Entry& old) {
        const bool is_covered =
            use.begin <= old.begin && old.end <= use.end && (use.writes || (old.queue == queue && !old.writes));
        return is_covered || (is_long && old.marker->is_known_to_have_ended());
    });
    entries.push_back({use.begin, use.end, queue, use.writes, marker});
}

// PoCL compiles a kernel on a thread of its own when it is launched, and crashes if the process's statics are destroyed
// meanwhile. An exit handler would come too late, but a thread's own variables are destroyed before any static.
void finish_before_thread_ends(DriverQueue& queue) {
    thread_local bool is_ending = false;
    struct Finisher {
        Finisher() = default;
        Finisher(const Finisher&) = delete;
        Finisher& operator=(const Finisher&) = delete;
        ~Finisher() {
            is_ending = true;
            for (const std::weak_ptr<QueueState>& each : used)
                if (const auto alive = each.lock()) static_cast<DriverQueue&>(*alive).finish();
        }

        std::set<std::weak_ptr<QueueState>, std::owner_less<>> used;
    };
    if (is_ending) {
        queue.finish();
    } else {
        // No other queue can get this address, since the set keeps the memory.
        thread_local const DriverQueue* added_last = nullptr;
        if (added_last == &queue) return;
        thread_local Finisher finisher;
        if (finisher.used.insert(queue.weak_from_this()).second)
            std::erase_if(finisher.used, [](const auto& each) { return each.expired(); });
        added_last = &queue;
    }
}

}  // namespace

void Queues::start_with(std::shared_ptr<DriverQueue> default_queue) {
    default_ = std::move(default_queue);
    sole_ = default_.get();
}

void Queues::track_with(DriverQueue& queue) {
    const std::unique_lock lock(mutex_);
    DriverQueue* const sole = sole_;
    relieve_sole_queue();
    if (sole != nullptr) sole->has_caught_up_ = true;
    is_tracked_ = true;
    catch_up(queue);
}

void Queues::stand_in(const std::shared_ptr<DriverQueue>& queue) {
    if (stand_ins == nullptr) {
        thread_local const std::unique_ptr<StandIns*, void (*)(StandIns**)> free_at_exit(
            &stand_ins, [](StandIns** own) { delete std::exchange(*own, nullptr); });
        stand_ins = new StandIns;
    }
    std::erase_if(*stand_ins, [&](const auto& each) { return each.expired() || each.lock() == queue; });
    stand_ins->insert(stand_ins->begin(), queue);
    has_stand_ins_ = true;
}

std::shared_ptr<DriverQueue> Queues::default_queue() const {
    if (stand_ins != nullptr)
        for (const std::weak_ptr<DriverQueue>& each : *stand_ins)
            if (auto alive = each.lock(); alive && &alive->backend == &device_) return alive;
    return default_;
}

std::shared_ptr<DriverQueue> Queues::current() const {
    QueueState* queue = QueueScope::current();
    if (queue == nullptr || &queue->backend != &device_) {
        if (has_stand_ins_.load(std::memory_order_relaxed)) return default_queue();
        queue = default_.get();
    }
    return {std::shared_ptr<DriverQueue>(), static_cast<DriverQueue*>(queue)};
}

void Queues::issue(const DriverCall& call) {
    // Some drivers work on the calling thread.
    const DefaultFloatingPoint mode;
    const std::shared_ptr<DriverQueue> queue = current();
    // Whoever launches the graph orders it.
    if (queue->is_captured()) call.enqueue(*queue, call.waits, Marks::nothing);
    else queue->draining_on_failure([&] { issue_to(*queue, call); });
}

void Queues::issue_to(DriverQueue& queue, const DriverCall& call) {
    if (std::shared_lock shared(mutex_); sole_ == &queue) {
        enqueue(call, queue);
    } else {
        shared.unlock();
        std::unique_lock lock(mutex_);
        relieve_sole_queue();
        catch_up(queue);
        if (is_tracked_) wait_for_conflicts(call, queue);
        else sole_ = &queue;
        const SharedMarker marker = enqueue(call, queue);
        if (is_tracked_) {
            for (const Use& use : call.uses) remember(use, queue.number, marker);
            lock.unlock();
            queue.flush();
            if (call.waits == Waits::yes) marker->wait();
        }
    }
    queue.limit_backlog();
    if (profile::is_on()) write_profile();
    if (outlives_calls_ || profile::is_on()) finish_before_thread_ends(queue);
}

void Queues::leave(DriverQueue& queue) {
    const std::unique_lock lock(mutex_);
    if (sole_ != &queue) return;
    sole_ = nullptr;
    if (!queue.is_captured()) untracked_work_ = queue.mark(Marks::order);
}

void Queues::relieve_sole_queue() {
    if (sole_ == nullptr) return;
    if (sole_->is_captured())
        throw Unsupported(
            "kiln: the stream that has this device's work is being captured, so no other queue can wait for it.");
    untracked_work_ = sole_->mark(Marks::order);
    sole_->flush();
    sole_ = nullptr;
}

void Queues::catch_up(DriverQueue& queue) {
    if (!queue.has_caught_up_ && untracked_work_) queue.hold_back(std::array{untracked_work_.get()});
    queue.has_caught_up_ = is_tracked_;
}

SharedMarker Queues::enqueue(const DriverCall& call, DriverQueue& queue) {
    const bool is_work = !call.name.empty(), is_timed = is_work && profile::is_on();
    const auto for_each_span = [&](const auto& visit) {
        for (EventSpan* span = EventSpan::innermost; is_work && span != nullptr; span = span->outer)
            if (&span->queue == &queue) visit(*span);
    };
    Marks marks = is_timed ? Marks::both_times : is_tracked_ ? Marks::order : Marks::nothing;
    for_each_span([&](EventSpan& span) { marks = std::max(marks, span.first ? Marks::end_time : Marks::both_times); });
    const auto submitted = is_timed ? profile::Clock::now() : profile::Clock::time_point();
    SharedMarker marker = call.enqueue(queue, is_tracked_ ? Waits::no : call.waits, marks);

    for_each_span([&](EventSpan& span) {
        if (!span.first) span.first = marker;
        span.last = marker;
    });
    if (is_timed) {
        const std::scoped_lock lock(timed_mutex_);
        timed_.push_back({std::string(call.category), std::string(call.name), queue.number, submitted, marker});
    }
    return marker;
}

void Queues::write_profile() {
    const std::scoped_lock lock(timed_mutex_);
    const auto pending = std::ranges::find_if_not(timed_, &Marker::is_known_to_have_ended, &Timed::marker);
    for (const Timed& timed : std::span(timed_.begin(), pending))
        profile::add(timed.category, timed.name, timed.marker->start(timed.submitted),
                     timed.marker->time_since_start_of(*timed.marker).value_or(std::chrono::nanoseconds()),
                     fmt::format("{}, queue {}", Device(device_).selector(), timed.queue));
    timed_.erase(timed_.begin(), pending);
}

}  // namespace kiln::detail
