// Branches and loops that run on the device.
#pragma once

#include <kiln/lang/pointer.hpp>

#include <exception>

namespace kiln {

/// A callable without parameters: the body of a branch or a loop.
template <class F>
concept BlockBody = std::invocable<F&>;

namespace detail {

template <BlockBody F>
void record_body(F& body, Location where) {
    static_assert(std::is_void_v<std::invoke_result_t<F&>>,
                  "kiln: the body of if_ or while_ cannot return a value; assign to a Value declared before it");
    if (record::begin_body(where)) {
        const NodeId before = std::is_empty_v<F> ? record::size() : 0;
        body();
        if (std::is_empty_v<F> && record::size() == before)
            record::refuse("this body captures nothing and records nothing. A plain `return` leaves only the lambda; "
                           "to leave the kernel, call return_().",
                           where);
    }
    record::end_body();
}

/// What `if_` returns.
class Branches {
public:
    template <BlockBody F>
    Branches(const AnyNumber& condition, F& body, unsigned depth) : depth_(depth) {
        record::begin_if(condition.operand, condition.where);
        record_body(body, condition.where);
        end_ = record::size();
        close_all();
    }

    Branches(const Branches&) = delete;
    Branches& operator=(const Branches&) = delete;
    ~Branches() = default;

    /// The condition is evaluated only where those before it failed.
    template <BlockBody F>
    Branches else_if(AnyNumber condition, F body) && {
        record::reopen_as_else(end_, depth_);
        return {condition, body, depth_ + 1};
    }

    /// The body for the work-items whose conditions have all failed.
    template <BlockBody F>
    void else_(F body, Location where = here()) && {
        record::reopen_as_else(end_, depth_);
        record_body(body, where);
        close_all();
    }

private:
    void close_all() const {
        for (unsigned level = 0; level <= depth_; ++level) record::end_if();
    }

    NodeId end_ = 0;
    unsigned depth_;
};

/// What `range` returns. The C++ loop over it makes one trip, which records the body. A check may ask for others.
class CountedLoop {
public:
    struct Sentinel {};

    struct Iterator {
        Index operator*() const { return Access::adopt<Index>(loop->copy_of_counter()); }
        void operator++() const { loop->close(); }
        bool operator!=(Sentinel) const { return loop->is_open_; }

        CountedLoop* loop;
    };

    CountedLoop(Operand first, Operand limit, Operand step, Location where);
    CountedLoop(const CountedLoop&) = delete;
    CountedLoop& operator=(const CountedLoop&) = delete;
    ~CountedLoop();

    Iterator begin();
    static Sentinel end() { return {}; }

private:
    Ref copy_of_counter() const;
    Operand is_inside() const;
    void open_body();
    void close();
    void advance();

    Operand first_, limit_, step_, counter_;
    /// Where a step could take the counter past the end of its type: how far that is from the limit, and the step's
    /// size.
    Operand has_trip_, distance_, stride_;
    Location where_;
    bool is_open_ = false;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace detail

/// A branch that each work-item decides for itself: `if_(c, [&] { ... }).else_if(d, [&] { ... }).else_([&] { ... })`.
template <BlockBody F>
detail::Branches if_(detail::AnyNumber condition, F body) {
    return {condition, body, 0};
}

/// A loop that goes on for as long as a work-item's condition holds: `while_([&] { return c; }, [&] { ... })`.
template <std::invocable Condition, BlockBody F>
void while_(Condition condition, F body, detail::Location where = detail::here()) {
    using namespace detail;
    record::begin_loop(where);
    record::begin_repeating();
    do {
        record::begin_loop_body(operand_as<bool>(condition()));
        record_body(body, where);
        record::end_loop_body();
    } while (record::must_trace_again());
    record::end_loop();
}

/// A loop on the device, from `begin` or 0 up to just below `end`: `for (Index j : range(end))`.
inline detail::CountedLoop range(detail::Subscript end) { return {{}, end.operand, {}, end.where}; }

inline detail::CountedLoop range(detail::Subscript begin, detail::Subscript end) {
    return {begin.operand, end.operand, {}, begin.where};
}

/// A negative step counts down to just above `end`; a step of 0 makes no trip.
inline detail::CountedLoop range(detail::Subscript begin, detail::Subscript end, detail::Subscript step) {
    return {begin.operand, end.operand, step.operand, begin.where};
}

/// Leaves the innermost `range` or `while_` loop.
inline void break_(detail::Location where = detail::here()) {
    detail::record::jump(detail::record::Jump::break_, where);
}

/// Goes on with the next trip of the innermost `range` or `while_` loop.
inline void continue_(detail::Location where = detail::here()) {
    detail::record::jump(detail::record::Jump::continue_, where);
}

/// Leaves the kernel, or the `Function` that it stands in.
inline void return_(detail::Location where = detail::here()) {
    detail::record::jump(detail::record::Jump::return_, where);
}

}  // namespace kiln
