#include "runtime/drivers/queued/queue.hpp"

#include "runtime/core/borrowing.hpp"
#include "runtime/core/scratch.hpp"
#include "runtime/drivers/queued/queues.hpp"

namespace kiln::detail {

void throw_forked() {
    throw Unsupported(
        "kiln: this process was made by fork() from one that had loaded a device's driver, whose threads it "
        "lacks. Fork before the first use of kiln, call exec, or use the device host.");
}

void QueuedEvent::wait() const {
    expect_own_driver();
    last->wait();
}

bool QueuedEvent::is_complete() const {
    expect_own_driver();
    return last->is_complete();
}

std::chrono::nanoseconds QueuedEvent::duration() const {
    if (const auto taken = last->time_since_start_of(*first)) return *taken;
    throw Unsupported("kiln::Event: its queue keeps no times. One that is made with Queue(device) does.");
}

DriverQueue::DriverQueue(Backend& owner, Queues& all) : QueueState(owner), number(all.made_++), all_(all) {}

void DriverQueue::close(Waits waits) noexcept {
    if (Drivers::is_lost()) return;
    if (waits == Waits::yes || has_pending_copies(*this)) finish();
    forget_pending_copies(*this);
    if (waits == Waits::yes) backend.note_failure_of([&] { return_borrowed(&backend); });
    backend.note_failure_of([&] { all_.leave(*this); });
}

void DriverQueue::wait() {
    expect_own_driver();
    drain();
    all_.write_profile();
    backend.report_noted_failure();
}

void DriverQueue::finish() noexcept {
    if (Drivers::is_lost()) return;
    backend.note_failure_of([&] {
        drain();
        all_.write_profile();
    });
}

void DriverQueue::make_room() {
    release_all_scratch();
    drain();
}

void DriverQueue::limit_backlog() {
    constexpr std::uint32_t between_checkpoints = 4096;
    if ((commands_.fetch_add(1, std::memory_order_relaxed) + 1) % between_checkpoints == 0) pass_checkpoint();
}

void DriverQueue::pass_checkpoint() {
    SharedMarker checkpoint = mark(Marks::order);
    flush();
    {
        const std::scoped_lock lock(checkpoint_mutex_);
        std::swap(checkpoint, checkpoint_);
    }
    if (checkpoint) checkpoint->wait();
}

void DriverQueue::wait_for(const EventState& event) {
    expect_own_driver();
    const auto* own = dynamic_cast<const QueuedEvent*>(&event);
    if (own != nullptr && can_wait_for(*own->last)) hold_back(std::array{own->last.get()});
    else event.wait();
}

std::shared_ptr<EventState> DriverQueue::record(FunctionRef<void()> work) {
    expect_own_driver();
    EventSpan span(*this);
    work();
    if (!span.last) span.first = span.last = mark(Marks::end_time);
    draining_on_failure([&] { flush(); });
    return std::make_shared<QueuedEvent>(&backend, span.first, span.last);
}

void DriverQueue::draining_on_failure(FunctionRef<void()> action) try { action(); } catch (const Error&) {
    const std::exception_ptr first = std::current_exception();
    try {
        drain();
    } catch (const Error&) {
        std::rethrow_exception(first);
    }
    throw;
}

}  // namespace kiln::detail
