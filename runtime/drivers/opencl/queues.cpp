#include "runtime/drivers/opencl/queues.hpp"

#include "runtime/core/borrowing.hpp"
#include "runtime/core/floating_point.hpp"
#include "runtime/core/scratch.hpp"
#include "runtime/drivers/opencl/backend.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace kiln::detail::opencl {
namespace {

/// The commands of a `Queue::run` on this thread.
struct EventSpan {
    explicit EventSpan(const OpenClQueue& on) : queue(on), outer(std::exchange(innermost, this)) {}
    EventSpan(const EventSpan&) = delete;
    EventSpan& operator=(const EventSpan&) = delete;
    ~EventSpan() { innermost = outer; }

    [[gnu::tls_model("initial-exec")]] static inline thread_local EventSpan* innermost = nullptr;
    const OpenClQueue& queue;
    EventSpan* outer;
    SharedEvent first, last;
};

cl_int ask_status(const SharedEvent& event, cl_int& status) {
    return clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
}

/// A command that failed has ended too.
bool is_known_to_have_ended(const SharedEvent& event) {
    cl_int status = CL_QUEUED;
    return ask_status(event, status) == CL_SUCCESS && status <= CL_COMPLETE;
}

/// After an exception the caller may free the memory that a command copies, so none may still be running.
void draining_on_failure(const OpenClQueue& queue, FunctionRef<void()> action) try { action(); } catch (const Error&) {
    clFinish(queue.handle.get());
    throw;
}

void wait_until_ended(const SharedEvent& event) {
    expect_own_driver();
    cl_event raw = event.get();
    check(clWaitForEvents(1, &raw), "clWaitForEvents");
}

/// 0 where the queue keeps no times.
std::chrono::nanoseconds time_of(const SharedEvent& event, cl_profiling_info moment) {
    return std::chrono::nanoseconds(query<cl_long>(clGetEventProfilingInfo, event.get(), moment));
}

SharedEvent marker_on(const OpenClQueue& queue) {
    cl_event event = nullptr;
    check(clEnqueueMarkerWithWaitList(queue.handle.get(), 0, nullptr, &event), "clEnqueueMarkerWithWaitList");
    return EventHandle(event);
}

// A queue that another waits for must have been flushed.
void flush(const OpenClQueue& queue) { check(clFlush(queue.handle.get()), "clFlush"); }

void hold_back(const OpenClQueue& queue, std::span<const cl_event> events) {
    if (events.empty()) return;
    check(clEnqueueBarrierWithWaitList(queue.handle.get(), static_cast<cl_uint>(events.size()), events.data(), nullptr),
          "clEnqueueBarrierWithWaitList");
}

void remember(const Use& use, std::size_t queue, const SharedEvent& event) {
    constexpr std::size_t longest_unchecked = 16;
    std::vector<History::Entry>& entries = use.history->entries;
    const bool is_long = entries.size() > longest_unchecked;
    std::erase_if(entries, [&](const History::Entry& old) {
        const bool is_covered =
            use.begin <= old.begin && old.end <= use.end && (use.writes || (old.queue == queue && !old.writes));
        return is_covered || (is_long && is_known_to_have_ended(old.event));
    });
    entries.push_back({use.begin, use.end, queue, use.writes, event});
}

// PoCL compiles a kernel on a thread of its own when it is launched, and crashes if the process's statics are destroyed
// meanwhile. An exit handler would come too late, but a thread's own variables are destroyed before any static.
void finish_before_thread_ends(OpenClQueue& queue) {
    thread_local bool is_ending = false;
    struct Finisher {
        Finisher() = default;
        Finisher(const Finisher&) = delete;
        Finisher& operator=(const Finisher&) = delete;
        ~Finisher() {
            is_ending = true;
            for (const std::weak_ptr<QueueState>& each : used)
                if (const auto alive = each.lock()) static_cast<OpenClQueue&>(*alive).finish();
        }

        std::set<std::weak_ptr<QueueState>, std::owner_less<>> used;
    };
    if (is_ending) {
        queue.finish();
    } else {
        // No other queue can get this address, since the set keeps the memory.
        thread_local const OpenClQueue* added_last = nullptr;
        if (added_last == &queue) return;
        thread_local Finisher finisher;
        if (finisher.used.insert(queue.weak_from_this()).second)
            std::erase_if(finisher.used, [](const auto& each) { return each.expired(); });
        added_last = &queue;
    }
}

}  // namespace

