#pragma once

#include "runtime/drivers/opencl/api.hpp"
#include "runtime/drivers/queued/queues.hpp"

namespace kiln::detail::opencl {

class OpenClBackend;

class OpenClMarker final : public Marker {
public:
    explicit OpenClMarker(EventHandle event) : handle(std::move(event)) {}

    void wait() const override;
    bool is_complete() const override;
    bool is_known_to_have_ended() const override;
    std::optional<std::chrono::nanoseconds> time_since_start_of(const Marker& first) const override;
    profile::Clock::time_point start(profile::Clock::time_point submitted) const override;

    const EventHandle handle;
};

class OpenClQueue final : public DriverQueue {
public:
    OpenClQueue(OpenClBackend& owner, Queues& all, QueueHandle queue);
    OpenClQueue(const OpenClQueue&) = delete;
    OpenClQueue& operator=(const OpenClQueue&) = delete;
    ~OpenClQueue() override { close(Waits::yes); }

    void drain() override;
    void flush() override;
    SharedMarker mark(Marks marks) override;
    bool can_wait_for(const Marker& marker) override;
    void hold_back(std::span<const Marker* const> markers) override;

    const QueueHandle handle;

private:
    OpenClBackend& device_;
};

/// One of the calls that a command takes.
struct OpenClCall {
    /// For the profile.
    std::string_view category, name;
    /// OpenCL's function, for errors.
    const char* function;
    std::span<const Use> uses;
    Waits waits;
    /// `event` may be null.
    FunctionRef<cl_int(cl_command_queue queue, cl_bool blocks, cl_event* event)> enqueue;
};

void issue(Queues& queues, const OpenClCall& call);

}  // namespace kiln::detail::opencl
