// A forked child has its parent's memory, but none of its other threads.
#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>

namespace kiln::detail {

/// Of a library that starts threads, and whose state is therefore of no use in a child. `Tag` tells one from another.
template <class Tag>
class LostInFork {
public:
    /// Before the library's first use.
    static void note_start() {
        static std::once_flag registered;
        std::call_once(registered, [] { pthread_atfork(nullptr, nullptr, [] { lost = true; }); });
    }

    static bool is_lost() { return lost.load(std::memory_order_relaxed); }

private:
    static inline std::atomic<bool> lost;
};

using Workers = LostInFork<struct OneTbb>;
using Drivers = LostInFork<struct OpenClAndCuda>;

}  // namespace kiln::detail