void OpenClEvent::wait() const { wait_until_ended(last); }

bool OpenClEvent::is_complete() const {
    expect_own_driver();
    cl_int status = CL_QUEUED;
    check(ask_status(last, status), "clGetEventInfo");
    check(std::min(status, CL_SUCCESS), "a command");
    return status == CL_COMPLETE;
}

std::chrono::nanoseconds OpenClEvent::duration() const {
    const auto end = time_of(last, CL_PROFILING_COMMAND_END);
    if (end.count() == 0)
        throw Unsupported("kiln::Event: its queue keeps no times. One that is made with Queue(device) does.");
    return end - time_of(first, CL_PROFILING_COMMAND_START);
}

OpenClQueue::OpenClQueue(OpenClBackend& owner, QueueHandle queue, std::size_t serial)
    : QueueState(owner), handle(std::move(queue)), number(serial), device_(owner) {}

OpenClQueue::~OpenClQueue() {
    if (OpenClDrivers::is_lost()) return;
    finish();
    forget_pending_copies(*this);
    device_.note_failure_of([&] { return_borrowed(&backend); });
}

void OpenClQueue::wait() {
    expect_own_driver();
    check(clFinish(handle.get()), "clFinish");
    device_.queues().write_profile();
    device_.report_noted_failure();
}

void OpenClQueue::finish() noexcept {
    if (OpenClDrivers::is_lost()) return;
    device_.note_failure_of([&] {
        check(clFinish(handle.get()), "clFinish");
        device_.queues().write_profile();
    });
}

void OpenClQueue::make_room() const {
    release_all_scratch();
    check(clFinish(handle.get()), "clFinish");
}

void OpenClQueue::limit_backlog() {
    constexpr std::uint32_t between_checkpoints = 4096;
    if ((commands_.fetch_add(1, std::memory_order_relaxed) + 1) % between_checkpoints == 0) pass_checkpoint();
}

void OpenClQueue::pass_checkpoint() {
    SharedEvent checkpoint = marker_on(*this);
    flush(*this);
    {
        const std::scoped_lock lock(checkpoint_mutex_);
        std::swap(checkpoint, checkpoint_);
    }
    if (checkpoint) wait_until_ended(checkpoint);
}

void OpenClQueue::wait_for(const EventState& event) {
    expect_own_driver();
    const auto* own = dynamic_cast<const OpenClEvent*>(&event);
    if (own != nullptr &&
        query<cl_context>(clGetEventInfo, own->last.get(), cl_uint{CL_EVENT_CONTEXT}) == device_.context())
        hold_back(*this, std::array{own->last.get()});
    else event.wait();
}

std::shared_ptr<EventState> OpenClQueue::record(FunctionRef<void()> work) {
    expect_own_driver();
    EventSpan span(*this);
    work();
    if (!span.last) span.first = span.last = marker_on(*this);
    draining_on_failure(*this, [&] { flush(*this); });
    return std::make_shared<OpenClEvent>(&backend, span.first, span.last);
}

// Keeping times can slow a driver's launches, so the default queue does it only for a profile.
Queues::Queues(OpenClBackend& device, cl_context context, QueueHandle default_queue)
    : device_(device), context_(context) {
    if (!default_queue)
        default_queue =
            create<QueueHandle>("clCreateCommandQueue", clCreateCommandQueue, context, device.driver.device,
                                cl_command_queue_properties{profile::is_on() ? CL_QUEUE_PROFILING_ENABLE : 0U});
    default_ = std::make_shared<OpenClQueue>(device, std::move(default_queue), 0);
}

