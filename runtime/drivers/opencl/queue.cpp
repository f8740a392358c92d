#include "runtime/drivers/opencl/queue.hpp"

#include "runtime/drivers/opencl/backend.hpp"

#include <algorithm>

namespace kiln::detail::opencl {
namespace {

cl_event handle_of(const Marker& marker) { return static_cast<const OpenClMarker&>(marker).handle.get(); }

cl_int ask_status(cl_event event, cl_int& status) {
    return clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
}

/// 0 where the queue keeps no times.
std::chrono::nanoseconds time_of(const Marker& marker, cl_profiling_info moment) {
    return std::chrono::nanoseconds(query<cl_long>(clGetEventProfilingInfo, handle_of(marker), moment));
}

}  // namespace

void OpenClMarker::wait() const {
    cl_event raw = handle.get();
    check(clWaitForEvents(1, &raw), "clWaitForEvents");
}

bool OpenClMarker::is_complete() const {
    cl_int status = CL_QUEUED;
    check(ask_status(handle.get(), status), "clGetEventInfo");
    check(std::min(status, CL_SUCCESS), "a command");
    return status == CL_COMPLETE;
}

bool OpenClMarker::is_known_to_have_ended() const {
    cl_int status = CL_QUEUED;
    return ask_status(handle.get(), status) == CL_SUCCESS && status <= CL_COMPLETE;
}

std::optional<std::chrono::nanoseconds> OpenClMarker::time_since_start_of(const Marker& first) const {
    const auto end = time_of(*this, CL_PROFILING_COMMAND_END);
    if (end.count() == 0) return {};
    return end - time_of(first, CL_PROFILING_COMMAND_START);
}

// The device has a clock of its own.
profile::Clock::time_point OpenClMarker::start(profile::Clock::time_point submitted) const {
    return submitted + (time_of(*this, CL_PROFILING_COMMAND_START) - time_of(*this, CL_PROFILING_COMMAND_QUEUED));
}

OpenClQueue::OpenClQueue(OpenClBackend& owner, Queues& all, QueueHandle queue)
    : DriverQueue(owner, all), handle(std::move(queue)), device_(owner) {}

void OpenClQueue::drain() { check(clFinish(handle.get()), "clFinish"); }

void OpenClQueue::flush() { check(clFlush(handle.get()), "clFlush"); }

SharedMarker OpenClQueue::mark(Marks /*marks*/) {
    cl_event event = nullptr;
    check(clEnqueueMarkerWithWaitList(handle.get(), 0, nullptr, &event), "clEnqueueMarkerWithWaitList");
    return std::make_shared<OpenClMarker>(EventHandle(event));
}

bool OpenClQueue::can_wait_for(const Marker& marker) {
    return dynamic_cast<const OpenClMarker*>(&marker) != nullptr &&
           query<cl_context>(clGetEventInfo, handle_of(marker), cl_uint{CL_EVENT_CONTEXT}) == device_.context();
}

void OpenClQueue::hold_back(std::span<const Marker* const> markers) {
    std::vector<cl_event> events;
    for (const Marker* marker : markers) events.push_back(handle_of(*marker));
    check(clEnqueueBarrierWithWaitList(handle.get(), static_cast<cl_uint>(events.size()), events.data(), nullptr),
          "clEnqueueBarrierWithWaitList");
}

void issue(Queues& queues, const OpenClCall& call) {
    const auto enqueue = [&](DriverQueue& queue, Waits waits, Marks marks) -> SharedMarker {
        cl_event event = nullptr;
        const auto ask = [&] {
            return call.enqueue(static_cast<OpenClQueue&>(queue).handle.get(), waits == Waits::yes ? CL_TRUE : CL_FALSE,
                                marks != Marks::nothing ? &event : nullptr);
        };
        cl_int status = ask();
        // A driver may allocate a buffer when it is first written. A read's failure may be an earlier command's.
        if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE && std::ranges::any_of(call.uses, &Use::writes)) {
            queue.make_room();
            status = ask();
        }
        check(status, call.function);
        return marks != Marks::nothing ? std::make_shared<OpenClMarker>(EventHandle(event)) : nullptr;
    };
    queues.issue({call.category, call.name, call.uses, call.waits, enqueue});
}

}  // namespace kiln::detail::opencl
