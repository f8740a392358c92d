#include "runtime/core/backend.hpp"

namespace kiln::detail {
namespace {

std::atomic<std::uint64_t> allocations;

}  // namespace

Memory::Memory(Backend& owner, bool is_callers)
    : backend(owner), is_borrowed(is_callers), serial(allocations.fetch_add(1, std::memory_order_relaxed) + 1) {}

std::shared_ptr<Memory> Backend::allocate_copy(std::span<const std::byte> bytes) {
    std::shared_ptr<Memory> memory = allocate(bytes.size(), Placement::on_device);
    memory->write_snapshot(0, bytes.size(), bytes.data());
    return memory;
}

void Backend::note_failure_of(FunctionRef<void()> action) noexcept try { action(); } catch (...) {
    const std::scoped_lock lock(mutex_);
    noted_failure_ = std::current_exception();
}

void Backend::report_noted_failure() {
    const std::scoped_lock lock(mutex_);
    if (noted_failure_) std::rethrow_exception(std::exchange(noted_failure_, nullptr));
}

void Backend::limit_algorithms_to(std::size_t group_size) {
    const std::scoped_lock lock(mutex_);
    if (group_size >= info_for_algorithms().max_group_size) return;
    limited_.emplace_back(info).max_group_size = group_size;
    for_algorithms_ = &limited_.back();
}

}  // namespace kiln::detail
