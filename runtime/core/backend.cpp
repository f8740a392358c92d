#include "runtime/core/backend.hpp"

#include "jit/passes/passes.hpp"

namespace kiln::detail {
namespace {

std::atomic<std::uint64_t> allocations;

}  // namespace

Memory::Memory(Backend& owner, bool is_callers)
    : backend(owner), is_borrowed(is_callers), serial(allocations.fetch_add(1, std::memory_order_relaxed) + 1) {}

ArgumentUses ArgumentUses::of(const Tree& tree) {
    ArgumentUses uses{written_arguments(tree)};
    for (const Node& node : tree.nodes) {
        const auto role = node.op == Op::argument ? static_cast<ArgumentRole>(node.a) : ArgumentRole::plain;
        if (role == ArgumentRole::log_for_checks || role == ArgumentRole::log_for_prints) uses.log = node.data;
        if (role == ArgumentRole::tagged_words) uses.tagged_words = node.data;
        if (role == ArgumentRole::epoch) uses.epoch = node.data;
        uses.prints |= role == ArgumentRole::log_for_prints;
    }
    return uses;
}

Backend::Backend(DeviceInfo description, const Capabilities& abilities)
    : info(std::move(description)), capabilities(abilities), limited_{abilities}, for_algorithms_(&limited_.back()) {
    limited_.back().max_shared_bytes = std::min(abilities.max_shared_bytes, abilities.roomy_shared_bytes);
}

std::unique_ptr<Graph> Backend::make_graph(FunctionRef<void()> /*work*/, const GraphKind& /*kind*/) {
    throw Unsupported("kiln: this device's driver has no graphs.");
}

void Backend::sort_words(std::span<std::byte> /*words*/, std::size_t /*word_size*/) {
    throw Unsupported("kiln: this device's driver has no sort of its own.");
}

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
    if (group_size >= capabilities_for_algorithms().max_group_size) return;
    limited_.emplace_back(capabilities_for_algorithms()).max_group_size = group_size;
    for_algorithms_ = &limited_.back();
}

}  // namespace kiln::detail
