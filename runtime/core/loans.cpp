#include "runtime/core/loans.hpp"

#include <kiln/runtime/tensors.hpp>

#include <utility>

namespace kiln::detail {

// A loan is not its `Memory`'s, since one allocation of a GPU may hold many tensors.
class Loan {
public:
    explicit Loan(MemoryRange lent) : range(std::move(lent)) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    ~Loan() {
        range.memory->backend.note_failure_of([&] { range.memory->finish_with(range.bits, range.bytes); });
        // Borrowed memory is brought up to date as it dies.
        range = {};
        if (give_back) give_back();
    }

    MemoryRange range;
    std::function<void()> give_back;
};

namespace {

std::mutex loans_mutex;

}  // namespace

MemoryRange on_loan(const MemoryRange& range, std::function<void()> give_back) {
    const auto loan = std::make_shared<Loan>(range);
    const std::scoped_lock lock(loans_mutex);
    std::vector<std::weak_ptr<Loan>>& loans = range.memory->loans;
    if (loans.size() == loans.capacity()) std::erase_if(loans, [](const auto& each) { return each.expired(); });
    loans.push_back(loan);
    loan->give_back = std::move(give_back);
    return {{loan, range.memory.get()}, range.bits, range.bytes};
}

std::shared_ptr<Memory> keeper_of(const MemoryRange& range) {
    // Outside the lock, since the end of a loan calls the other library.
    std::vector<std::shared_ptr<Loan>> alive;
    {
        const std::scoped_lock lock(loans_mutex);
        for (const std::weak_ptr<Loan>& each : range.memory->loans) alive.push_back(each.lock());
    }
    std::erase_if(alive, [&](const auto& loan) { return !loan || !overlap(loan->range, range); });
    if (alive.empty()) return range.memory->shared_from_this();
    return {std::make_shared<decltype(alive)>(std::move(alive)), range.memory.get()};
}

}  // namespace kiln::detail
