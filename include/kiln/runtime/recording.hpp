#pragma once

#include <kiln/runtime/queue.hpp>

namespace kiln {
namespace detail {

class RecordedWork;

/// Whether this thread's commands are kept instead of being run.
bool is_recording();
std::shared_ptr<RecordedWork> record_work(FunctionRef<void()> calls, Location where);
void launch_recorded(RecordedWork& work, std::size_t times, Location where);
/// `test` is given how many trips are left, as one element on `device`. It takes one off, and negates that if the
/// condition fails.
std::size_t launch_recorded_while(RecordedWork& work, FunctionRef<void(const Span<std::int64_t>&)> test, Device device,
                                  std::size_t most, Location where);

}  // namespace detail

/// Calls that are made ready once and launched many times. It keeps their numbers as they were, and their buffers
/// alive. Copies refer to the same calls.
class Recording {
public:
    /// Runs none of the work that `calls` asks for.
    template <std::invocable Calls>
    explicit Recording(const Calls& calls, detail::Location where = detail::here())
        : work_(detail::record_work([&] { calls(); }, where)) {}
    // It has no move, so that no Recording is ever empty.
    Recording(const Recording&) = default;
    Recording& operator=(const Recording&) = default;
    ~Recording() = default;

    /// @internal
    friend detail::RecordedWork& work_of(const Recording& recording) { return *recording.work_; }

private:
    std::shared_ptr<detail::RecordedWork> work_;
};

/// Has the effect of the recorded calls, made so many times.
inline void launch(const Recording& recording, std::size_t times = 1, detail::Location where = detail::here()) {
    detail::launch_recorded(work_of(recording), times, where);
}

}  // namespace kiln
