#pragma once

#ifdef __aarch64__
#include <fpu_control.h>
#else
#include <xmmintrin.h>
#endif

#include <cfenv>
#include <optional>

namespace kiln::detail {

/// The thread's floating-point mode and raised flags. `<cfenv>` takes longer over them than a small launch does.
class FloatingPointState {
#ifdef __aarch64__
public:
    FloatingPointState() {
        _FPU_GETCW(mode_);
        _FPU_GETFPSR(flags_);
    }

    bool has_default_mode() const { return mode_ == _FPU_DEFAULT; }
    void restore_flags() const {
        if (((FloatingPointState().flags_ ^ flags_) & ~unsigned{FE_INEXACT}) != 0) _FPU_SETFPSR(flags_);
    }

private:
    fpu_control_t mode_;
    fpu_fpsr_t flags_;
#else
public:
    bool has_default_mode() const { return (status_ & ~all_flags) == _MM_MASK_MASK; }
    void restore_flags() const {
        if (((_mm_getcsr() ^ status_) & ~inexact) != 0) _mm_setcsr(status_);
    }

private:
    static constexpr unsigned all_flags = _MM_EXCEPT_MASK, inexact = _MM_EXCEPT_INEXACT;
    unsigned status_ = _mm_getcsr();
#endif
};

/// While this lives, the thread rounds to nearest, keeps subnormal numbers and traps on nothing, whatever mode the
/// caller has set. Threads that a driver or oneTBB starts meanwhile inherit that.
class DefaultFloatingPoint {
public:
    DefaultFloatingPoint() {
        if (state_.has_default_mode()) return;
        std::fegetenv(&callers_.emplace());
        std::fesetenv(FE_DFL_ENV);
    }
    DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
    DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;

    // A masked lane raises flags too.
    ~DefaultFloatingPoint() {
        if (callers_) std::fesetenv(&*callers_);
        else state_.restore_flags();
    }

private:
    FloatingPointState state_;
    std::optional<std::fenv_t> callers_;
};

}  // namespace kiln::detail
