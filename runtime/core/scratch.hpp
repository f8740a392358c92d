// The pool that algorithms take their temporary arrays from, so that a warm call allocates nothing.
#pragma once

#include <kiln/runtime/memory.hpp>

namespace kiln::detail {

/// Scratch memory for an argument with the role `tagged_words`. At each launch it is zero, but for what launches with
/// lower epochs have left.
MemoryRange allocate_tagged_scratch(Device device, std::size_t bytes);

/// Empties the pools of all devices, since several may share one memory.
void release_all_scratch();

}  // namespace kiln::detail
