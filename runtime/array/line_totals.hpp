// A reduction inside an expression is computed beforehand, unless the expression's own kernel can do it.
#pragma once

#include "runtime/array/streams.hpp"

#include <stdexcept>

namespace kiln::detail {

/// A trace has met totals that must be computed first. Nothing that spoils an input has been launched.
class NeedsTotals : public std::logic_error {
public:
    explicit NeedsTotals(const LineTotals& needed)
        : logic_error("kiln: a reduction must be computed first."), totals(needed.shared_from_this()),
          device(needed.home) {}

    std::shared_ptr<const LineTotals> totals;
    std::optional<Device> device;
};

/// While one lives, its thread's traces may throw `NeedsTotals`. The outermost keeps what is computed for them.
class ComputedTotals {
public:
    ComputedTotals() {
        if (outermost == nullptr) outermost = this;
    }
    ComputedTotals(const ComputedTotals&) = delete;
    ComputedTotals& operator=(const ComputedTotals&) = delete;
    ~ComputedTotals() {
        if (outermost == this) outermost = nullptr;
    }

    static bool can_be_asked_for() { return outermost != nullptr; }
    /// Null if they have not been computed.
    static const MemoryRange* find(const LineTotals& totals);
    static void keep(const NeedsTotals& need, MemoryRange elements) {
        outermost->known_.emplace_back(need.totals, std::move(elements));
    }

private:
    [[gnu::tls_model("initial-exec")]] static constinit thread_local ComputedTotals* outermost;
    std::vector<std::pair<std::shared_ptr<const LineTotals>, MemoryRange>> known_;
};

}  // namespace kiln::detail
