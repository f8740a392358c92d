// A device's queues, and the order between them.
#pragma once

#include "runtime/core/profile.hpp"
#include "runtime/core/queue.hpp"
#include "runtime/drivers/opencl/api.hpp"

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace kiln::detail::opencl {

class OpenClBackend;
class Queues;

using SharedEvent = std::shared_ptr<std::remove_pointer_t<cl_event>>;

class OpenClEvent final : public EventState {
public:
    OpenClEvent(Backend* owner, SharedEvent first_command, SharedEvent last_command)
        : EventState(owner), first(std::move(first_command)), last(std::move(last_command)) {}

    void wait() const override;
    bool is_complete() const override;
    std::chrono::nanoseconds duration() const override;

    const SharedEvent first, last;
};

class OpenClQueue final : public QueueState {
public:
    OpenClQueue(OpenClBackend& owner, QueueHandle queue, std::size_t serial);
    OpenClQueue(const OpenClQueue&) = delete;
    OpenClQueue& operator=(const OpenClQueue&) = delete;
    ~OpenClQueue() override;

    void wait() override;
    /// As `wait`, but a failure is kept for the device's next wait or read.
    void finish() noexcept;
    /// Frees kiln's scratch memory, and waits until the driver has it back.
    void make_room() const;
    /// A driver may take commands without end, so now and then this waits for those of long ago.
    void limit_backlog();
    /// Waits for the commands before the last call of this.
    void pass_checkpoint();
    void wait_for(const EventState& event) override;
    std::shared_ptr<EventState> record(FunctionRef<void()> work) override;

    const QueueHandle handle;
    /// The default queue's is 0.
    const std::size_t number;

private:
    OpenClBackend& device_;
    std::atomic<std::uint32_t> commands_;
    std::mutex checkpoint_mutex_;
    SharedEvent checkpoint_;
};

/// The commands on one allocation that a later one may have to wait for.
struct History {
    struct Entry {
        std::size_t begin, end, queue;
        bool writes;
        SharedEvent event;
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
    /// For the profile.
    std::string_view category, name;
    /// OpenCL's function, for errors.
    const char* function;
    std::span<const Use> uses;
    Waits waits;
    /// `event` may be null.
    FunctionRef<cl_int(cl_command_queue queue, cl_bool blocks, cl_event* event)> enqueue;
};

/// With one queue, commands go straight to it. From the second on, each leaves an event in the history of its memory.
class Queues {
public:
    /// Without a queue of the caller's, it makes its own.
    Queues(OpenClBackend& device, cl_context context, QueueHandle default_queue);

    const std::shared_ptr<OpenClQueue>& default_queue() const { return default_; }
    std::shared_ptr<OpenClQueue> add(QueueHandle queue);
    /// The thread's queue if that is this device's, and else the default one.
    OpenClQueue& current() const;
    /// To the current queue. If it throws, the command has ended or never began.
    void issue(const DriverCall& call);
    /// Writes the commands that have ended to the profile.
    void write_profile();

private:
    struct Timed {
        std::string category, name;
        std::size_t queue;
        profile::Clock::time_point submitted;
        SharedEvent event;
    };

    void issue_to(OpenClQueue& queue, const DriverCall& call);
    /// Under `mutex_`. With several queues it never blocks, since that lock is then exclusive.
    SharedEvent enqueue(const DriverCall& call, const OpenClQueue& queue);
    void wait_for_conflicts(const DriverCall& call, const OpenClQueue& queue);

    OpenClBackend& device_;
    cl_context context_;
    std::shared_ptr<OpenClQueue> default_;
    std::shared_mutex mutex_;
    std::size_t added_ = 0;
    /// The end of what was submitted while there was one queue.
    SharedEvent untracked_work_;
    std::mutex timed_mutex_;
    std::vector<Timed> timed_;
};

}  // namespace kiln::detail::opencl
