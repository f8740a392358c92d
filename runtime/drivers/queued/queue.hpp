// A queue of a driver that works while the host goes on.
#pragma once

#include "runtime/core/forking.hpp"
#include "runtime/core/profile.hpp"
#include "runtime/core/queue.hpp"

#include <atomic>
#include <mutex>

namespace kiln::detail {

class Queues;

[[noreturn]] void throw_forked();

/// In a forked child, a call of the parent's driver could wait for ever.
inline void expect_own_driver() {
    if (Drivers::is_lost()) throw_forked();
}

/// The driver's event for a command, or for a point between two.
class Marker {
public:
    Marker() = default;
    Marker(const Marker&) = delete;
    Marker& operator=(const Marker&) = delete;
    virtual ~Marker() = default;

    virtual void wait() const = 0;
    virtual bool is_complete() const = 0;
    /// A command that failed has ended too.
    virtual bool is_known_to_have_ended() const = 0;

    // Once it has ended.
    /// Nothing where the queue keeps no times.
    virtual std::optional<std::chrono::nanoseconds> time_since_start_of(const Marker& first) const = 0;
    virtual profile::Clock::time_point start(profile::Clock::time_point submitted) const = 0;
};

using SharedMarker = std::shared_ptr<const Marker>;

/// What a command's marker is needed for. Each includes the ones before it.
enum class Marks : std::uint8_t { nothing, order, end_time, both_times };

class QueuedEvent final : public EventState {
public:
    QueuedEvent(Backend* owner, SharedMarker first_command, SharedMarker last_command)
        : EventState(owner), first(std::move(first_command)), last(std::move(last_command)) {}

    void wait() const override;
    bool is_complete() const override;
    std::chrono::nanoseconds duration() const override;

    const SharedMarker first, last;
};

class DriverQueue : public QueueState {
public:
    DriverQueue(Backend& owner, Queues& all);

    void wait() override;
    /// As `wait`, but a failure is kept for the device's next wait or read.
    void finish() noexcept;
    /// Frees kiln's scratch memory, and waits until the driver has it back.
    void make_room();
    /// A driver may take commands without end, so now and then this waits for those of long ago.
    void limit_backlog();
    /// Waits for the commands before the last call of this.
    void pass_checkpoint();
    void wait_for(const EventState& event) override;
    std::shared_ptr<EventState> record(FunctionRef<void()> work) override;
    /// After an exception the caller may free the memory that a command copies, so none may still be running.
    void draining_on_failure(FunctionRef<void()> action);

    /// Returns once all its commands have ended.
    virtual void drain() = 0;
    /// A queue that another waits for must have been flushed.
    virtual void flush() = 0;
    virtual SharedMarker mark(Marks marks) = 0;
    virtual bool can_wait_for(const Marker& marker) = 0;
    /// Its later commands wait for these.
    virtual void hold_back(std::span<const Marker* const> markers) = 0;
    /// Whether its commands go into a graph instead of running.
    virtual bool is_captured() { return false; }

    /// The default queue's is 0.
    const std::size_t number;

protected:
    /// For the destructor.
    void close(Waits waits) noexcept;

private:
    friend Queues;

    Queues& all_;
    /// With the work from before its device's commands were tracked.
    bool has_caught_up_ = false;
    std::atomic<std::uint32_t> commands_;
    std::mutex checkpoint_mutex_;
    SharedMarker checkpoint_;
};

/// The commands of a `Queue::run` on this thread.
struct EventSpan {
    explicit EventSpan(const DriverQueue& on) : queue(on), outer(std::exchange(innermost, this)) {}
    EventSpan(const EventSpan&) = delete;
    EventSpan& operator=(const EventSpan&) = delete;
    ~EventSpan() { innermost = outer; }

    [[gnu::tls_model("initial-exec")]] static inline thread_local EventSpan* innermost = nullptr;
    const DriverQueue& queue;
    EventSpan* outer;
    SharedMarker first, last;
};

}  // namespace kiln::detail
