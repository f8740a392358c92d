#pragma once

#include "answers.hpp"

#include <functional>
#include <string>

namespace bench {

using Call = std::function<void()>;

struct Runner {
    std::string name;
    Call call;
    /// Spoils the output, makes one call, and says whether the result is right.
    std::function<bool(const Runner&)> is_right;
    /// Waits for the calls so far.
    Call wait = [] {};
    /// Restores an input that the call changes. It is not timed.
    Call prepare = {};
    /// Instead of `call`, for what times itself. It returns seconds.
    std::function<double()> measure = {};
};

/// kiln against its peers on one piece of work. Its ratio is the fastest peer's time over kiln's.
struct Race {
    std::string work;
    double goal;
    int calls_per_wait;
    Runner kiln;
    std::vector<Runner> peers;
    /// A peer's seconds count as `peer_factor * seconds + peer_allowance`.
    double peer_factor = 1, peer_allowance = 0;
};

/// Races that share their data, which is made only if they are asked for.
struct Group {
    std::string name;
    std::function<std::vector<Race>()> races;
};

std::vector<Group>& all_groups();

/// Adds groups to the program's. Each file of races has one of these.
struct Entry {
    Entry(std::initializer_list<Group> groups);
};

/// Runs the groups whose names match, prints their figures and writes them as JSON. Returns whether all were right.
bool run(const std::string& pattern, const std::string& json_path);

/// The usual check: it spoils, calls and asks.
inline auto checked_by(const Call& spoil, const std::function<bool()>& is_right) {
    return [=](const Runner& runner) {
        spoil();
        runner.call();
        return is_right();
    };
}

}  // namespace bench
