// The kernels in memory. Beyond its bound, those go that were used longest ago and that nothing holds.
#pragma once

#include "runtime/cache/cache_entry.hpp"

namespace kiln::detail {

/// The entry for the open trace as it stands. If there is none, `complete` records the rest of the kernel, which must
/// follow from the shape so far and the `key`, and may add no arguments, nor literals that the caller does not pass.
std::shared_ptr<CacheEntry> find_entry(Builder& builder, TypeSignature signature, Options options, const char* kind,
                                       std::span<const std::uint64_t> key, FunctionRef<void()> complete);

/// Changes whenever an entry is added. Until it does, finding an entry again would not make it count as newer.
std::uint64_t cache_age();

/// Every entry that the process has had. Throws an `Error` if some have gone.
std::vector<std::shared_ptr<CacheEntry>> all_entries();

}  // namespace kiln::detail
