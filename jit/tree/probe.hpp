#pragma once

#include <kiln/tree/record.hpp>

namespace kiln::detail {

/// Watches a trace, and decides how often each part of the user's C++ runs in it.
class Probe {
public:
    enum class Part : std::uint8_t {
        /// What stands in a branch or a loop.
        body,
        /// A loop's condition and body.
        trip,
        function,
    };

    Probe() = default;
    Probe(const Probe&) = delete;
    Probe& operator=(const Probe&) = delete;

    /// Returns whether the part is to run. `leave` follows either way. `identity` is a function's.
    virtual bool enter(Part part, Location where, std::uint64_t identity = 0) = 0;
    virtual void leave() = 0;
    /// The function that is open may return early, so what follows in it may not run.
    virtual void note_early_return() = 0;
    /// At the end of a trip: whether it is to be taken back and traced once more.
    virtual bool repeats_trip() = 0;
    /// At a later call of a function: whether it is to be traced once more, and that taken back.
    virtual bool repeats_function() = 0;
    virtual void note_new_function(std::uint64_t identity, Location where) = 0;

protected:
    ~Probe() = default;
};

}  // namespace kiln::detail
