// Where a device's memory comes from: a pool in stream order, so that neither a new buffer nor its end waits; or the
// program.
#include "runtime/drivers/cuda/memory.hpp"
#include "runtime/drivers/cuda/stream.hpp"

#include <fmt/core.h>

namespace kiln::detail::cuda {

using Kind = CudaMemory::Kind;

std::shared_ptr<Memory> CudaBackend::allocate(std::size_t bytes, Placement placement) {
    if (is_being_captured()) throw_captured("allocates memory");
    const Kind kind = placement == Placement::pinned ? Kind::pinned : card.has_pools ? Kind::pooled : Kind::plain;
    auto memory = std::make_shared<CudaMemory>(*this, bytes, kind);
    try {
        allocate_into(*memory);
    } catch (const OutOfMemory&) {
        queues().current()->make_room();
        allocate_into(*memory);
    }
    return memory;
}

void CudaBackend::allocate_into(CudaMemory& memory) {
    if (memory.address != 0) return;
    const ContextScope scope = enter();
    const BesideCaptures beside;
    const std::size_t bytes = std::max<std::size_t>(memory.size, 1);
    if (memory.kind != Kind::pooled) {
        memory.address = obtain<Address>(memory.kind == Kind::pinned ? cuMemAllocHost : cuMemAlloc, bytes);
        return;
    }
    issue(*this, {}, {}, std::array{memory.use(0, bytes, true)}, Waits::no, [&](Stream stream) {
        memory.address = obtain<Address>(cuMemAllocFromPoolAsync, bytes, pool_.get(), stream);
    });
}

void CudaBackend::release(CudaMemory& memory) {
    bool is_freed = false;
    try {
        const ContextScope scope = enter();
        const BesideCaptures beside;
        if (memory.kind != Kind::pooled) {
            is_freed = true;
            // Both wait for the device.
            (memory.kind == Kind::pinned ? cuMemFreeHost : cuMemFree)(memory.address);
        } else if (!is_being_captured()) {
            if (memory.is_exported) cuCtxSynchronize();
            issue(*this, {}, {}, std::array{memory.use(0, std::max<std::size_t>(memory.size, 1), true)}, Waits::no,
                  [&](Stream stream) {
                      cuMemFreeAsync(memory.address, stream);
                      is_freed = true;
                  });
        }
    } catch (const Error&) {
        if (!is_freed) free_later(memory);
        throw;
    }
    if (is_freed) free_left_overs();
    else free_later(memory);
}

void CudaBackend::free_later(const CudaMemory& memory) {
    const std::scoped_lock lock(mutex_);
    left_over_.emplace_back(memory.address, memory.kind == Kind::pinned);
}

void CudaBackend::free_left_overs() {
    const std::scoped_lock lock(mutex_);
    if (left_over_.empty() || is_being_captured()) return;
    const ContextScope scope = enter();
    const BesideCaptures beside;
    cuCtxSynchronize();
    for (; !left_over_.empty(); left_over_.pop_back())
        (left_over_.back().second ? cuMemFreeHost : cuMemFree)(left_over_.back().first);
}

MemoryRange CudaBackend::adopt(Address address, std::size_t bytes) {
    const auto refuse = [&](const std::string& why) {
        throw LaunchError(fmt::format("kiln::cu::adopt: the pointer {:#x} {}.", address, why));
    };
    const ContextScope scope = enter();
    const PointerFacts facts(address);
    if (!facts.is_known())
        refuse("is not in memory that CUDA knows. It may have been freed; for the host's own memory, use borrow");
    if (facts.is_on_a_device() && facts.ordinal != card.ordinal)
        refuse(fmt::format("is on GPU {}, and this device is GPU {}", facts.ordinal, card.ordinal));
    if (facts.device_address != address)
        refuse("has another address on the device. Adopt what cudaHostGetDevicePointer gives");
    if (const std::size_t room = facts.start + facts.size - address; bytes > room)
        refuse(fmt::format("has {} bytes of its allocation after it, and {} are asked for", room, bytes));

    const std::scoped_lock lock(mutex_);
    // Memory that the program has registered may start anywhere.
    const Address base = facts.start / array_alignment * array_alignment;
    const auto found = known_outside_.upper_bound(address);
    std::shared_ptr<CudaMemory> memory = found != known_outside_.begin() ? std::prev(found)->second.lock() : nullptr;
    if (!memory || address + bytes > memory->address + memory->size) {
        memory = std::make_shared<CudaMemory>(*this, facts.start + facts.size - base, Kind::adopted);
        memory->address = base;
        expose(memory);
    }
    return {memory, address - memory->address, bytes};
}

void CudaBackend::expose(const std::shared_ptr<CudaMemory>& memory) {
    const std::scoped_lock lock(mutex_);
    if (known_outside_.size() >= next_sweep_) {
        std::erase_if(known_outside_, [](const auto& each) { return each.second.expired(); });
        next_sweep_ = 2 * known_outside_.size() + 1;
    }
    // What lay here before has been freed.
    known_outside_.erase(known_outside_.lower_bound(memory->address),
                         known_outside_.lower_bound(memory->address + memory->size));
    known_outside_[memory->address] = memory;
}

}  // namespace kiln::detail::cuda
