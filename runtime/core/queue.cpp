#include "runtime/core/queue.hpp"

#include "runtime/core/borrowing.hpp"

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
    if (state_->backend != nullptr) finish_wait(*state_->backend);
    else detail::return_borrowed(nullptr);
}

bool Event::is_complete() const {
    if (!state_->is_complete()) return false;
    detail::return_borrowed(state_->backend);
    return true;
}

std::chrono::nanoseconds Event::duration() const {
    wait();
    return state_->duration();
}

Queue::Queue(Device device) : state_(backend_of(device).make_queue()) {}

Device Queue::device() const { return Device(state_->backend); }

void Queue::wait() const {
    state_->wait();
    forget_pending_copies(*state_);
    finish_wait(state_->backend);
}

void Queue::wait_for(const Event& event) const { state_->wait_for(state_of(event)); }

Event Queue::run_erased(detail::FunctionRef<void()> work) const {
    const detail::QueueScope scope(state_.get());
    return Event(state_->record(work));
}

}  // namespace kiln
