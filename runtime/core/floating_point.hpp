#pragma once

#include <xmmintrin.h>

#include <cfenv>
#include <optional>

namespace kiln::detail {

/// While this lives, the thread rounds to nearest, keeps subnormal numbers and traps on nothing, whatever mode the
/// caller has set. Threads that a driver or oneTBB starts meanwhile inherit that.
class DefaultFloatingPoint {
public:
    // Changing the mode takes longer than a small launch.
    DefaultFloatingPoint() {
        if ((status_ & ~raised) == _MM_MASK_MASK) return;
        std::fegetenv(&callers_.emplace());
        std::fesetenv(FE_DFL_ENV);
    }
    DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
    DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;

    // A masked lane raises flags too.
    ~DefaultFloatingPoint() {
        if (callers_) std::fesetenv(&*callers_);
        else if (((_mm_getcsr() ^ status_) & ~inexact) != 0) _mm_setcsr(status_);
    }

private:
    static constexpr unsigned raised = _MM_EXCEPT_MASK, inexact = _MM_EXCEPT_INEXACT;

    unsigned status_ = _mm_getcsr();
    std::optional<std::fenv_t> callers_;
};

}  // namespace kiln::detail
