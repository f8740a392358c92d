#include "runtime/core/workspace.hpp"

#include <map>
#include <mutex>

namespace kiln::detail {
namespace {

constexpr std::size_t growth_step = std::size_t{64} << 10;

struct Pool {
    std::mutex mutex;
    std::map<Backend*, std::vector<Workspace::Buffers>> idle;
};

// Never destroyed, like the devices whose memory it holds.
Pool& pool() {
    static auto* const instance = new Pool;
    return *instance;
}

void clear(const MemoryRange& range) {
    const std::uint64_t zero = 0;
    fill(range, &zero, sizeof zero);
}

/// Returns whether the buffer is new.
bool reserve(MemoryRange& buffer, Backend& backend, std::size_t bytes) {
    if (buffer.memory && buffer.bytes >= bytes) return false;
    buffer = allocate(Device(backend), round_up(std::max(bytes, std::size_t{1}), growth_step), 1);
    return true;
}

}  // namespace

Workspace::Workspace(Backend& backend) : backend_(backend) {
    {
        const std::scoped_lock lock(pool().mutex);
        std::vector<Buffers>& idle = pool().idle[&backend];
        if (!idle.empty()) {
            buffers_ = std::move(idle.back());
            idle.pop_back();
            return;
        }
    }
    buffers_.ticket = allocate(Device(backend), 1, sizeof(std::uint64_t));
    clear(buffers_.ticket);
}

Workspace::~Workspace() {
    if (std::uncaught_exceptions() != exceptions_at_start_) return;
    const std::scoped_lock lock(pool().mutex);
    pool().idle[&backend_].push_back(std::move(buffers_));
}

void Workspace::release_idle(Backend* backend) {
    const std::scoped_lock lock(pool().mutex);
    if (backend != nullptr) pool().idle.erase(backend);
    else pool().idle.clear();
}

MemoryRange Workspace::ticket() const { return slice(buffers_.ticket, 0, 1, sizeof(std::uint32_t)); }

MemoryRange Workspace::result(std::size_t bytes) {
    reserve(buffers_.result, backend_, bytes);
    return slice(buffers_.result, 0, bytes, 1);
}

MemoryRange Workspace::partials(std::size_t bytes) {
    reserve(buffers_.partials, backend_, bytes);
    return slice(buffers_.partials, 0, bytes, 1);
}

Workspace::Tagged Workspace::tagged_words(std::size_t count) {
    constexpr std::uint32_t last_epoch = (std::uint32_t{1} << 31) - 1;
    if (reserve(buffers_.tagged, backend_, count * sizeof(std::uint64_t)) || buffers_.epoch == last_epoch) {
        clear(buffers_.tagged);
        buffers_.epoch = 0;
    }
    return {slice(buffers_.tagged, 0, count, sizeof(std::uint64_t)), ++buffers_.epoch};
}

}  // namespace kiln::detail
