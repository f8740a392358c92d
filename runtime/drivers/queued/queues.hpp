// A device's queues, and the order between them.
#pragma once

#include "runtime/drivers/queued/queue.hpp"

#include <shared_mutex>

namespace kiln::detail {

/// The commands on one allocation that a later one may have to wait for.
struct History {
    struct Entry {
        std::size_t begin, end, queue;
        bool writes;
        SharedMarker marker;
    };

    std::vector<Entry> entries;
};

struct Use {
    History* history;
    std::size_t begin, end;
    bool writes;
};

/// One of the calls that a command takes.
struct DriverCall {
    /// For the profile, which leaves out a call without them.
    std::string_view category, name;
    std::span<const Use> uses;
    Waits waits;
    /// It returns a marker, unless that is needed for nothing.
    FunctionRef<SharedMarker(DriverQueue& queue, Waits waits, Marks marks)> enqueue;
};

/// At first one queue at a time has work, and a command on another waits for all of that. Once commands are *tracked*,
/// each leaves a marker in the history of its memory instead.
class Queues {
public:
    /// `outlives_calls`: the driver may use the process's statics while a command is queued.
    Queues(Backend& device, bool outlives_calls) : device_(device), outlives_calls_(outlives_calls) {}

    /// Before any other use.
    void start_with(std::shared_ptr<DriverQueue> default_queue);
    /// From now on queues may overlap, this new one among them.
    void track_with(DriverQueue& queue);
    /// While it lives, it stands in for the default queue on this thread, unless a later one does.
    void stand_in(const std::shared_ptr<DriverQueue>& queue);

    std::shared_ptr<DriverQueue> default_queue() const;
    /// The thread's queue if that is this device's, and else the default one. It need not own the queue.
    std::shared_ptr<DriverQueue> current() const;
    /// To the current queue. If it throws, the command has ended or never began.
    void issue(const DriverCall& call);
    /// Writes the commands that have ended to the profile.
    void write_profile();

private:
    friend DriverQueue;

    struct Timed {
        std::string category, name;
        std::size_t queue;
        profile::Clock::time_point submitted;
        SharedMarker marker;
    };

    void issue_to(DriverQueue& queue, const DriverCall& call);
    void leave(DriverQueue& queue);

    // Under `mutex_`.
    void relieve_sole_queue();
    void catch_up(DriverQueue& queue);
    /// A tracked command never blocks here, since that lock is then exclusive.
    SharedMarker enqueue(const DriverCall& call, DriverQueue& queue);

    Backend& device_;
    bool outlives_calls_;
    std::atomic<std::size_t> made_;
    std::shared_ptr<DriverQueue> default_;
    std::atomic<bool> has_stand_ins_;
    std::shared_mutex mutex_;
    bool is_tracked_ = false;
    /// The one queue that has work, until commands are tracked.
    DriverQueue* sole_ = nullptr;
    /// The end of the work of the last such queue before it.
    SharedMarker untracked_work_;
    std::mutex timed_mutex_;
    std::vector<Timed> timed_;
};

}  // namespace kiln::detail