std::shared_ptr<OpenClQueue> Queues::add(QueueHandle queue) {
    if (queue.get() == default_->handle.get()) return default_;
    if (!queue)
        queue = create<QueueHandle>("clCreateCommandQueue", clCreateCommandQueue, context_, device_.driver.device,
                                    cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
    const std::unique_lock lock(mutex_);
    if (added_ == 0) untracked_work_ = marker_on(*default_);
    flush(*default_);
    auto added = std::make_shared<OpenClQueue>(device_, std::move(queue), ++added_);
    hold_back(*added, std::array{untracked_work_.get()});
    return added;
}

OpenClQueue& Queues::current() const {
    QueueState* queue = QueueScope::current();
    return queue != nullptr && &queue->backend == &device_ ? static_cast<OpenClQueue&>(*queue) : *default_;
}

void Queues::issue(const DriverCall& call) {
    // Some drivers work on the calling thread.
    const DefaultFloatingPoint mode;
    OpenClQueue& queue = current();
    draining_on_failure(queue, [&] { issue_to(queue, call); });
}

void Queues::issue_to(OpenClQueue& queue, const DriverCall& call) {
    if (std::shared_lock shared(mutex_); added_ == 0) {
        enqueue(call, queue);
    } else {
        shared.unlock();
        std::unique_lock lock(mutex_);
        wait_for_conflicts(call, queue);
        const SharedEvent event = enqueue(call, queue);
        for (const Use& use : call.uses) remember(use, queue.number, event);
        lock.unlock();
        flush(queue);
        if (call.waits == Waits::yes) wait_until_ended(event);
    }
    queue.limit_backlog();
    if (profile::is_on()) write_profile();
    if (device_.driver.compiles_at_launch || profile::is_on()) finish_before_thread_ends(queue);
}

void Queues::wait_for_conflicts(const DriverCall& call, const OpenClQueue& queue) {
    std::vector<cl_event> events;
    for (const Use& use : call.uses)
        for (const History::Entry& old : use.history->entries)
            if (old.queue != queue.number && (old.writes || use.writes) && old.begin < use.end && use.begin < old.end)
                events.push_back(old.event.get());
    hold_back(queue, events);
}

SharedEvent Queues::enqueue(const DriverCall& call, const OpenClQueue& queue) {
    const bool is_tracked = added_ != 0, is_timed = profile::is_on();
    const auto submitted = is_timed ? profile::Clock::now() : profile::Clock::time_point();
    cl_event raw = nullptr;
    const bool makes_event = is_tracked || is_timed || EventSpan::innermost != nullptr;
    const auto ask = [&] {
        return call.enqueue(queue.handle.get(), !is_tracked && call.waits == Waits::yes ? CL_TRUE : CL_FALSE,
                            makes_event ? &raw : nullptr);
    };
    cl_int status = ask();
    // A driver may allocate a buffer when it is first written. A read's failure may be an earlier command's.
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE && std::ranges::any_of(call.uses, &Use::writes)) {
        queue.make_room();
        status = ask();
    }
    check(status, call.function);
    if (!makes_event) return nullptr;

    SharedEvent event = EventHandle(raw);
    for (EventSpan* span = EventSpan::innermost; span != nullptr; span = span->outer) {
        if (&span->queue != &queue) continue;
        if (!span->first) span->first = event;
        span->last = event;
    }
    if (is_timed) {
        const std::scoped_lock lock(timed_mutex_);
        timed_.push_back({std::string(call.category), std::string(call.name), queue.number, submitted, event});
    }
    return event;
}

// The device has a clock of its own, so a command's start is measured from when it was submitted.
void Queues::write_profile() {
    const std::scoped_lock lock(timed_mutex_);
    const auto pending = std::ranges::find_if_not(timed_, is_known_to_have_ended, &Timed::event);
    for (const Timed& timed : std::span(timed_.begin(), pending)) {
        const auto start = time_of(timed.event, CL_PROFILING_COMMAND_START);
        profile::add(timed.category, timed.name,
                     timed.submitted + (start - time_of(timed.event, CL_PROFILING_COMMAND_QUEUED)),
                     time_of(timed.event, CL_PROFILING_COMMAND_END) - start,
                     fmt::format("{}, queue {}", Device(device_).selector(), timed.queue));
    }
    timed_.erase(timed_.begin(), pending);
}

}  // namespace kiln::detail::opencl
