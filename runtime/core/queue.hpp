// What each route gives `Queue` and `Event`.
#pragma once

#include <kiln/runtime/queue.hpp>

namespace kiln::detail {

class EventState {
public:
    /// Null for an event of a context that kiln has no device in.
    explicit EventState(Backend* owner) : backend(owner) {}
    EventState(const EventState&) = delete;
    EventState& operator=(const EventState&) = delete;
    virtual ~EventState() = default;

    virtual void wait() const = 0;
    virtual bool is_complete() const = 0;
    /// Once it is complete.
    virtual std::chrono::nanoseconds duration() const = 0;

    Backend* const backend;
};

class QueueState : public std::enable_shared_from_this<QueueState> {
public:
    explicit QueueState(Backend& owner) : backend(owner) {}
    QueueState(const QueueState&) = delete;
    QueueState& operator=(const QueueState&) = delete;
    virtual ~QueueState() = default;

    virtual void wait() = 0;
    virtual void wait_for(const EventState& event) = 0;
    /// The event for what `work` submits to this queue.
    virtual std::shared_ptr<EventState> record(FunctionRef<void()> work) = 0;

    Backend& backend;
};

}  // namespace kiln::detail
