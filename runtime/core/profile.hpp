// The file that `KILN_PROFILE` asks for, in Chrome's trace format.
#pragma once

#include <chrono>
#include <string_view>

namespace kiln::detail::profile {

using Clock = std::chrono::steady_clock;

/// Throws an `Error` if the file cannot be made.
bool is_on();

/// On the named track, or on this thread's.
void add(std::string_view category, std::string_view name, Clock::time_point start, Clock::duration duration,
         std::string_view track = {});

/// From its making to its end, on this thread's track.
class Interval {
public:
    Interval(std::string_view category, std::string_view name) : category_(category), name_(name) {}
    Interval(const Interval&) = delete;
    Interval& operator=(const Interval&) = delete;
    ~Interval() {  // NOLINT(bugprone-exception-escape): only from branches of the JSON library that these types never
                   // take
        if (start_ != Clock::time_point()) add(category_, name_, start_, Clock::now() - start_);
    }

private:
    std::string_view category_, name_;
    Clock::time_point start_ = is_on() ? Clock::now() : Clock::time_point();
};

}  // namespace kiln::detail::profile
