#include "runtime/drivers/opencl/pinned_reader.hpp"

#include "runtime/drivers/opencl/backend.hpp"

namespace kiln::detail::opencl {

bool PinnedReader::read(void* to, std::size_t bytes, FunctionRef<void(void*)> start) {
    constexpr std::size_t room = 4096;
    if (!device_.driver.reads_sooner_when_pinned || bytes > room) return false;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    OpenClQueue& queue = device_.queues().current();
    if (address_ == nullptr) {
        buffer_ = device_.create_buffer(room, nullptr, CL_MEM_ALLOC_HOST_PTR);
        address_ =
            create<void*>("clEnqueueMapBuffer", clEnqueueMapBuffer, queue.handle.get(), buffer_.get(), cl_bool{CL_TRUE},
                          cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}, 0U, room, 0U, nullptr, nullptr);
    }
    start(address_);
    queue.wait();
    std::memcpy(to, address_, bytes);
    return true;
}

}  // namespace kiln::detail::opencl
