#include "runtime/drivers/queued/pinned_reader.hpp"

#include "runtime/drivers/queued/backend.hpp"

#include <cstring>

namespace kiln::detail {

bool PinnedReader::read(void* to, std::size_t bytes, FunctionRef<void(void*)> start) {
    constexpr std::size_t room = 4096;
    if (!is_quicker_ || bytes > room) return false;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    if (address_ == nullptr) {
        buffer_ = device_.allocate(room, Placement::pinned);
        address_ = buffer_->map(0, room, true);
    }
    start(address_);
    device_.queues().current()->wait();
    std::memcpy(to, address_, bytes);
    return true;
}

}  // namespace kiln::detail
