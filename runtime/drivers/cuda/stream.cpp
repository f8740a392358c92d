#include "runtime/drivers/cuda/stream.hpp"

namespace kiln::detail::cuda {
namespace {

EventHandle record_event(Stream stream, Marks marks) {
    constexpr unsigned without_time = 2;
    auto event = obtain<EventHandle>(cuEventCreate, marks == Marks::order ? without_time : 0);
    cuEventRecord(event.get(), stream);
    return event;
}

std::chrono::nanoseconds time_between(CUevent_st* start, CUevent_st* end) {
    const std::chrono::duration<double, std::milli> taken(obtain<float>(cuEventElapsedTime, start, end));
    return std::chrono::duration_cast<std::chrono::nanoseconds>(taken);
}

class CudaMarker final : public Marker {
public:
    /// `start` may be null.
    CudaMarker(CudaBackend& device, EventHandle start, EventHandle last)
        : end(std::move(last)), device_(device), start_(std::move(start)) {}

    void wait() const override { cuEventSynchronize(end.get()); }

    bool is_complete() const override {
        const Status status = cuEventQuery.attempt(end.get());
        if (status != success && status != not_ready) throw_failure(status, cuEventQuery.name);
        return status == success;
    }

    bool is_known_to_have_ended() const override { return cuEventQuery.attempt(end.get()) == success; }

    std::optional<std::chrono::nanoseconds> time_since_start_of(const Marker& first) const override {
        return time_between(static_cast<const CudaMarker&>(first).earliest(), end.get());
    }

    profile::Clock::time_point start(profile::Clock::time_point /*submitted*/) const override {
        const auto& [event, time] = device_.clock_reference;
        return time + time_between(event.get(), earliest());
    }

    const EventHandle end;

private:
    CUevent_st* earliest() const { return (start_ ? start_ : end).get(); }

    CudaBackend& device_;
    EventHandle start_;
};

}  // namespace

std::shared_ptr<CudaStream> CudaStream::make(CudaBackend& device, Kind kind) {
    constexpr unsigned non_blocking = 1;
    const ContextScope scope = device.enter();
    auto stream = obtain<StreamHandle>(cuStreamCreate, non_blocking);
    auto made = std::make_shared<CudaStream>(device, device.queues(), stream.get(), kind);
    made->owned_ = std::move(stream);
    return made;
}

void CudaStream::drain() {
    if (is_captured()) throw_captured("waits for the device");
    const ContextScope scope = device_.enter();
    cuStreamSynchronize(handle);
}

SharedMarker CudaStream::mark(Marks marks) {
    return enqueue([](Stream) {}, Waits::no, marks);
}

bool CudaStream::can_wait_for(const Marker& marker) { return dynamic_cast<const CudaMarker*>(&marker) != nullptr; }

void CudaStream::hold_back(std::span<const Marker* const> markers) {
    const ContextScope scope = device_.enter();
    for (const Marker* marker : markers)
        cuStreamWaitEvent(handle, static_cast<const CudaMarker*>(marker)->end.get(), 0);
}

bool CudaStream::is_captured() {
    if (!is_exposed_.load(std::memory_order_relaxed)) return kind == Kind::for_a_graph;
    const ContextScope scope = device_.enter();
    int capture = 0;
    cuStreamIsCapturing(handle, &capture);
    return capture != 0;
}

SharedMarker CudaStream::enqueue(FunctionRef<void(Stream)> work, Waits waits, Marks marks) {
    if (waits == Waits::yes && is_captured()) throw_captured("waits for the device");
    const ContextScope scope = device_.enter();
    EventHandle start = marks == Marks::both_times ? record_event(handle, marks) : nullptr;
    work(handle);
    SharedMarker marker;
    if (marks != Marks::nothing)
        marker = std::make_shared<CudaMarker>(device_, std::move(start), record_event(handle, marks));
    if (waits == Waits::yes) cuStreamSynchronize(handle);
    return marker;
}

void issue(CudaBackend& device, std::string_view category, std::string_view name, std::span<const Use> uses,
           Waits waits, FunctionRef<void(Stream)> work) {
    const auto enqueue = [&](DriverQueue& queue, Waits blocks, Marks marks) {
        return static_cast<CudaStream&>(queue).enqueue(work, blocks, marks);
    };
    device.queues().issue({category, name, uses, waits, enqueue});
}

void order_after_earlier_work(CudaBackend& device, std::span<const Use> uses) {
    issue(device, {}, {}, uses, Waits::no, [](Stream) {});
}

}  // namespace kiln::detail::cuda
