#include "runtime/queue.hpp"

#include "runtime/backend.hpp"

namespace kiln {
namespace detail {
namespace {

// Each launch reads this, and the usual model would make that a call.
[[gnu::tls_model("initial-exec")]] thread_local QueueState* current_queue = nullptr;

}  // namespace

QueueScope::QueueScope(QueueState* queue) : outer_(current_queue) {
    if (queue != nullptr) current_queue = queue;
}

QueueScope::~QueueScope() { current_queue = outer_; }

QueueState* QueueScope::current() { return current_queue; }

Device current_device() { return current_queue != nullptr ? Device(current_queue->backend) : default_device(); }

}  // namespace detail

void Event::wait() const {
    state_->wait();
    if (state_->backend != nullptr) state_->backend->log.report_failure();
}

bool Event::is_complete() const { return state_->is_complete(); }

std::chrono::nanoseconds Event::duration() const {
    wait();
    return state_->duration();
}

Queue::Queue(Device device) : state_(backend_of(device).make_queue()) {}

Device Queue::device() const { return Device(state_->backend); }

void Queue::wait() const {
    state_->wait();
    state_->backend.log.report_failure();
}

void Queue::wait_for(const Event& event) const { state_->wait_for(state_of(event)); }

Event Queue::run_erased(detail::FunctionRef<void()> work) const {
    const detail::QueueScope scope(state_.get());
    return Event(state_->record(work));
}

}  // namespace kiln
