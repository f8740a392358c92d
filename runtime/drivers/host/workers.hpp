#pragma once

#include "runtime/core/floating_point.hpp"
#include "runtime/core/forking.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <concepts>

namespace kiln::detail {

inline bool is_held_to_one_thread() {
    return Workers::is_lost() || tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism) == 1;
}

/// `work` starts its tasks in the context that it is given, which the caller's own tasks cannot cancel.
template <std::invocable<tbb::task_group_context&> Work>
void on_workers(const Work& work) {
    Workers::note_start();
    const DefaultFloatingPoint mode;
    // Isolated, since this thread must not take up one of the caller's own tasks while its trace is open.
    tbb::this_task_arena::isolate([&] {
        tbb::task_group_context context(tbb::task_group_context::isolated);
        work(context);
    });
}

}  // namespace kiln::detail
