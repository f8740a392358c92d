#pragma once

#include <kiln/array/operators.hpp>
#include <kiln/runtime/recording.hpp>

namespace kiln {

/// Launches `step`, and again while the one element of `condition` holds after it, at most so many times in all.
/// Returns how often it has run.
template <ArrayLike Condition>
std::size_t launch_while(const Recording& step, const Condition& condition, std::size_t most,
                         detail::Location where = detail::here()) {
    const auto test = [&](const auto& left) {
        kiln::assign(left, kiln::select(condition != 0, left - 1, 1 - left), {.items_per_work_item = 1}, where);
    };
    return detail::launch_recorded_while(work_of(step), test, condition.device(), most, where);
}

}  // namespace kiln
