// A trace cannot see plain C++ state change. So a lambda with control flow is traced in several ways, and refused if
// what it records elsewhere depends on whether, or how often, one of its parts ran.
#pragma once

#include <kiln/runtime/traced_kernel.hpp>

#include <atomic>
#include <mutex>
#include <vector>

namespace kiln::detail {

/// The numbers with which one shape of trace has passed the check.
class CheckedNumbers {
public:
    /// Checks `user_code` again if the shape is new, or one of its numbers has changed for the first time: a change of
    /// plain state does not show while the new value equals the old.
    void expect_sound(Builder& builder, FunctionRef<void()> user_code);

private:
    bool has_first_change(const Builder& builder) const;

    std::once_flag first_check_;
    std::atomic<bool> has_passed_;
    std::vector<std::uint64_t> first_;
    std::vector<std::atomic<bool>> has_changed_;
};

}  // namespace kiln::detail
