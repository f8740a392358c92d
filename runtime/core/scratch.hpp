// The pool that algorithms take their temporary arrays from, so that a warm call allocates nothing.
#pragma once

#include <kiln/runtime/memory.hpp>

#include <vector>

namespace kiln::detail {

class Pool;

/// Scratch memory for an argument with the role `tagged_words`. At each launch it is zero, but for what launches with
/// lower epochs have left.
MemoryRange allocate_tagged_scratch(Device device, std::size_t bytes);

MemoryRange scratch_copy_of(const MemoryRange& range);

/// While it lives, the thread's scratch memory comes from a pool of its own, which frees nothing.
class PrivateScratch {
public:
    PrivateScratch();
    PrivateScratch(const PrivateScratch&) = delete;
    PrivateScratch& operator=(const PrivateScratch&) = delete;
    ~PrivateScratch();

    /// All that it has lent.
    std::vector<MemoryRange> blocks() const;

private:
    std::unique_ptr<Pool> pool_;
    Pool* outer_;
};

/// Empties the pools of all devices, since several may share one memory.
void release_all_scratch();

}  // namespace kiln::detail
