#pragma once

#include <kiln/runtime/buffer.hpp>
#include <kiln/runtime/geometry.hpp>

#include <chrono>
#include <optional>

namespace kiln {

class Recording;

template <class F, class... Arguments>
void launch(detail::Geometry geometry, F&& kernel, Arguments&&... arguments);

namespace detail {

class EventState;
class QueueState;

}  // namespace detail

/// Some work on a queue. Copies refer to the same work.
class Event {
public:
    /// @internal
    explicit Event(std::shared_ptr<detail::EventState> state) : state_(std::move(state)) {}
    // It has no move, so that no Event is ever empty.
    Event(const Event&) = default;
    Event& operator=(const Event&) = default;
    ~Event() = default;

    /// Returns when the work has ended.
    void wait() const;
    /// Whether the work has ended. It does not wait.
    bool is_complete() const;
    /// Waits, and says how long the device took. On OpenCL, a device's default queue keeps no times.
    std::chrono::nanoseconds duration() const;

    /// @internal
    friend detail::EventState& state_of(const Event& event) { return *event.state_; }

private:
    std::shared_ptr<detail::EventState> state_;
};

/// Runs work on one device, in order. Work on different queues may overlap, unless one writes elements that the other
/// uses: then it keeps the order of the calls. Copies refer to the same queue, and the last one waits for it.
class Queue {
public:
    /// A new queue, which keeps times.
    explicit Queue(Device device);
    /// @internal
    explicit Queue(std::shared_ptr<detail::QueueState> state) : state_(std::move(state)) {}
    Queue(const Queue&) = default;
    Queue& operator=(const Queue&) = default;
    ~Queue() = default;

    /// The device that it runs work on.
    Device device() const;
    /// Returns when all its work so far has ended.
    void wait() const;
    /// Later work on this queue waits for the event. For another device's, this call does.
    void wait_for(const Event& event) const;

    /// Whatever `work` launches or copies goes to this queue, expressions and algorithms too.
    template <std::invocable Work>
    Event run(const Work& work) const {
        return run_erased([&] { work(); });
    }

    /// As the function `launch`, on this queue.
    template <class F, class... Arguments>
    Event launch(detail::Geometry geometry, F&& kernel, Arguments&&... arguments) const {
        return run([&] { kiln::launch(geometry, std::forward<F>(kernel), std::forward<Arguments>(arguments)...); });
    }

    Event launch(const Recording& recording, std::size_t times = 1, detail::Location where = detail::here()) const;

    /// Copies to the host without waiting, so `to` must stay until the event is complete.
    template <BufferOrSpan From>
    Event read(const From& from, std::span<typename From::value_type> to) const {
        return run(
            [&] { detail::read(detail::Storage::of(from), to.data(), to.size(), sizeof to[0], detail::Waits::no); });
    }

    /// Copies from the host without waiting, so `from` must stay until the event is complete.
    template <BufferOrSpan To, class T = typename std::remove_cvref_t<To>::value_type>
        requires std::convertible_to<To&, Span<T>>
    Event write(To&& to, std::span<const std::type_identity_t<T>> from) const {
        return run(
            [&] { detail::write(detail::Storage::of(to), from.data(), from.size(), sizeof(T), detail::Waits::no); });
    }

    /// A temporary is gone too soon, so its elements are set aside.
    template <BufferOrSpan To, std::ranges::contiguous_range From>
        requires std::convertible_to<To&, Span<std::ranges::range_value_t<From>>> &&
                 (!std::ranges::borrowed_range<From>)
    Event write(To&& to, From&& from) const {
        return run([&] {
            detail::write_snapshot(detail::Storage::of(to), std::data(from), std::size(from), sizeof *std::data(from));
        });
    }

    template <BufferOrSpan To, std::size_t N, class T = typename std::remove_cvref_t<To>::value_type>
        requires std::convertible_to<To&, Span<T>>
    Event write(To&& to, const std::type_identity_t<T> (&&from)[N]) const {
        return run([&] { detail::write_snapshot(detail::Storage::of(to), from, N, sizeof(T)); });
    }

    friend bool operator==(const Queue&, const Queue&) = default;
    /// @internal
    friend detail::QueueState& state_of(const Queue& queue) { return *queue.state_; }

private:
    Event run_erased(detail::FunctionRef<void()> work) const;

    std::shared_ptr<detail::QueueState> state_;
};

namespace detail {

/// While this lives, the thread's work goes to the queue, if there is one.
class QueueScope {
public:
    explicit QueueScope(const std::optional<Queue>& queue) : QueueScope(queue ? &state_of(*queue) : nullptr) {}
    explicit QueueScope(QueueState* queue);
    QueueScope(const QueueScope&) = delete;
    QueueScope& operator=(const QueueScope&) = delete;
    ~QueueScope();

    /// Null outside any scope.
    static QueueState* current();

private:
    QueueState* outer_;
};

/// Where work without any buffer runs: the device of the thread's queue, or else the default one.
Device current_device();

}  // namespace detail
}  // namespace kiln
